// The Train tab: choosing data and a recipe, and following the runs.

import { drawCurves } from "./charts.js";
import { refreshClasses, stopCamera } from "./classes.js";
import { tryRun } from "./draw.js";
import { $, address, ask, fillMenu, isShown, latest, make, percent, project, reconcile } from "./page.js";

const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"]; // safe for the colour-blind
const DATA = {
  sample: "Sample digits (built in)",
  mnist: "MNIST digits (downloaded once)",
  "fashion-mnist": "Fashion-MNIST clothes (downloaded once)",
  classes: "My own classes",
};
const RECIPES = {
  "": "transfer for photos, and fast for small pictures.",
  softmax: "No hidden layer. Its weights come to look like the classes.",
  sigmoid: "The classic network, with two small hidden layers.",
  mlp: "One wide hidden layer.",
  lenet: "The classic convolutional network.",
  fast: "A small convolutional network that trains in seconds.",
  best: "A deep convolutional network. It takes minutes.",
  alexnet: "A small network on AlexNet's features, which are downloaded once.",
  transfer: "For photos: a pretrained network's features, downloaded once.",
};
const NO_MODEL_YET =
  "There is no model yet: it was stopped before training had made one. Continue goes on from the pictures that it has looked at so far.";
const WEIGHTS = { outputs: "Each class's weights", hidden: "Hidden units that speak for each class", filters: "The first layer's filters" };

const fields = $("#train-form").elements;
const unticked = new Set(JSON.parse(sessionStorage.unticked ?? "[]"));
let watched = null; // the run whose weights are shown; by default the newest
let weightsShown = null;
let timer;

export async function refresh() {
  const { data } = await ask("GET", "project");
  fillMenu(fields.data, data.map((name) => [name, DATA[name] ?? name]), sessionStorage.data);
  showChoices();
  refreshRuns();
}

const refreshRuns = latest(async () => {
  clearTimeout(timer);
  const runs = (await ask("GET", "runs")).map((run, place) => ({ ...run, colour: COLOURS[place % COLOURS.length] }));
  const newestFirst = runs.toReversed();
  reconcile($("#runs"), newestFirst, buildRun, (run) => JSON.stringify({ ...run, history: null, job: run.job?.kind }));
  const shown = runs.find(({ name }) => name === watched) ?? runs.at(-1);
  newestFirst.forEach((run, place) => showProgress($("#runs").children[place], run, run === shown));
  $("#no-runs").hidden = runs.length > 0;
  $("#train").disabled = runs.some(({ job }) => job?.kind === "train");
  if (isShown("train")) {
    timer = setTimeout(refreshRuns, runs.some(({ job }) => job) ? 200 : 2000);
    drawCurves(runs.filter(({ name }) => !unticked.has(name)));
    await showWeights(shown);
  }
});

function setDrawn(name, isDrawn) {
  unticked[isDrawn ? "delete" : "add"](name);
  sessionStorage.unticked = JSON.stringify([...unticked]);
}

function buildRun(run) {
  const query = { run: run.name };
  const action = (text, method, thing) => make("button", { onclick: () => ask(method, thing, query).then(refreshRuns) }, text);
  const link = (text, thing, properties) => make("a", { className: "button", href: address(thing, query), ...properties }, text);
  const isReady = run.has_model && !run.job;
  const isEarly = !run.has_model && !run.job && !run.error;
  const tick = make("input", { type: "checkbox", ariaLabel: `Draw the curves of ${run.name}` });
  tick.style.accentColor = run.colour;
  tick.onchange = () => {
    setDrawn(run.name, tick.checked);
    refreshRuns();
  };
  const watch = () => {
    watched = run.name;
    refreshRuns();
  };
  const { lr, momentum } = run.recipe ?? run.options;
  const settings = [run.recipe?.name, lr && `learning rate ${lr}`, momentum !== undefined && `momentum ${momentum}`];
  return make(
    "article",
    { ariaLabel: run.name },
    make("div", { className: "bar" }, tick,
      make("button", { className: "name", title: "Show its weights", onclick: watch }, run.name),
      make("small", {}, settings.filter(Boolean).join(", ")), make("span", { className: "gap" }), make("b", {}, outcomeOf(run))),
    make("div", { className: "bar" },
      run.job && make("progress"),
      run.job && make("span", { className: "doing quiet" }),
      run.job && action("Stop", "POST", "stop"),
      isReady && run.takes !== "rows" && make("button", { className: "primary", onclick: () => tryRun(run.name) }, "Try it"),
      (isEarly || (isReady && run.is_unfinished)) && run.data && action("Continue", "POST", "resume"),
      isReady && run.has_report && link("Open report", "report", { target: "_blank" }),
      isReady && !run.has_report && run.data && action("Write report", "POST", "report"),
      isReady && link("Model file", "model", { download: "" }),
      isReady && link("ONNX file", "onnx", { download: "" }),
      !run.job && make("span", { className: "gap" }),
      !run.job && action("Remove", "DELETE", "runs")),
    ...run.notes.map((note) => make("p", { className: "quiet" }, note)),
    isEarly && make("p", { role: "status" }, NO_MODEL_YET),
    run.error && make("p", { className: "error" }, run.error),
  );
}

