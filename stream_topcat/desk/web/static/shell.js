// What every page shares: keys, calls to the desk, and messages.

const RENEW_MS = 2000;
const BANNER_MS = 3000;

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** An element whose children, if strings, stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** HTML that the desk rendered, and so escaped. */
export const parsed = (html) => new DOMParser().parseFromString(html, "text/html").body;

/** A path of the desk, under whatever prefix a proxy has put it. */
const address = (path) => new URL(`../${path}`, import.meta.url);

/** A part of a page, or null if the desk did not give it. */
export async function fragment(path) {
  const response = await fetch(address(path)).catch(() => null);
  return response?.ok && !response.redirected ? parsed(await response.text()) : null;
}

let refills = 0;
/** Fills the page's list anew, with the figures that were too slow to come with the page. */
export async function refill(page) {
  const [query, turn, list] = [new URLSearchParams(location.search), ++refills, $("#list")];
  query.set("only", "list");
  const found = await fragment(`${page}?${query}`);
  if (turn !== refills) return;
  if (!found) return warn("The list could not be brought up to date.", { "Try again": () => refill(page) });
  const focused = $$("[data-row]", list).indexOf(document.activeElement);
  list.replaceChildren(...found.childNodes);
  $$("[data-row]", list)[focused]?.focus({ preventScroll: true });
}

/** POSTs `body`, or GETs without one. Throws an Error whose `status` is 0 if the desk did not answer. */
export async function call(name, body, options = {}) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address(`api/${name}`), { ...(body && post), ...options }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  throw Object.assign(new Error(answer?.error ?? "the desk did not answer"), { status: response?.status ?? 0 });
}

let toastTimer;
export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("#toast").replaceChildren(), 4000);
}

/** Shows a failure until one of `choices`, a map of button texts to functions, is taken. */
export function warn(text, choices = { Dismiss() {} }) {
  const alert = element("p", {}, element("span", {}, text));
  for (const [name, act] of Object.entries(choices)) {
    alert.append(element("button", { onclick: () => (alert.remove(), act()) }, name));
  }
  $("#alerts").append(alert);
}

/** For a moment the controls in `area` ignore presses, which were meant for what it showed before. */
export function settle(area, milliseconds) {
  clearTimeout(area.settling);
  area.ariaDisabled = "true";
  area.settling = setTimeout(() => (area.ariaDisabled = null), milliseconds);
}

export function visit(page, message = "") {
  sessionStorage.toast = message;
  location.assign(page);
}

/**
 * Keeps the leases of `tickets()` while the page is in view, and gives the cards back when it closes.
 * `onNews` gets the tickets that have lapsed, those whose tasks have closed, and the number of open tasks.
 */
export function hold(tickets, onNews) {
  async function renew() {
    const asked = tickets();
    const news = asked.length && !document.hidden && (await call("renew", { tickets: asked }).catch(() => null));
    if (!news) return;
    const where = (isOpen) => asked.filter((ticket) => news.held[ticket] === isOpen && tickets().includes(ticket));
    onNews(where(undefined), where(false), news.open);
  }
  setInterval(renew, RENEW_MS);
  document.addEventListener("visibilitychange", renew);
  addEventListener("pagehide", () => release(tickets()));
}

/** A failure needs no message, because a lease lapses by itself. */
export async function release(tickets, skip = false) {
  if (tickets.length) await call("release", { tickets, skip }, { keepalive: true }).catch(() => {});
}

export function moveFocus(step) {
  const rows = $$("[data-row]");
  const here = rows.indexOf(document.activeElement);
  const from = here >= 0 ? here : rows.findIndex((row) => row.ariaCurrent);
  rows[Math.max(0, Math.min(from + step, rows.length - 1))]?.focus();
}

/** The key as a Latin layout would name it, so that the keys work under any layout. */
function keyOf({ key, code, shiftKey }) {
  if (/^Digit/.test(code) && !shiftKey) return code.at(-1);
  if (/^Key/.test(code) && /^[^\x00-\x7f]$/.test(key)) return code.at(-1).toLowerCase();
  return key.length === 1 ? key.toLowerCase() : key;
}

let going = false;
function onKey(event) {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  const key = keyOf(event);
  if (target.matches("input:not([type=checkbox]), textarea, select")) {
    if (key === "Escape") target.blur();
    return;
  }
  if (key === "Enter" && target.matches("a, button, summary")) return;
  if (key === "j" || key === "k") return moveFocus(key === "j" ? 1 : -1);
  const controls = going ? $$("[data-go]") : $$("[data-key]:not(:disabled)");
  const keys = (control) => (control.dataset.key ?? control.dataset.go).split(" ");
  const control = controls.find((control) => keys(control).includes(key) && !control.closest("[hidden]"));
  going = key === "g";
  if (!control) return;
  event.preventDefault();
  if (event.repeat) return; // a key held down must not answer card after card
  if (control.matches("input")) control.select();
  else control.click();
}

async function followBanner() {
  if (!document.hidden) {
    const signal = AbortSignal.timeout(5 * BANNER_MS);
    const { text } = await call("banner", null, { signal }).catch((error) => ({ text: `Not connected: ${error.message}` }));
    if (text !== $("#banner").textContent) $("#banner").textContent = text;
  }
  setTimeout(followBanner, BANNER_MS);
}

/** Before any handler sees it, drops each event of this type that `unmeant` picks. */
function drop(type, unmeant) {
  addEventListener(type, (event) => unmeant(event) && (event.preventDefault(), event.stopPropagation()), true);
}

// One gesture presses one control once: a held key, a double click, or a second press on what has just appeared.
drop("keydown", ({ repeat, key, target }) => {
  return repeat && (key === "Enter" ? !target.matches("textarea") : key === " " && target.matches("button"));
});
drop("click", ({ detail, target }) => {
  const control = target.closest("button, [role=option], .button");
  return control && (detail > 1 || control.closest("[aria-disabled=true]"));
});
setTimeout(followBanner, BANNER_MS);
document.addEventListener("keydown", onKey);
// After a click with the mouse, Enter must still accept the card, not press that button again.
document.addEventListener("mousedown", (event) => event.target.closest("button[data-key]") && event.preventDefault());
$("#show-keys").onclick = () => $("#keys").showModal();
for (const dialog of $$("dialog")) {
  dialog.addEventListener("mousedown", ({ target, offsetX: x, offsetY: y }) => {
    if (target === dialog && (x < 0 || y < 0 || x > dialog.offsetWidth || y > dialog.offsetHeight)) dialog.close();
  });
}
if (sessionStorage.toast) toast(sessionStorage.toast);
sessionStorage.toast = "";
