// The tree, one node and one page of children at a time.

import { age, card, count, faint, h, link, pager, pill, size, table, valueCard } from "./parts.js";

/**
 * @import { Child, Page, Place, Shown } from "./parts.js"
 * @typedef {{name: string, details: {kind: string, children: number, bytes: number} | null}} Entry
 * @typedef {object} Znode
 * @property {string} path
 * @property {string} kind
 * @property {string | null} owner
 * @property {Shown | null} value
 * @property {number} version
 * @property {number} created
 * @property {number} changed
 * @property {string} czxid
 * @property {string} mzxid
 * @property {string[]} acl
 * @property {number} count
 * @property {Page<Entry>} children
 */

/** @param {string} path */
export function breadcrumbs(path) {
  const names = path.split("/").filter(Boolean);
  const steps = names.flatMap((name, index) => [
    faint("/"),
    link({ view: "tree", name: `/${names.slice(0, index + 1).join("/")}` }, h("bdi", name)),
  ]);
  return [names.length ? link({ view: "tree" }, "Tree") : "Tree", ...steps];
}

/** @param {Znode} node @param {Place} place */
export function tree(node, place) {
  const rows = node.children.items.map(({ name, details }) => {
    const open = link({ view: "tree", name: `${node.path.replace(/\/$/, "")}/${name}` }, h("code", name));
    if (!details) return [h("span", open, " ", h("span.pill", "no access")), "", ""];
    const kind = details.kind !== "persistent" && pill(details.kind);
    return [h("span", open, " ", kind), count(details.children), h("span.whole", size(details.bytes))];
  });
  const list = table(["Name", "Children", "Size"], rows, node.count ? "No more children." : "It has none.");
  const when = (/** @type {number} */ time, /** @type {string} */ zxid) =>
    time ? h("span", age(time), " ago ", faint(h("code", zxid))) : "with the cluster";
  /** @type {[string, Child][]} */
  const facts = [
    ["Session", node.owner && h("code", node.owner)],
    ["Version", String(node.version)],
    ["Created", when(node.created, node.czxid)],
    ["Changed", node.changed !== 0 && when(node.changed, node.mzxid)],
    ["ACL", h("div", ...node.acl.map((entry) => h("div", h("bdi", entry))))],
  ];
  const stat = h("dl", ...facts.flatMap(([name, value]) => (value ? [h("dt", name), h("dd", value)] : [])));
  const children = card("Children", count(node.count), list, pager(place, node.children, (child) => child.name));
  return [h("div.pair", children, h("div.stack", valueCard(node.value), card("Node", node.kind, stat)))];
}
