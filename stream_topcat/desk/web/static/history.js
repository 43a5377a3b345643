// Undo any action, however old.

import { $$, attempt, element, toast } from "./shell.js";

for (const button of $$("tr[data-action] button")) {
  button.onclick = async () => {
    const row = button.closest("tr");
    if (!(await attempt(button, "undo", { ...row.dataset }))) return;
    row.className = "undone";
    // The focus stays in this row, so that another Enter does not undo the next.
    const done = element("span", { tabIndex: -1 }, "Undone");
    done.dataset.row = "";
    button.replaceWith(done);
    done.focus();
    toast("Undone");
  };
}
