// Files the ticked offers of a strange group under one category, which may be new, in one action with one undo.

import { pick } from "./picker.js";
import { attempt } from "./saving.js";
import { $, $$, counted } from "./shell.js";

for (const group of $$(".group")) {
  const [file, undo, outcome] = [$("[data-file]", group), $("[data-undo]", group), $("[role=status]", group)];
  const ticked = () => $$("input:checked", group).map((box) => box.value);
  const show = (text) => {
    $("span", outcome).textContent = text;
    outcome.hidden = !text;
    $("ul", group).hidden = file.parentElement.hidden = Boolean(text);
  };
  group.onchange = () => (file.disabled = !ticked().length);
  file.onclick = async () => {
    const { subject } = group.dataset;
    const chosen = await pick({ subject, adding: true });
    const body = chosen && { cards: ticked(), category: chosen.id, verdict: chosen.verdict };
    const saved = body && (await attempt(file, "file-group", body, subject));
    if (!saved) return;
    show(`Saved ${counted(saved.labels, "label")}: ${chosen.path}`);
    undo.onclick = async () => (await attempt(undo, "undo", { action: saved.action }, "the undo")) && show("");
  };
}
