// The Draw tab: the answer and each layer's activations follow the pen, a picture or the camera.

import { Camera, asFile, checkSize, choose, onDrop, onPaste } from "./intake.js";
import { $, ask, fillMenu, isShown, latest, make, percent } from "./page.js";

const PEN = 14;
const MID_STROKE = 70; // milliseconds
const canvas = $("#pad canvas");
const context = canvas.getContext("2d", { willReadFrequently: true, alpha: false });
const menu = $("#draw-model");
const camera = new Camera($("#pad video"), $("#draw-camera"), 640, changed);
let strokes = JSON.parse(sessionStorage.strokes ?? "[]");
let pointer = null; // the one that is drawing
let picture = null;
let runs = [];
let inspectionTimer = null;

export async function refresh() {
  runs = (await ask("GET", "runs")).filter((run) => run.has_model && run.takes !== "rows");
  fillMenu(menu, [["", "Number reader"], ...runs.map((run) => [run.name, run.name])], sessionStorage.model);
  changed();
}

export function tryRun(name) {
  sessionStorage.model = name;
  location.hash = "draw";
}

const isBlank = () => !camera.isOn && !picture && !strokes.length;

const inspect = latest(async () => {
  const body = isBlank() ? null : camera.isOn ? camera.snap() : (picture ?? asFile(canvas, "drawing.png"));
  const answer = body && (await ask("POST", "inspection", { run: menu.value }, body));
  show(isBlank() ? null : answer);
  if (camera.isOn) requestAnimationFrame(inspect);
});

function changed() {
  paint();
  clearTimeout(inspectionTimer);
  inspectionTimer = null;
  inspect();
}

/** Mid-stroke the network is asked only now and then, so that it is usually free when the pen lifts. */
function strokeGrew() {
  paint();
  inspectionTimer ??= setTimeout(changed, MID_STROKE);
}

function paint() {
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  Object.assign(context, { lineWidth: PEN, lineCap: "round", lineJoin: "round", strokeStyle: "#102a43" });
  for (const points of strokes) {
    context.beginPath();
    context.moveTo(points[0][0] + 0.01, points[0][1]); // A line of no length would not be drawn.
    for (const point of points) context.lineTo(...point);
    context.stroke();
  }
  $("#pad img").hidden = !picture || camera.isOn;
  const wantsPhotos = runs.find(({ name }) => name === menu.value)?.takes === "photos";
  const hint = wantsPhotos ? "Drop a picture here, or turn on the camera" : "Write here, or drop a picture";
  Object.assign($("#pad .hint"), { hidden: !isBlank(), textContent: hint });
}

function show(answer) {
  $("#draw-text").textContent = answer?.text ?? "";
  $("#answer").className = !answer ? "" : answer.sure ? "sure" : "unsure";
  const trust = answer?.text ? `${answer.sure ? "sure" : "unsure"}, ${percent(answer.confidence)}` : "no number";
  $("#draw-confidence").textContent = answer ? trust : "The answer appears here";
  $("#chances-title").textContent = !answer ? "" : menu.value ? "Each class's chance" : "The last digit's chances";
  $("#chances").replaceChildren(
    ...(answer?.chances ?? []).flatMap(([name, value]) => [
      make("bdi", {}, name),
      make("progress", { value, ariaLabel: name }),
      make("span", {}, percent(value)),
    ]),
  );
  const seen = answer?.seen ? [{ name: "What the network saw", picture: answer.seen }] : [];
  showLayers([...seen, ...(answer?.layers ?? [])]);
}

function showLayers(layers) {
  const figures = $("#layers").children;
  while (figures.length > layers.length) figures[layers.length].remove();
  layers.forEach(({ name, shape, picture }, place) => {
    // An image that is kept shows its old picture until the new one is ready, so nothing flickers.
    const figure = figures[place] ?? $("#layers").appendChild(make("figure", {}, make("figcaption"), make("img")));
    figure.firstChild.textContent = shape ? `${name}: ${shape.join(" × ")}` : name;
    Object.assign(figure.lastChild, { src: picture, alt: name });
  });
}

function place(event) {
  const { left, top, width } = canvas.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top].map((length) => (length * canvas.width) / width);
}

canvas.onpointerdown = (event) => {
  if (event.button !== 0 || pointer !== null) return;
  canvas.setPointerCapture((pointer = event.pointerId));
  strokes.push([place(event)]);
  strokeGrew();
};
canvas.onpointermove = (event) => {
  if (event.pointerId !== pointer) return;
  const between = event.getCoalescedEvents?.() ?? [];
  strokes.at(-1).push(...(between.length ? between : [event]).map(place));
  strokeGrew();
};
canvas.onlostpointercapture = (event) => {
  if (event.pointerId === pointer) pointer = null;
  if (inspectionTimer) changed();
  sessionStorage.strokes = JSON.stringify(strokes);
};

function setStrokes(kept) {
  [strokes, picture, pointer] = [kept, null, null];
  sessionStorage.strokes = JSON.stringify(strokes);
  camera.stop();
  changed();
}

function setPicture([file]) {
  if (!file) return;
  checkSize(file);
  camera.stop();
  URL.revokeObjectURL($("#pad img").src);
  $("#pad img").src = URL.createObjectURL((picture = file));
  changed();
}

const undo = () => setStrokes(picture ? strokes : strokes.slice(0, -1));
$("#draw-undo").onclick = undo;
$("#draw-clear").onclick = () => setStrokes([]);
$("#draw-choose").onclick = () => choose(async (files) => setPicture(files), {});
onDrop($("#pad"), setPicture);
onPaste("draw", async (files) => setPicture(files));
menu.onchange = () => {
  sessionStorage.model = menu.value;
  changed();
};
addEventListener("keydown", (event) => {
  if (!isShown("draw")) return;
  if (event.key === "Escape") setStrokes([]);
  if (event.key === "z" && (event.ctrlKey || event.metaKey)) undo();
});
