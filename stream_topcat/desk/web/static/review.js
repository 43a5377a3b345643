// One card at a time. The next is loaded ahead, and a save counts once the desk has read it back from Kafka.

import { pathElement, pick } from "./picker.js";
import { save } from "./saving.js";
import { $, $$, call, counted, element, fragment, hold, parsed, release, settle, toast, visit, warn } from "./shell.js";

const AHEAD = 2;
const RECENT = 8;
const POLL_MS = 1500;
const SETTLE_MS = 400;

let cards = []; // the first is on the table
const decisions = []; // {card, choice, row, state, saving, action}
let dealing = false;
let undoing = false;
let hasShownCard = false;
let pollTimer;

const ticketOf = (card) => card.dataset.ticket;
const titleOf = (card) => $(".title", card).textContent;
const inState = (...states) => decisions.filter((decision) => states.includes(decision.state));

function draw() {
  if ($("#card").firstChild !== (cards[0] ?? null)) {
    $("#card").replaceChildren(...cards.slice(0, 1));
    if (hasShownCard) for (const area of $$("#card, .actions button:not(#undo)")) settle(area, SETTLE_MS);
    hasShownCard = true;
  }
  if (cards.length) $("#nothing").hidden = true;
  for (const button of $$(".actions button")) button.disabled = !cards.length;
  $("#undo").disabled = !inState("saving", "doubt", "saved").length;
  const saved = inState("saved");
  $("#decisions").textContent = saved.length.toLocaleString("en");
  $("#settled").textContent = saved.reduce((sum, { card }) => sum + Number(card.dataset.offers), 0).toLocaleString("en");
}

async function showNextSteps() {
  const steps = await fragment("next-steps");
  if (steps && steps.innerHTML !== $("#next-steps").innerHTML) $("#next-steps").replaceChildren(...steps.childNodes);
  $("#nothing").hidden = false;
}

async function deal() {
  draw();
  if (dealing) return;
  dealing = true;
  clearTimeout(pollTimer);
  try {
    while (cards.length < AHEAD) {
      const dealt = await call("deal", {});
      cards.push(...dealt.cards.map((html) => parsed(html).firstElementChild));
      $("#open").textContent = dealt.open.toLocaleString("en");
      Object.assign($("#advice"), { hidden: !dealt.advice, textContent: dealt.advice });
      Object.assign($("#unskip"), { hidden: !dealt.skipped, textContent: `Show ${counted(dealt.skipped, "skipped card")}` });
      if (!cards.length) await showNextSteps();
      draw();
      if (!dealt.cards.length) break;
    }
  } catch (error) {
    toast(`Cannot load the next card: ${error.message}`);
  }
  dealing = false;
  // A tab out of view asks for nothing, so that it keeps no card from the others.
  if (cards.length < AHEAD && !document.hidden) pollTimer = setTimeout(deal, POLL_MS);
}

function mark(decision, state, text) {
  decision.state = decision.row.className = state;
  $(".outcome", decision.row).textContent = text;
  draw();
}

function decide(choice, shown) {
  if (undoing || !cards.length) return;
  const card = cards.shift();
  const parts = [element("bdi", { className: "title" }, titleOf(card)), element("span", { className: "outcome" })];
  const decision = { card, choice, row: element("li", {}, ...parts, pathElement(shown)) };
  decisions.push(decision);
  $("#recent").prepend(decision.row);
  $("#recent").children[RECENT]?.remove();
  decision.saving = send(decision);
  deal();
}

async function send(decision) {
  const { card, choice } = decision;
  mark(decision, "saving", "Saving…");
  try {
    const onDoubt = () => mark(decision, "doubt", "Not confirmed yet");
    decision.action = (await save("decide", { tickets: [ticketOf(card)], ...choice }, `“${titleOf(card)}”`, onDoubt)).action;
    mark(decision, "saved", "Saved");
  } catch (error) {
    mark(decision, "failed", "Not saved");
    const giveUp = () => (mark(decision, "dropped", "Not saved"), release([ticketOf(card)]).then(deal));
    const retry = () => (decision.saving = send(decision));
    const hopeless = error.stale || error.status === 400;
    const choices = hopeless ? { Dismiss: giveUp } : { "Try again": retry, "Give the card back": giveUp };
    warn(`Not saved: “${titleOf(card)}”: ${error.message}`, choices);
  }
}

async function undo() {
  const decision = inState("saving", "doubt", "saved").at(-1);
  if (undoing) return;
  undoing = true;
  try {
    await decision.saving;
    if (decision.state !== "saved") return;
    const back = await save("undo", { action: decision.action, take_back: true }, "the undo");
    cards.unshift(...back.cards.map((html) => parsed(html).firstElementChild));
    mark(decision, "undone", "Undone");
    toast(`Undone: ${titleOf(decision.card)}`);
  } catch (error) {
    warn(`Not undone: ${error.message}`);
  } finally {
    undoing = false;
  }
}

/** The card on the table stays even if its task has closed, or a key meant for it would answer the next. */
function takeNews(lapsed, closed, open) {
  cards[0]?.classList.toggle("closed", closed.includes(ticketOf(cards[0])));
  const gone = [...lapsed, ...cards.slice(1).map(ticketOf).filter((ticket) => closed.includes(ticket))];
  cards = cards.filter((card) => !gone.includes(ticketOf(card)));
  $("#open").textContent = open.toLocaleString("en");
  if (gone.length) release(gone).then(deal);
}

$("#card").onclick = ({ target }) => {
  const chosen = target.closest("[data-category]")?.dataset;
  if (chosen) decide({ category: chosen.category }, chosen.path);
};
$("#search").onclick = async () => {
  const card = cards[0];
  const chosen = await pick({ subject: titleOf(card) });
  if (chosen && card === cards[0]) decide({ category: chosen.id, verdict: chosen.verdict }, chosen.path);
};
$("#not-a-product").onclick = () => decide({ verdict: "not_a_product" }, "Not a product");
$("#category-missing").onclick = () => decide({ verdict: "category_missing" }, "Category missing");
$("#make-rule").onclick = () => visit(`rules?${new URLSearchParams(JSON.parse(cards[0].dataset.asRule))}`);
$("#skip").onclick = () => {
  release([ticketOf(cards.shift())], true).then(deal);
  draw();
};
$("#undo").onclick = undo;
$("#unskip").onclick = () => call("unskip", {}).then(deal);

document.addEventListener("visibilitychange", () => document.hidden || deal());
addEventListener("beforeunload", (event) => inState("failed").length && event.preventDefault());
hold(() => [...cards, ...inState("doubt", "failed").map(({ card }) => card)].map(ticketOf), takeNews);
deal();
