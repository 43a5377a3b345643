// Maps a store's categories to ours, one key for each.

import { pick } from "./picker.js";
import { save } from "./saving.js";
import { $, $$, fragment, settle, toast, warn } from "./shell.js";

const SETTLE_MS = 400;

const done = []; // {action, row}
let busy = false;

const rows = () => $$("#rows tbody tr");
const current = () => $("#rows tr[aria-current]");
const nameOf = (row) => $(".title", row).textContent;

function draw() {
  const row = busy ? null : current();
  $("#accept").disabled = !row?.dataset.suggestion;
  $("#search").disabled = $("#not-products").disabled = !row;
  $("#unmap").disabled = !row?.dataset.shown;
  $("#undo").disabled = busy || !done.length;
  $("#rows").ariaBusy = busy;
}

/** Shows the rows as they now are, since mapping a branch changes those below it. */
async function showRows(place) {
  const query = new URLSearchParams(location.search);
  query.set("store", JSON.parse(place)[0]);
  query.set("only", "rows");
  const fresh = await fragment(`mappings?${query}`);
  if (fresh) $("#rows").replaceChildren(...fresh.children);
  else warn("Cannot show the mappings as they are now.", { Reload: () => location.reload() });
  (rows().find((row) => row.dataset.place === place) ?? rows()[0])?.focus();
}

/** One step at a time. `work` gives the place to go on from, and that row ignores keys for a moment. */
async function inTurn(row, work) {
  busy = true;
  draw();
  const next = await work().catch((error) => warn(`Not saved: “${nameOf(row)}”: ${error.message}`));
  await showRows(next ?? row.dataset.place);
  settle($(".actions"), SETTLE_MS);
  busy = false;
  draw();
}

const asShown = ({ dataset }) => ({ place: JSON.parse(dataset.place), shown: dataset.shown });

const map = (row, choice) =>
  inTurn(row, async () => {
    const { action } = await save("map", { ...asShown(row), ...choice }, `“${nameOf(row)}”`);
    done.push({ action, row });
    toast(`Mapped: ${nameOf(row)}`);
    return row.nextElementSibling?.dataset.place;
  });

$("#accept").onclick = () => map(current(), { category: current().dataset.suggestion });
$("#not-products").onclick = () => map(current(), { verdict: "not_a_product" });
$("#search").onclick = async () => {
  const row = current();
  const chosen = await pick({ subject: nameOf(row), without: "category_missing" });
  if (chosen) map(row, { category: chosen.id, verdict: chosen.verdict });
  else row.focus();
};
$("#unmap").onclick = () => {
  const row = current();
  inTurn(row, async () => {
    await save("unmap", asShown(row), `“${nameOf(row)}”`);
    done.splice(0, Infinity, ...done.filter((step) => step.row.dataset.place !== row.dataset.place));
    toast(`No longer mapped: ${nameOf(row)}`);
  });
};
$("#undo").onclick = () => {
  const { action, row } = done.at(-1);
  inTurn(row, async () => {
    await save("undo", { action }, "the undo");
    done.pop();
    toast(`Undone: ${nameOf(row)}`);
  });
};
// The buttons act on the marked row, so none is marked while the focus is on the link below the rows.
$("#rows").addEventListener("focusin", ({ target }) => {
  for (const row of rows()) row.ariaCurrent = row === target ? "true" : null;
  draw();
});

rows()[0]?.focus();
for (const row of rows().slice(0, 1)) row.ariaCurrent = "true"; // a tab out of view gets no focus event
draw();
