// Keeps each element that has an id and `data-live` as the server would render it now.
//
// What a person has opened, typed or focused stays. `data-keep` on an element leaves all of it to the page's own script.
// `data-live-from` on the first such element of the page names another address to ask than the page's own.
// `data-live="off"` on a fresh copy ends the updates of that element. `document` gets a "live" event after each update.

import { address, request } from "./server.js";

const PAUSE_MS = 2000;
const CLOCK = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const lastSeen = new WeakMap();
let timer = null;
let newest = 0;

function localiseTimes(within) {
  for (const time of within.querySelectorAll("time[datetime]")) {
    time.title = CLOCK.format(new Date(time.dateTime));
    if ("clock" in time.dataset) time.textContent = time.title;
  }
}

/** Makes `old` like `fresh`, and keeps every node that it can. */
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("[data-keep], textarea, select, dialog[open]") || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const idOf = (node) => node.getAttribute?.("id") ?? "";
  const wanted = new Set([...fresh.children].map(idOf));
  const named = new Map();
  for (const child of [...old.children].filter(idOf)) {
    if (wanted.has(idOf(child))) named.set(idOf(child), child);
    else child.remove();
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    // Moving an element would take its focus away, so what lies before it goes instead.
    while (named.has(idOf(child)) && next && !idOf(next)) {
      const stale = next;
      next = next.nextSibling;
      stale.remove();
    }
    const match = idOf(child) ? named.get(idOf(child)) : next && !idOf(next) ? next : null;
    const kept = match?.nodeName === child.nodeName ? match : null;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
    if (kept) morph(kept, child);
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

function update(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const old of document.querySelectorAll("[data-live][id]")) {
    const fresh = page.getElementById(old.id);
    if (!fresh || lastSeen.get(old) === fresh.outerHTML) continue;
    lastSeen.set(old, fresh.outerHTML);
    localiseTimes(fresh);
    morph(old, fresh);
  }
  document.dispatchEvent(new CustomEvent("live", { detail: page }));
}

/** Updates the page now. */
export async function refresh() {
  clearTimeout(timer);
  const [turn, began] = [++newest, performance.now()];
  const awaitsRedis = document.querySelector("[data-reload-when-back]");
  const isLive = document.querySelector('main [data-live]:not([data-live="off"])');
  const response = await request(isLive?.dataset.liveFrom ?? (isLive || awaitsRedis ? location.href : address("pulse")));
  const html = await response?.text().catch(() => null);
  if (turn !== newest) return;
  if (awaitsRedis && response && response.status !== 503) return location.reload();
  if (response?.ok && html) update(html);
  // A form under way may be what deleted the subject, and its answer says where to go.
  if (response?.status === 404 && isLive && !document.querySelector("form[aria-busy]")) return location.reload();
  // A page that is slow to make asks less often.
  const pause = response?.ok ? Math.min(Math.max(PAUSE_MS, 5 * (performance.now() - began)), 15_000) : PAUSE_MS;
  timer = setTimeout(() => document.hidden || refresh(), pause);
}

export function goLive() {
  localiseTimes(document);
  if (!document.querySelector("body[data-signed-in], [data-reload-when-back]")) return;
  timer = setTimeout(refresh, PAUSE_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  addEventListener("online", refresh);
}
