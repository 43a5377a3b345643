// Many offers of one suggested category, confirmed and undone as one action.

import { pick } from "./picker.js";
import { save } from "./saving.js";
import { $, $$, call, counted, hold, moveFocus, parsed, release, settle, toast, visit, warn } from "./shell.js";

const FRAME_PIXELS = 230;
const ROW_PIXELS = 38;
const SETTLE_MS = 700;

const { category } = $("#batch").dataset;
const actions = [];
let busy = false;

const items = () => $$("#items li");
const ticked = () => items().filter((item) => $("input", item).checked);
const tickets = (some) => some.map((item) => item.dataset.ticket);
const cardsOf = (some) => some.map((item) => item.dataset.card);
const offersOf = (some) => some.reduce((sum, item) => sum + Number(item.dataset.offers), 0);

function draw() {
  const offers = offersOf(ticked());
  $("#confirm span").textContent = offers || !items().length ? `Confirm ${counted(offers, "offer")}` : "None belongs";
  $("#confirm").disabled = $("#all").disabled = busy || !items().length;
  $("#undo").disabled = busy || !actions.length;
  $("#items").ariaBusy = busy;
}

function show(cards, unticked = []) {
  $("#items").replaceChildren(...cards.map((html) => parsed(html).firstElementChild));
  for (const item of items()) $("input", item).checked = !unticked.includes(item.dataset.card);
  $("#nothing").hidden = cards.length > 0;
  for (const area of $$("#confirm, #nothing")) settle(area, SETTLE_MS);
  $("#items input")?.focus();
}

/** Runs one step at a time, so that a second Enter cannot confirm a batch that nobody has seen. */
async function inTurn(work, failure = "Cannot load the batch") {
  busy = true;
  draw();
  await work().catch((error) => warn(`${failure}: ${error.message}`));
  busy = false;
  draw();
}

async function deal(unticked = cardsOf(items().filter((item) => !$("input", item).checked))) {
  $("#items").replaceChildren();
  // As many as fit the window, so that Enter confirms nothing out of sight.
  const size = Math.min(Math.max(Math.floor((innerHeight - FRAME_PIXELS) / ROW_PIXELS), 8), 50);
  show((await call("deal-batch", { category, size })).cards, unticked);
}

async function confirm() {
  const [all, right] = [items(), ticked()];
  const wrong = all.filter((item) => !right.includes(item));
  const body = { tickets: tickets(right), unticked: tickets(wrong), category };
  const { action, saved } = await save("decide", body, "the batch").catch((error) => {
    if (error.stale) return { saved: [] };
    throw error;
  });
  const isSaved = (item) => saved.includes(item.dataset.ticket);
  if (action) {
    actions.push({ action, unticked: cardsOf(wrong) });
    toast(`Saved ${counted(offersOf(right.filter(isSaved)), "offer")}`);
  }
  sayLeftOut(all.filter((item) => !isSaved(item)));
  await release(tickets(all));
  await deal().catch((error) => warn(`Cannot load the next batch: ${error.message}`));
}

function sayLeftOut(some) {
  const titles = some.map((item) => `“${$(".title", item).textContent}”`).join(", ");
  if (titles) warn(`Left out: ${titles}. Another editor has decided or taken these meanwhile, and their decision stays.`);
}

async function undo() {
  const { action, unticked } = actions.at(-1);
  const back = await save("undo", { action, take_back: true }, "the undo");
  actions.pop();
  await release(tickets(items()));
  toast("The batch is undone");
  if (back.cards.length) show(back.cards, unticked);
  else await deal(unticked); // a desk that has restarted since cannot hand them back
}

/** The other rows stay as the editor has ticked them. */
function dropLapsed(lapsed) {
  const gone = items().filter((item) => lapsed.includes(item.dataset.ticket));
  if (busy || !gone.length) return;
  if (gone.length === items().length) return inTurn(deal);
  sayLeftOut(gone);
  for (const item of gone) item.remove();
  draw();
}

$("#confirm").onclick = () => inTurn(confirm, "Not saved: the batch");
$("#undo").onclick = () => inTurn(undo, "Not undone");
$("#all").onclick = () => {
  const checked = ticked().length < items().length;
  for (const box of $$("#items input")) box.checked = checked;
  draw();
};
$("#items").onchange = draw;
// The ticks must stay those that are being saved.
$("#items").addEventListener("click", (event) => busy && event.preventDefault());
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

hold(() => tickets(items()), dropLapsed);
inTurn(deal);
