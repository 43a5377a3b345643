// Changes the selected offers of the catalogue, or all that match its search, in one action with one undo.

import { pathElement, pick } from "./picker.js";
import { attempt } from "./saving.js";
import { $, $$, call, counted, element, parsed, settle, toast, warn } from "./shell.js";

const SETTLE_MS = 400;

const [dialog, fixed] = [$("#bulk"), $("#fixed")];
const boxes = () => $$("#results input");
const selected = () => boxes().filter((box) => box.checked);

export function drawSelection() {
  const [button, count] = [$("#fix-selected"), selected().length];
  if (!button) return;
  button.disabled = !count;
  $("span", button).textContent = count ? `Change ${counted(count, "selected offer")}…` : "Change the selected…";
}

function select(some, checked) {
  for (const box of some) box.checked = checked;
  drawSelection();
}

/** `offers` names them to the desk, and `rows` are those of them on this page. */
async function fix(offers, rows, subject) {
  const chosen = await pick({ subject });
  if (!chosen) return;
  const body = { ...offers, category: chosen.id, verdict: chosen.verdict };
  const preview = await call("bulk-preview", body).catch((error) => warn(`Cannot count the offers: ${error.message}`));
  if (!preview) return;
  dialog.replaceChildren(...parsed(preview.html).children);
  dialog.showModal();
  settle(dialog, SETTLE_MS);
  $("[data-call]", dialog)?.addEventListener("click", async ({ currentTarget: button }) => {
    const { call: name, shown, before, done } = button.dataset;
    dialog.close(); // or it would hide what the page says of the save
    const saved = await attempt(button, name, { ...body, shown, before: Number(before) }, subject.toLowerCase());
    if (saved) offerUndo(saved.action, done, name === "bulk-fix" ? showAnswer(rows, chosen.path) : () => {});
  });
}

/** Gives a function that shows the rows as they were. */
function showAnswer(rows, path) {
  const restores = rows.map((row) => showDecided(row, path));
  select(boxes(), false);
  return () => restores.forEach((restore) => restore());
}

/** Gives a function that shows the row as it was. */
export function showDecided(row, path) {
  const cells = [$(".category", row), $(".status", row)];
  const before = cells.map((cell) => [...cell.childNodes]);
  cells[0].replaceChildren(pathElement(path));
  cells[1].replaceChildren(element("span", { className: "state editor" }, "Decided"));
  return () => cells.forEach((cell, place) => cell.replaceChildren(...before[place]));
}

function offerUndo(action, text, restore) {
  const button = $("button", fixed);
  $("span", fixed).textContent = text;
  fixed.hidden = false;
  button.onclick = async () => {
    if (!(await attempt(button, "undo", { action }, "the undo"))) return;
    fixed.hidden = true;
    restore();
    toast("Undone");
  };
}

/** `search()` gives the fields of the search whose results are shown. */
export function offerBulkFixes(search) {
  const rowsOf = (some) => some.map((box) => box.closest("tr"));
  $("#results").addEventListener("change", drawSelection);
  $("#results").addEventListener("click", ({ target }) => {
    const [id, some] = [target.closest("button")?.id, selected()];
    if (id === "select-page") select(boxes(), some.length < boxes().length);
    if (id === "fix-selected") fix({ ids: some.map((box) => Number(box.value)) }, rowsOf(some), counted(some.length, "selected offer"));
    if (id === "fix-all") fix({ search: search() }, rowsOf(boxes()), "All offers that match");
  });
  $("#results").addEventListener("keydown", ({ code, target, ctrlKey, metaKey }) => {
    if (code === "KeyX" && !ctrlKey && !metaKey) target.closest("tr")?.querySelector("input").click();
  });
  drawSelection();
}
