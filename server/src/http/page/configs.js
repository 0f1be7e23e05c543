// Published configuration, its history, and what each revision changed.

import { age, card, empty, h, link, pager, size, table, valueCard } from "./parts.js";

/**
 * @import { Page, Place, Shown } from "./parts.js"
 * @typedef {{from: number, hunks: [string, string][][], cut: boolean}} Changes
 * @typedef {{revision: number, time: number, bytes: number}} Revision
 * @typedef {{name: string, revision: number, value: Shown, changes: Changes | null, history: Revision[]}} Config
 */

/** @param {{names: Page<string>, open: Config | null}} data @param {Place} place */
export function configs({ names, open }, place) {
  if (!open) return [h("section", empty("Nothing is published."))];
  const rows = names.items.map((name) => [link({ ...place, name, revision: "" }, h("code", name), name === open.name)]);
  const history = open.history.map(({ revision, time, bytes }) => [
    link({ ...place, name: open.name, revision: String(revision) }, String(revision), revision === open.revision),
    h("span", age(time), " ago"),
    size(bytes),
  ]);
  const details = h(
    "div.stack",
    valueCard(open.value),
    open.changes && changesCard(open.changes, open.revision),
    card("History", h("code", open.name), table(["Revision", "Published", "Size"], history, "")),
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
