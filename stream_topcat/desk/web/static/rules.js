// The desk renders the form, its preview and the list. This saves and removes rules, and applies a file.

import { pick } from "./picker.js";
import { attempt } from "./saving.js";
import { $, $$, call, element, parsed, refill, settle, visit, warn } from "./shell.js";

const SETTLE_MS = 400;

const [form, dialog, file] = [$("#rule"), $("#question"), $("#file")];
const { effect, category } = form.elements;
const previewed = Object.fromEntries(new URLSearchParams(location.search));

function drawEffect() {
  for (const part of $$("[data-with-category]")) part.hidden = !["category", "never_auto"].includes(effect.value);
}

/** Gives whether the editor pressed the button with the value "yes". */
function confirmed(...content) {
  dialog.replaceChildren(...content);
  dialog.returnValue = "";
  dialog.showModal();
  settle(dialog, SETTLE_MS);
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

function base64(chosen) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(chosen);
  });
}

async function applyFile(chosen) {
  const most = Number(file.dataset.most);
  if (chosen.size > most) throw new Error(`it has over ${most.toLocaleString("en")} bytes; use “stream-topcat rule apply”`);
  const upload = { name: chosen.name, content: await base64(chosen) };
  const { html, missing } = await call("preview-rule-file", upload);
  if (!(await confirmed(...parsed(html).children))) return;
  const remove = $("input:checked", dialog) ? missing : [];
  if (await attempt($("#choose-file"), "apply-rule-file", { ...upload, remove }, "the file")) visit("rules", "The file is applied");
}

// Saving applies what was previewed, so an edit needs a new preview.
form.oninput = () => ($("#tried")?.remove(), drawEffect());
$("#browse").onclick = async () => {
  const files = effect.value === "category";
  const chosen = await pick(files ? { subject: "The rule's category", without: "category_missing" } : { parents: true });
  if (!chosen) return;
  if (chosen.verdict) effect.value = chosen.verdict;
  else category.value = chosen.path;
  form.oninput();
};
$("#save")?.addEventListener("click", async ({ target }) => {
  const body = { form: { ...previewed, category: target.dataset.category } };
  if (await attempt(target, "add-rule", body, "the rule")) visit("rules", "The rule is saved");
});
$("#list").onclick = async ({ target }) => {
  const row = target.closest("button")?.closest("tr");
  if (!row) return;
  const buttons = [
    element("button", { className: "primary", value: "yes" }, "Confirm: remove it"),
    element("button", { autofocus: true }, "Cancel"),
  ];
  const question = [
    element("h2", { id: "question-title" }, "Remove this rule?"),
    element("p", { className: "preview", dir: "auto" }, $(".title", row).textContent),
    element("p", { className: "muted" }, "Its offers get their earlier answers again."),
    element("form", { className: "row", method: "dialog" }, ...buttons),
  ];
  const body = { rule: decodeURIComponent(row.dataset.rule) };
  if ((await confirmed(...question)) && (await attempt(target, "remove-rule", body, "the removal"))) {
    visit("rules", "The rule is removed");
  }
};
$("#choose-file").onclick = () => file.click();
file.onchange = async () => {
  await applyFile(file.files[0]).catch((error) => warn(`The file is not applied: ${error.message}`));
  file.value = ""; // so that the same file, once mended, can be chosen again
};

drawEffect();
if ($("#list table")) refill("rules");
