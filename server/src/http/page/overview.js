// The cluster at a glance.

import { card, count, duration, faint, h, pill, size, svg, table } from "./parts.js";

/**
 * @typedef {{id: string, role: string, clients: string, peers: string, zxid: string, lag: number, version: string}} Member
 * @typedef {{per_second: number, median: number | null, p99: number | null}} Sample
 * @typedef {object} Overview
 * @property {string} member
 * @property {number} term
 * @property {Member[]} members
 * @property {string} trouble
 * @property {number} znodes
 * @property {number} sessions
 * @property {number} watches
 * @property {number} bytes
 * @property {string} user
 * @property {number} now
 * @property {Sample[]} samples
 */

/** A chart shows all that the server has kept, which is one a second, and room for this many. */
const LEAST_SAMPLES = 30;

/** @param {Overview} status */
export function overview({ member, term, members, znodes, sessions, watches, bytes, samples }) {
  const serving = members.filter(({ role }) => role !== "looking" && role !== "unreachable");
  const figures = [
    ["Members serving", `${serving.length} of ${members.length}`],
    ["Sessions", count(sessions)],
    ["Znodes", count(znodes)],
    ["Tree size", size(bytes)],
    ["Watches here", count(watches)],
  ];
  const last = samples.at(-1);
  const times = h(
    "span",
    h("span.key", `median ${seconds(last?.median)}`),
    h("span.key.second", `99% ${seconds(last?.p99)}`),
  );
  const rates = chart(count, 2, samples.map((sample) => sample.per_second));
  const latencies = chart(seconds, 0.001, samples.map(({ median }) => median), samples.map(({ p99 }) => p99));
  const heads = ["Member", "Role", "Clients", "Peers", "Zxid", "Lag", "Version"];
  return [
    h("div.figures", ...figures.map(([name, value]) => h("section", faint(name), h("div.figure", value)))),
    h(
      "div.pair",
      card("Requests to this member", `${count(last?.per_second ?? 0)} a second`, rates),
      card("Time to answer", times, latencies),
    ),
    card("Members", `term ${term}`, table(heads, members.map((each) => row(each, member)), "None are known yet.")),
  ];
}

/** @param {Member} member @param {string} own */
function row({ id, role, clients, peers, zxid, lag, version }, own) {
  const known = role === "unreachable" ? ["", "", ""] : [h("code", zxid), count(lag), version];
  return [h("span", id, id === own && faint(" · this one")), pill(role), h("code", clients), h("code", peers), ...known];
}

/** @param {number | null | undefined} time */
function seconds(time) {
  if (time === null || time === undefined) return "–";
  return time >= 1 ? `${Number(time.toPrecision(2))} s` : `${Number((time * 1000).toPrecision(2))} ms`;
}

/**
 * @param {(value: number) => string} format
 * @param {number} leastTop So that next to nothing does not fill the chart.
 * @param {(number | null)[][]} series
 */
function chart(format, leastTop, ...series) {
  const most = Math.max(leastTop, ...series.flat().map(Number));
  const decade = 10 ** Math.floor(Math.log10(most));
  const top = decade * ([1, 2, 4, 6, 8].find((step) => step * decade >= most) ?? 10);
  const width = Math.max(LEAST_SAMPLES, series[0].length);
  const start = width - series[0].length;
  const [first, second] = series.map((values) =>
    values
      .map((value, index) => {
        if (value === null) return "";
        const point = `${start + index},${100 - (100 * value) / top}`;
        return (values[index - 1] ?? null) === null ? `M${point}h0` : `L${point}`;
      })
      .join(""),
  );
  const end = width - 1;
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${end} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("path", { class: "grid", d: `M0,0H${end}M0,50H${end}M0,100H${end}` }),
    series.length === 1 && first && svg("path", { class: "area", d: `${first}V100H${start}Z` }),
    second && svg("path", { class: "second", d: second }),
    svg("path", { d: first }),
  );
  const scale = h("div.scale", h("span", format(top)), h("span", format(top / 2)), h("span", "0"));
  return h("div.chart", scale, drawing, h("div.span", h("span", `${duration(width * 1000)} ago`), h("span", "now")));
}
