// Saves an action so that the page can always say what became of it.

import { $, call, element, warn } from "./shell.js";

const RETRY_MS = 1000;
const STALE = 410;

let underWay = 0;

/** Not `crypto.randomUUID`, which plain HTTP lacks. */
const newId = () => crypto.getRandomValues(new Uint8Array(12)).reduce((id, byte) => id + byte.toString(16).padStart(2, "0"), "");

/**
 * Gives the desk's answer with the id as `action`, or throws if the action is certainly not stored.
 * While that is unknown it says so about `subject`, and keeps sending the same id, which the log counts once.
 */
export async function save(name, body, subject, onDoubt = () => {}) {
  const id = newId();
  let notice;
  underWay++;
  try {
    for (;;) {
      try {
        return { action: id, ...(await call(name, { ...body, id })) };
      } catch (error) {
        // Only a refusal of the action itself says that an earlier attempt did not get through either.
        const certain = notice ? [400, STALE].includes(error.status) : error.status >= 400 && error.status < 500;
        if (certain) throw Object.assign(error, { stale: error.status === STALE });
        notice ??= $("#alerts").appendChild(element("p", { className: "doubt" }, element("span")));
        notice.firstChild.textContent = `Not confirmed yet: ${subject}: ${error.message}. Keep this page open: it is trying again.`;
        onDoubt();
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  } finally {
    underWay--;
    notice?.remove();
  }
}

/** Saves with `button` disabled. Gives null, and shows why, if the action is not stored. */
export async function attempt(button, name, body, subject) {
  const hadFocus = button.matches(":focus");
  button.disabled = true;
  try {
    return await save(name, body, subject);
  } catch (error) {
    warn(`Not saved: ${subject}: ${error.message}`, error.stale ? { "Show it as it is now": () => location.reload() } : undefined);
    return null;
  } finally {
    button.disabled = false;
    if (hadFocus) button.focus();
  }
}

addEventListener("beforeunload", (event) => underWay && event.preventDefault());
