// Undo any action, however old.

import { $$, attempt, moveFocus, toast } from "./shell.js";

for (const button of $$("tr[data-action] button")) {
  button.onclick = async () => {
    const row = button.closest("tr");
    if (!(await attempt(button, "undo", { ...row.dataset }))) return;
    row.className = "undone";
    moveFocus(1);
    button.replaceWith("Undone");
    toast("Undone");
  };
}
