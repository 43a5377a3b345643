// Undo any action, however old, or all of one editor's day.

import { attempt } from "./saving.js";
import { $, $$, counted, element, toast, visit } from "./shell.js";

for (const time of $$("time[data-exact]")) {
  time.textContent = new Date(time.dateTime).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

// A day is the reader's own, wherever the desk runs.
const filters = $("#filters");
filters.onsubmit = () => {
  const { day, since, until } = filters.elements;
  const start = new Date(`${day.value}T00:00`);
  [since.value, until.value] = day.value ? [start.getTime(), start.setDate(start.getDate() + 1)] : ["", ""];
};

for (const button of $$("tr[data-action] button")) {
  button.onclick = async () => {
    const row = button.closest("tr");
    if (!(await attempt(button, "undo", { ...row.dataset }, "the undo"))) return;
    row.className = "undone";
    // The focus stays in this row, so that another Enter does not undo the next.
    const done = element("span", { tabIndex: -1 }, "Undone");
    done.dataset.row = "";
    button.replaceWith(done);
    done.focus();
    toast("Undone");
  };
}

$("#undo-all")?.addEventListener("click", async ({ target }) => {
  const { selection, actions } = target.dataset;
  if (!(await attempt(target, "undo-all", JSON.parse(selection), "the undo of the day"))) return;
  visit($("#cancel").href, `Undone: ${counted(Number(actions), "action")}`);
});
