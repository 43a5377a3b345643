// Pauses, resumes and purges a store.

import { attempt } from "./saving.js";
import { $, counted, refill, toast, visit } from "./shell.js";

$("#list").onclick = async ({ target }) => {
  if (!target.dataset.pause) return;
  const [store, paused] = [decodeURIComponent(target.closest("tr").dataset.store), target.dataset.pause === "true"];
  if (!(await attempt(target, "pause", { store, paused }, `“${store}”`))) return;
  toast(paused ? `${store} is paused` : `${store} is no longer paused`);
  refill("stores");
};
$("#purge")?.addEventListener("click", async ({ target }) => {
  toast("Finding its offers…");
  const purged = await attempt(target, "purge", { store: decodeURIComponent(target.dataset.store) }, "the purge");
  if (purged) visit($("#cancel").href, `Delisted ${counted(purged.offers, "offer")}`);
});

refill("stores");
