// Locks, leaders, services and sessions.

import { age, card, count, empty, faint, h, link, nodeLink, pager, pill, svg, table } from "./parts.js";

/**
 * @import { Page, Place } from "./parts.js"
 * @typedef {{label: string, session: string | null, token: string, since: number, reads: boolean, asked: boolean} | null} Claim
 * @typedef {{count: number, first: Claim[]}} Claims
 * @typedef {{path: string, kind: string, holders: Claims, waiters: Claims}} Lock
 * @typedef {{id: string, address: string, metadata: Record<string, string>, weight: number, load: number, persistent: boolean, draining: boolean, unhealthy: string | null}} Instance
 * @typedef {{name: string, instances: Page<Instance>}} Service
 * @typedef {{id: string, timeout: number, address: string | null, nodes: string[], more: boolean}} Session
 */

/** @param {Claims} claims @param {string} role */
function claimants({ count: total, first }, role) {
  const lines = first.map((claim) => {
    if (!claim) return h(`div.${role}`, faint("hidden by its ACL"));
    const session = claim.session ? `session ${claim.session}` : "an expired session";
    const who = claim.label ? h("bdi", claim.label) : h("code", session);
    const notes = [claim.reads && "reads", claim.asked && "asked to let go", !claim.session && "lock delay"];
    const pills = notes.flatMap((note) => (note ? [" ", h("span.pill", note)] : []));
    const token = role === "holder" && h("div.faint", h("code", `token ${claim.token}`));
    const line = h(`div.${role}`, who, faint(" · ", age(claim.since)), ...pills, token);
    return Object.assign(line, { title: session });
  });
  const rest = total > first.length && h("div.faint", `and ${count(total - first.length)} more`);
  return total ? h("div", ...lines, rest) : faint("nobody");
}

/** @param {Page<Lock>} page @param {Place} place */
export function locks(page, place) {
  const rows = page.items.map(({ path, kind, holders, waiters }) => [
    nodeLink(path),
    h("span.pill", kind),
    claimants(holders, "holder"),
    claimants(waiters, "waiter"),
  ]);
  const heads = ["Lock", "Kind", "Held by", "Waiting, in order"];
  return [h("section", table(heads, rows, "No lock is held."), pager(place, page, (lock) => lock.path))];
}

/** @param {Page<Lock>} page @param {Place} place */
export function leaders(page, place) {
  const rows = page.items.map(({ path, holders, waiters }) => [
    nodeLink(path),
    claimants(holders, "holder"),
    claimants(waiters, "waiter"),
  ]);
  const heads = ["Election", "Leader", "Candidates"];
  return [h("section", table(heads, rows, "Nobody stands for election."), pager(place, page, (lock) => lock.path))];
}

/** @param {Page<Service>} page @param {Place} place */
export function services(page, place) {
  if (page.items.length === 0) return [h("section", empty("No service is registered."))];
  const cards = page.items.map(({ name, instances }) => {
    const busiest = Math.max(1, ...instances.items.map(({ load }) => load));
    const rows = instances.items.map(({ id, address, metadata, weight, load, persistent, draining, unhealthy }) => [
      h("span", h("code", address), " ", persistent && pill("persistent"), draining && pill("draining"), unhealthy !== null && pill("unhealthy"),
        id !== address && h("div.faint", h("bdi", id)), unhealthy !== null && h("div.faint", h("bdi", unhealthy))),
      h("bdi", metadata.zone ?? ""),
      h("div.load", svg("svg", {}, svg("rect", { width: `${(100 * load) / busiest}%`, height: "6" })), count(load)),
      count(weight),
      h("div", ...Object.entries(metadata).filter(([key]) => key !== "zone").map(([key, value]) => h("div", h("code", faint(`${key}=`), value)))),
    ]);
    const own = { ...place, name, after: place.name && place.after };
    const note = `${rows.length}${instances.more ? "+" : ""} ${rows.length === 1 ? "instance" : "instances"}`;
    const list = table(["Instance", "Zone", "Load", "Weight", "Metadata"], rows, "It has no instances.");
    const title = link({ view: "services", name }, name);
    return card(title, note, h("div.even", list), pager(own, instances, (instance) => instance.id));
  });
  return place.name ? cards : [...cards, pager(place, page, (service) => service.name)];
}

/** @param {Page<Session>} page @param {Place} place */
export function sessions(page, place) {
  const rows = page.items.map(({ id, timeout, address, nodes, more }) => [
    h("code", id),
    address ? h("code", address) : faint("shown to the admin"),
    `${timeout / 1000} s`,
    h("div", ...nodes.map((path) => h("div", nodeLink(path))), more && faint("and more")),
  ]);
  const list = table(["Session", "From", "Timeout", "Ephemeral nodes"], rows, "No session is open.");
  return [h("section", list, pager(place, page, (session) => session.id))];
}
