// Many offers of one suggested category, confirmed and undone as one action.

import { pick } from "./picker.js";
import { $, $$, attempt, call, counted, hold, moveFocus, parsed, release, toast, visit, warn } from "./shell.js";

const FRAME_PIXELS = 230;
const ROW_PIXELS = 38;

const { category } = $("#batch").dataset;
const actions = [];
let busy = false;

const items = () => $$("#items li");
const ticked = () => items().filter((item) => $("input", item).checked);
const tickets = (some) => some.map((item) => item.dataset.ticket);

function draw() {
  const offers = ticked().reduce((sum, item) => sum + Number(item.dataset.offers), 0);
  $("#confirm span").textContent = offers || !items().length ? `Confirm ${counted(offers, "offer")}` : "None belongs";
  $("#confirm").disabled = $("#all").disabled = busy || !items().length;
  $("#undo").disabled = busy || !actions.length;
}

function show(cards) {
  $("#items").replaceChildren(...cards.map((html) => parsed(html).firstElementChild));
  $("#nothing").hidden = cards.length > 0;
  $("#items input")?.focus();
}

/** Runs one step at a time, so that a second Enter cannot confirm a batch that nobody has seen. */
async function step(work) {
  busy = true;
  draw();
  await work().catch((error) => warn(`Cannot load the batch: ${error.message}`));
  busy = false;
  draw();
}

async function deal() {
  $("#items").replaceChildren();
  // As many as fit the window, so that Enter confirms nothing out of sight.
  const size = Math.min(Math.max(Math.floor((innerHeight - FRAME_PIXELS) / ROW_PIXELS), 8), 50);
  show((await call("deal-batch", { category, size })).cards);
}

async function confirm() {
  const [right, wrong] = [ticked(), items().filter((item) => !$("input", item).checked)];
  if (right.length) {
    const saved = await attempt($("#confirm"), "decide", { tickets: tickets(right), category });
    if (!saved) return;
    actions.push(saved.action);
    toast(`Saved ${counted(saved.offers, "offer")}`);
  }
  await release(tickets(wrong), true);
  await deal();
}

async function undo() {
  const back = await attempt($("#undo"), "undo", { action: actions.at(-1), take_back: true });
  if (!back) return;
  actions.pop();
  await release(tickets(items()));
  toast("The batch is undone");
  show(back.cards);
}

$("#confirm").onclick = () => step(confirm);
$("#undo").onclick = () => step(undo);
$("#all").onclick = () => {
  const checked = ticked().length < items().length;
  for (const box of $$("#items input")) box.checked = checked;
  draw();
};
$("#items").onchange = draw;
$("#items").onkeydown = (event) => {
  const arrow = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.ctrlKey || event.metaKey || !(arrow || event.code === "KeyX")) return;
  event.preventDefault();
  if (arrow) moveFocus(arrow);
  else event.target.click();
};
$("#find").onclick = async () => {
  const chosen = await pick();
  if (chosen) visit(`?${new URLSearchParams({ category: chosen.id })}`);
};

hold(
  () => (busy ? [] : tickets(items())),
  (lapsed) => lapsed.length && step(() => release(tickets(items())).then(deal)),
);
step(deal);
