// The dialog that searches the taxonomy.

import { attempt } from "./saving.js";
import { $, $$, call, element } from "./shell.js";

const dialog = $("#picker");
const [input, list, add] = [$("input", dialog), $("#matches"), $("#picker-add")];
const verdicts = $$("[data-verdict]");
let options, matches, active, searching, finish;

export function pathElement(path) {
  const names = path.split(" > ");
  const leaf = element("bdi", { className: "leaf" }, names.pop());
  const parents = names.map((name) => element("span", { className: "parent" }, element("bdi", {}, name), " › "));
  return element("span", { className: "path" }, ...parents, leaf);
}

/**
 * Gives the chosen `{id, path}`, or null. With `parents`, a mere parent can be chosen too.
 * With the title of an offer as `subject`, so can a new category, or a `verdict` that has no id.
 * `without` names a verdict that is not on offer. With `adding`, whatever is typed can be added.
 */
export function pick({ subject = "", parents = false, without = "", adding = false } = {}) {
  options = { subject, parents, adding };
  for (const button of verdicts) button.hidden = !subject || button.dataset.verdict === without;
  $("#picker-subject").textContent = subject;
  input.value = "";
  show([]);
  dialog.showModal();
  searching = search();
  return new Promise((resolve) => (finish = resolve));
}

async function search() {
  const text = input.value;
  const query = new URLSearchParams({ q: text, ...(options.parents && { parents: "" }) });
  const answer = await call(`categories?${query}`).catch((error) => ({ categories: [], fault: error.message }));
  if (text === input.value) show(answer.categories, answer.fault ?? "No category matches.");
}

function show(found, ifNone = "") {
  matches = found;
  list.dataset.none = ifNone;
  list.replaceChildren(
    ...found.map((match, place) =>
      element("li", { id: `match-${place}`, role: "option", onclick: () => choose(match) }, pathElement(match.path)),
    ),
  );
  const text = input.value.trim();
  add.hidden = !(options.subject && text && (options.adding || text.includes(">") || !found.length));
  add.textContent = `Add “${text}” as a category`;
  activate(text ? 0 : -1); // with nothing typed, Enter must not choose whatever is listed first
}

function activate(place) {
  active = place;
  [...list.children].forEach((option, index) => (option.ariaSelected = index === active));
  input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
  list.children[active]?.scrollIntoView({ block: "nearest" });
}

function choose(match) {
  if (!match || !dialog.open) return;
  finish(match);
  document.activeElement.blur(); // or the next key could still land in the closed dialog
  dialog.close();
}

input.oninput = () => (searching = search());
input.onkeydown = async (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
  if (step === undefined || event.isComposing) return;
  event.preventDefault();
  event.stopPropagation();
  await searching; // a quick typist must not choose from the matches of half a word
  if (step) activate((Math.max(active + step, -1) + matches.length) % matches.length);
  else choose(matches[active]);
};
add.onclick = async () => {
  const added = await attempt(add, "taxonomy", { operation: "add", target: input.value }, "the new category");
  if (added) choose(added);
  else dialog.close();
};
for (const button of verdicts) {
  button.onclick = () => choose({ verdict: button.dataset.verdict, path: button.textContent });
}
dialog.onclose = () => dialog.open || finish(null);
