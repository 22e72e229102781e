// Teaching the reader from the numbers that the user has checked.

import { $, ask, counted, latest, project } from "./page.js";

let timer;

export const refreshTeaching = latest(async () => {
  const { examples, is_taught: isTaught, job, outcome } = await ask("GET", "teaching");
  const isRunning = Boolean(job?.running);
  const lacking = project.fewest_examples - examples;
  $("#teach").disabled = isRunning || lacking > 0;
  $("#unteach").hidden = !isRunning && !isTaught;
  $("#unteach").textContent = isRunning ? "Stop" : "Use the shipped reader";
  Object.assign($("#teach-progress"), { hidden: !isRunning, value: job?.done ?? 0, max: job?.total || 1 });
  const stock = `${counted(examples, "checked number")} to learn from${lacking > 0 ? `; check ${lacking} more` : ""}.`;
  $("#teach-status").textContent = [isRunning ? `${job.what}…` : stock, ...(job?.notes ?? [])].join(" ");
  $("#teach-scores").textContent = isRunning ? "" : (job?.error ?? (outcome ? inWords(outcome) : ""));
  clearTimeout(timer);
  if (isRunning) timer = setTimeout(refreshTeaching, 400);
});

function inWords({ before, after, kept, learned_from: learnedFrom }) {
  const scores = `Of ${before.pictures} set aside, ${before.right} right before and ${after.right} after`;
  const result = kept ? "New pages are read with the taught reader." : "That is worse, so it was not kept.";
  return `${scores}, having learned from ${learnedFrom}. ${result}`;
}

$("#teach").onclick = () => ask("POST", "teaching").then(refreshTeaching);
$("#unteach").onclick = () => ask("DELETE", "teaching").then(refreshTeaching);