function outcomeOf({ job, scores, has_model: hasModel, is_unfinished: isUnfinished, error }) {
  if (job?.kind === "train") return "";
  if (!hasModel) return error ? "failed" : "stopped";
  const [share, count] = scores.test ?? scores.valid ?? [];
  return isUnfinished ? "stopped" : count ? `${percent(share, 1)} right on ${count.toLocaleString("en")} unseen` : "";
}

function showProgress(card, { name, job }, isWatched) {
  card.querySelector("input").checked = !unticked.has(name);
  card.querySelector(".name").ariaPressed = isWatched;
  if (!job) return;
  if (job.total) card.querySelector("progress").value = job.done / job.total;
  card.querySelector(".doing").textContent = `${job.what}…`;
}

async function showWeights(run) {
  const moment = run && JSON.stringify([run.name, run.job, run.history.length]);
  if (moment === weightsShown) return;
  weightsShown = moment;
  const weights = run && (run.has_model || run.job) && (await ask("GET", "weights", { run: run.name }));
  if (!weights && run?.job) return; // They will come. Hiding the box until then would make the page jump.
  $("#weights-box").hidden = !weights;
  if (!weights) return;
  const { kind, classes, tiles } = weights;
  const each = tiles.length / (classes.length || 1);
  $("#weights-title").textContent = `${WEIGHTS[kind]}, in ${run.name}`;
  $("#weights").className = kind;
  const build = (name) => make("figure", {},
    make("div", {}, ...Array.from({ length: each }, () => make("img", { alt: `Weights ${name}` }))), make("figcaption", {}, name));
  reconcile($("#weights"), classes.length ? classes : [""], build, (name) => `${each} ${name}`);
  $("#weights").querySelectorAll("img").forEach((image, place) => (image.src = tiles[place]));
}

function showChoices() {
  const isOwn = (sessionStorage.data = fields.data.value) === "classes";
  $("#own-classes").hidden = !isOwn;
  if (isOwn) refreshClasses();
  else stopCamera();
  const recipe = project.recipes[fields.recipe.value];
  $("#recipe-note").textContent = RECIPES[fields.recipe.value] ?? "";
  for (const name of ["lr", "momentum"]) fields[name].placeholder = recipe?.[name] ?? "auto";
}

fillMenu(fields.recipe, [["", "Choose for me"], ...Object.keys(project.recipes).map((name) => [name, name])]);
fields.data.onchange = fields.recipe.onchange = showChoices;
$("#train-form").onsubmit = async (event) => {
  event.preventDefault();
  const asked = { data: fields.data.value, recipe: fields.recipe.value || null };
  for (const name of ["lr", "momentum", "epochs"]) asked[name] = fields[name].value ? fields[name].valueAsNumber : null;
  watched = await ask("POST", "runs", {}, JSON.stringify(asked));
  // Curves on other data are no rivals of this run's.
  for (const run of await ask("GET", "runs")) setDrawn(run.name, run.name === watched || (run.data === asked.data && !unticked.has(run.name)));
  refreshRuns();
};
