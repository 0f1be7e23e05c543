// Follows the address bar, and asks the member again each second.

import { configs, withSubscribers } from "./configs.js";
import { leaders, locks, services, sessions } from "./lists.js";
import { overview } from "./overview.js";
import { empty, h, hashOf, pill, showAges } from "./parts.js";
import { breadcrumbs, tree } from "./tree.js";

/** @import { Place } from "./parts.js" */
/** @import { Overview } from "./overview.js" */

const EVERY_MS = 1000;
const PATIENCE_MS = 10_000;

/** @type {Record<string, (data: any, place: Place) => Element[]>} */
const VIEWS = { overview, locks, leaders, services, configs, sessions, tree };

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const skipTo = /** @type {HTMLInputElement} */ (byId("after"));
/** @type {Map<string, string>} */
const drawn = new Map();
let clockOffset = 0;
let visit = new AbortController();

/** @returns {Place} */
function currentPlace() {
  const [view, query] = location.hash.slice(1).split("?");
  const get = (/** @type {string} */ key) => new URLSearchParams(query).get(key) ?? "";
  const known = Object.hasOwn(VIEWS, view) ? view : "overview";
  return { view: known, name: get("name"), after: get("after"), revision: get("revision") };
}

/**
 * Leaves what has not changed alone, so that a selection, the focus and scrolling stay.
 * @param {string} id @param {string} version @param {() => (Node | string)[]} content
 */
function draw(id, version, content) {
  if (drawn.get(id) !== version) byId(id).replaceChildren(...content());
  drawn.set(id, version);
  showAges(Date.now() + clockOffset);
}

/** @typedef {{ok: boolean, text: string} | null} Answer Null if there was none. */

/** @param {Partial<Place>} place @param {AbortSignal} stop @param {(answer: Answer) => void} show */
async function follow(place, stop, show) {
  // The page's own address may hold a login, which fetch refuses.
  const url = new URL(`api/${hashOf(place).slice(1)}`, location.origin + location.pathname);
  while (!stop.aborted) {
    const signal = AbortSignal.any([stop, AbortSignal.timeout(PATIENCE_MS)]);
    const answer = await fetch(url, { signal })
      .then(async (response) => ({ ok: response.ok, text: await response.text() }))
      .catch(() => null);
    if (answer?.ok && place.view === "configs") answer.text = await withSubscribers(answer.text, signal);
    if (!stop.aborted) show(answer);
    // A hidden tab gets no frames, and so asks for nothing.
    await new Promise((resolve) => setTimeout(() => requestAnimationFrame(resolve), EVERY_MS));
  }
}

/** @param {Place} place @param {Answer} answer */
function showView(place, answer) {
  if (!answer) return;
  const { ok, text } = answer;
  const content = () => (ok ? VIEWS[place.view](JSON.parse(text), place) : [h("section", empty(text))]);
  draw("view", hashOf(place) + text, content);
}

/** @param {Answer} answer */
function showStanding(answer) {
  /** @type {Overview | null} */
  const status = answer?.ok ? JSON.parse(answer.text) : null;
  const trouble = status ? status.trouble : (answer?.text.trim() ?? "this member does not answer");
  if (status) clockOffset = status.now - Date.now();
  byId("trouble").hidden = !trouble;
  draw("trouble", trouble, () => [`What you see may be out of date: ${trouble}.`]);
  draw("standing", JSON.stringify([trouble, status?.member, status?.user]), () => {
    if (!status) return [pill("offline")];
    const user = status.user ? h("bdi", status.user) : Object.assign(h("a", "Log in"), { href: "login" });
    return [user, h("span", `member ${status.member}`), pill(trouble ? "stale" : "live")];
  });
}

function arrive() {
  const place = currentPlace();
  visit.abort();
  visit = new AbortController();
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#${place.view}` ? "page" : null;
  }
  const title = document.querySelector("nav [aria-current]")?.textContent ?? "";
  document.title = `${title} · latchd`;
  if (drawn.get("title") !== place.view + place.name) draw("view", "", () => []);
  draw("title", place.view + place.name, () => (place.view === "tree" ? breadcrumbs(place.name) : [title]));
  skipTo.hidden = place.view === "overview" || place.view === "sessions";
  if (document.activeElement !== skipTo) skipTo.value = "";
  follow({ view: "overview" }, visit.signal, (answer) => {
    showStanding(answer);
    if (place.view === "overview") showView(place, answer);
  });
  if (place.view !== "overview") follow(place, visit.signal, (answer) => showView(place, answer));
}

/** A page starts after a name, so this gives one that comes just before what was typed. @param {string} text */
function justBefore(text) {
  return text.replace(/.$/su, (last) => `${String.fromCodePoint((last.codePointAt(0) || 1) - 1)}\u{10fffd}`);
}

skipTo.addEventListener("input", () => location.replace(hashOf({ ...currentPlace(), after: justBefore(skipTo.value) })));
addEventListener("hashchange", arrive);
arrive();
