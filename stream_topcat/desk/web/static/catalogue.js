// Search as the editor types, and correct any offer in place. `bulk.js` changes many at once.

import { drawSelection, offerBulkFixes, showDecided } from "./bulk.js";
import { pick } from "./picker.js";
import { attempt } from "./saving.js";
import { $, fragment, moveFocus, settle, toast } from "./shell.js";

const SETTLE_MS = 400;

const form = $("#filters");
let searching;
let shownSearch = Object.fromEntries(new FormData(form));

async function search() {
  const query = () => `?${new URLSearchParams([...new FormData(form)].filter(([, value]) => value))}`;
  const asked = query();
  const results = await fragment(`catalogue${asked}&only=results`);
  if (asked !== query()) return;
  if (!results) return toast("The desk did not answer the search");
  $("#results").replaceChildren(...results.children);
  history.replaceState(null, "", asked);
  shownSearch = Object.fromEntries(new URLSearchParams(asked));
  drawSelection();
}

async function correct(row, button) {
  const subject = $(".title", row).textContent;
  const chosen = await pick({ subject });
  const [store, offer_id] = [row.dataset.store, row.dataset.offer].map(decodeURIComponent);
  const answer = { store, offer_id, shown: JSON.parse(row.dataset.shown), category: chosen?.id, verdict: chosen?.verdict };
  const saved = chosen && (await attempt(button, "correct", answer, `“${subject}”`));
  if (!saved) return;
  const restore = showDecided(row, chosen.path);
  button.textContent = "Undo";
  settle(button, SETTLE_MS);
  button.onclick = async (event) => {
    event.stopPropagation();
    if (!(await attempt(button, "undo", { action: saved.action }, "the undo"))) return;
    restore();
    Object.assign(button, { textContent: "Change", onclick: null });
    toast("Undone");
  };
  toast("Saved");
}

form.oninput = () => (searching = search());
form.onkeydown = async (event) => {
  if (!event.target.matches("input") || event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  await searching;
  moveFocus(1);
};
$("#within").onclick = async () => {
  const chosen = await pick({ parents: true });
  if (!chosen) return;
  form.elements.path.value = chosen.path;
  $("#within").textContent = chosen.path.split(" > ").pop();
  searching = search();
};
$("#results").addEventListener("click", ({ target }) => {
  if (target.matches("tr button")) correct(target.closest("tr"), target);
});
offerBulkFixes(() => shownSearch);
