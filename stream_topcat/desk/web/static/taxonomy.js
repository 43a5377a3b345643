// The desk renders the tree and each preview. This finds categories and confirms the previewed change.

import { pick } from "./picker.js";
import { attempt } from "./saving.js";
import { $, visit } from "./shell.js";

const asked = Object.fromEntries(new URLSearchParams(location.search));
const addressOf = (path) => `?${new URLSearchParams({ path })}`;
const form = $("#change");

$("#find").onclick = async () => {
  const chosen = await pick({ parents: true });
  if (chosen) visit(addressOf(chosen.path));
};
$("#browse")?.addEventListener("click", async () => {
  const chosen = await pick({ parents: asked.operation === "move" });
  if (!chosen) return;
  form.elements.target.value = chosen.path;
  form.submit();
});
$("#apply")?.addEventListener("click", async ({ target }) => {
  const changed = await attempt(target, "taxonomy", { ...asked, ...target.dataset }, "the change");
  if (changed) visit(addressOf(changed.path), "The taxonomy is changed");
});
// Confirming applies what was previewed, so an edit needs a new preview.
form?.addEventListener("input", () => $("#preview")?.remove());
$("textarea")?.setSelectionRange(1e6, 1e6);

const [tree, selected] = [$(".tree"), $(".tree [aria-current]")];
tree.scrollTop = (selected?.offsetTop ?? 0) - tree.clientHeight / 2;
