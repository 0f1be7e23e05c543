// What every view is made of. Text only ever becomes a text node, so no name or value can be markup.

/** @typedef {Node | string | null | false} Child */
/** @typedef {{view: string, name: string, after: string, revision: string}} Place */
/** @typedef {{text: string, bytes: number, binary: boolean, cut: boolean}} Shown */
/**
 * @template T
 * @typedef {{items: T[], more: boolean}} Page
 */

/** @param {Element} element @param {Record<string, string>} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** @param {string} selector A tag and its classes, as in `div.pair`. @param {Child[]} children */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes.length ? { class: classes.join(" ") } : {}, children);
}

/** @param {string} tag @param {Record<string, string>} attributes @param {Child[]} children */
export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Partial<Place>} place */
export function hashOf({ view, ...rest }) {
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

/** @param {Partial<Place>} place @param {Child} content */
export function link(place, content, isCurrent = false) {
  return fill(h("a"), { href: hashOf(place), ...(isCurrent && { "aria-current": "true" }) }, [content]);
}

/** @param {string} path */
export const nodeLink = (path) => link({ view: "tree", name: path }, h("code", path));
/** @param {Child[]} children */
export const faint = (...children) => h("span.faint", ...children);
/** @param {string} word One of the page's own. */
export const pill = (word) => h(`span.pill.${word}`, word);
/** @param {string} text */
export const empty = (text) => h("p.empty", text);
/** @param {number} number */
export const count = (number) => Math.round(number).toLocaleString("en");

/** @param {Child} title @param {Child} note @param {Child[]} children */
export function card(title, note, ...children) {
  return h("section", h("h2", h("bdi", title), faint(note)), ...children);
}

/** @param {string[]} heads @param {Child[][]} rows @param {string} ifEmpty */
export function table(heads, rows, ifEmpty) {
  if (rows.length === 0) return empty(ifEmpty);
  const body = rows.map((cells) => h("tr", ...cells.map((cell) => h("td", cell))));
  return h("table", h("thead", h("tr", ...heads.map((head) => h("th", head)))), h("tbody", ...body));
}

/** @template T @param {Place} place @param {Page<T>} page @param {(item: T) => string} keyOf */
export function pager(place, { items, more }, keyOf) {
  const first = place.after !== "" && link({ ...place, after: "" }, "First page");
  return h("div.pager", first, more && link({ ...place, after: keyOf(items[items.length - 1]) }, "Next page"));
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

/** The time since then, which `showAges` keeps up. @param {number} since */
export function age(since) {
  const datetime = new Date(since).toISOString();
  return fill(h("time"), { datetime, title: datetime }, []);
}

/** @param {number} now By the server's clock. */
export function showAges(now) {
  for (const time of document.querySelectorAll("time")) time.textContent = duration(now - Date.parse(time.dateTime));
}

/** @param {Shown | null} value */
export function valueCard(value) {
  if (!value) return card("Value", "null");
  const notes = [size(value.bytes), value.binary && "in hex", value.cut && "only the start is shown"];
  return card("Value", notes.filter(Boolean).join(", "), value.text && h("pre", value.text));
}
