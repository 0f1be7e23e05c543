// Published configuration, its history, what each revision changed, and who has applied it.

import { age, card, count, empty, h, link, pager, size, table, valueCard } from "./parts.js";

/**
 * @import { Page, Place, Shown } from "./parts.js"
 * @typedef {{from: number, hunks: [string, string][][], cut: boolean}} Changes
 * @typedef {{revision: number, time: number, bytes: number, author: string, message: string}} Revision
 * @typedef {{
 *   name: string, revision: number, value: Shown, changes: Changes | null, history: Revision[],
 *   schema: {format: string, text: string} | null,
 * }} Config
 * @typedef {{
 *   id: string, address: string, revision: number, gray: boolean, applied: boolean, rejection: string,
 *   disconnected: boolean,
 * }} Subscriber
 * @typedef {{subscribers: Subscriber[], next: string, unanswered: string[]}} Subscribers
 */

const SUBSCRIBERS_SHOWN = 100;

/**
 * Adds the open config's subscribers, which are not in one member's state.
 * @param {string} text @param {AbortSignal} signal
 */
export async function withSubscribers(text, signal) {
  const data = JSON.parse(text);
  if (!data.open) return text;
  const url = new URL("latchd.v1.Config/Subscribers", location.origin + location.pathname);
  const headers = { "content-type": "application/json" };
  const found = await fetch(url, { method: "POST", headers, body: JSON.stringify({ name: data.open.name }), signal })
    .then((response) => (response.ok ? response.json() : null))
    .catch(() => null);
  return JSON.stringify({ ...data, found });
}

/** @param {{names: Page<string>, open: Config | null, found: Subscribers | null}} data @param {Place} place */
export function configs({ names, open, found }, place) {
  if (!open) return [h("section", empty("Nothing is published."))];
  const rows = names.items.map((name) => [link({ ...place, name, revision: "" }, h("code", name), name === open.name)]);
  const history = open.history.map(({ revision, time, bytes, author, message }) => [
    link({ ...place, name: open.name, revision: String(revision) }, String(revision), revision === open.revision),
    h("span", age(time), " ago"),
    h("bdi", author),
    h("bdi", message),
    size(bytes),
  ]);
  const details = h(
    "div.stack",
    valueCard(open.value),
    open.changes && changesCard(open.changes, open.revision),
    card("History", h("code", open.name), table(["Revision", "Published", "Author", "Message", "Size"], history, "")),
    subscribersCard(found),
    open.schema && card("Schema", open.schema.format, open.schema.text && h("pre", open.schema.text)),
  );
  return [h("div.sidebar", h("section", table(["Name"], rows, "No more names."), pager(place, names, String)), details)];
}

/** @param {Changes} changes @param {number} to */
function changesCard({ from, hunks, cut }, to) {
  const diff = h("div.diff");
  for (const [index, hunk] of hunks.entries()) {
    if (index > 0) diff.append(h("span.faint", "⋯"));
    for (const [sign, text] of hunk) diff.append(h({ "+": "ins", "-": "del" }[sign] ?? "span", `${sign} ${text}`));
  }
  const note = `revision ${from} to ${to}${cut ? ", in the part that is shown" : ""}`;
  return card("Changes", note, hunks.length ? diff : empty("None."));
}

/** Those who have not applied their revision come first. @param {Subscribers | null} found */
function subscribersCard(found) {
  if (!found) return card("Subscribers", "", empty("They cannot be listed now."));
  const { subscribers, next, unanswered } = found;
  const rank = (/** @type {Subscriber} */ one) => (one.rejection ? 0 : one.applied ? 2 : 1);
  const shown = subscribers.toSorted((a, b) => rank(a) - rank(b) || a.id.localeCompare(b.id));
  const rows = shown.slice(0, SUBSCRIBERS_SHOWN).map((one) => {
    const answer = [`rejected: ${one.rejection}`, "not acknowledged", "applied"][rank(one)];
    return [
      h("code", one.id),
      one.address,
      `${one.revision}${one.gray ? " (gray)" : ""}`,
      h("bdi", one.disconnected ? `disconnected, ${answer}` : answer),
    ];
  });
  const applied = count(subscribers.filter((one) => one.applied).length);
  const notes = [
    `${applied} of ${next === "0" ? "" : "the first "}${count(subscribers.length)} have applied their revision`,
    ...unanswered.map((member) => `member ${member} did not answer`),
  ];
  return card("Subscribers", notes.join(", "), table(["Id", "From", "Revision", "State"], rows, "Nobody subscribes."));
}
