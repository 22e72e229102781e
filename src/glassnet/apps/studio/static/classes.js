// The user's own classes, filled by dropping pictures or with the camera.

import { Camera, choose, isPicture, onDrop, upload } from "./intake.js";
import { $, Refusal, address, ask, counted, latest, make, project, reconcile, tell } from "./page.js";

const BURST = 200; // milliseconds between photos while a button is held
const camera = new Camera($("#own-classes video"), $("#class-camera"), 640, () => refreshClasses());

export const stopCamera = () => camera.stop();

export const refreshClasses = latest(async () => {
  const classes = await ask("GET", "classes");
  reconcile($("#classes"), classes, buildClass, ({ name }) => name);
  classes.forEach(({ name, count, newest }, place) => {
    const card = $("#classes").children[place];
    card.querySelector("small").textContent = counted(count, "picture");
    card.querySelector(".record").hidden = !camera.isOn;
    reconcile(card.querySelector(".examples"), newest, (file) => buildExample(name, file));
  });
});

const add = (files, classOf) => upload(files, "example", (file) => ({ class: classOf(file) }), $("#class-busy"), refreshClasses);

function buildClass({ name }) {
  const take = (files) => add(files, () => name);
  const remove = () => ask("DELETE", "classes", { class: name }).then(refreshClasses);
  const card = make(
    "article",
    { ariaLabel: name },
    make("div", { className: "bar" }, make("h3", {}, name), make("small"), make("span", { className: "gap" }),
      make("button", { title: "Move this class to the project's trash folder", ariaLabel: "Remove", onclick: remove }, "✕")),
    make("div", { className: "examples" }),
    make("div", { className: "bar" }, make("button", { onclick: () => choose(take) }, "Add pictures…"), buildRecorder(take)),
  );
  onDrop(card, take);
  return card;
}

function buildRecorder(take) {
  const shoot = () => camera.isOn && take([camera.snap()]);
  const button = make("button", { className: "record primary" }, "Hold to record");
  let timer;
  button.onpointerdown = (event) => {
    button.setPointerCapture(event.pointerId);
    clearInterval(timer);
    shoot();
    timer = setInterval(shoot, BURST);
  };
  button.onlostpointercapture = () => clearInterval(timer);
  button.onclick = (event) => event.detail === 0 && shoot(); // from the keyboard
  return button;
}

function buildExample(name, file) {
  const query = { class: name, name: file };
  const onclick = () => ask("DELETE", "example", query).then(refreshClasses);
  return make("button", { title: `Remove ${file}`, onclick }, make("img", { src: address("example", query), alt: `Remove ${file}` }));
}

$("#class-form").onsubmit = async (event) => {
  event.preventDefault();
  await ask("POST", "classes", { class: event.target.elements.name.value });
  event.target.reset();
  refreshClasses();
};

$("#class-folder").onclick = () =>
  choose(async (files) => {
    const labels = classesOf(files.filter(isPicture));
    if (!labels.size) throw new Refusal("That folder has no folders of pictures in it. Give each class a folder.");
    await add([...labels.keys()], (file) => labels.get(file));
  }, { webkitdirectory: true });

/** A file's class is its topmost folder, past any that hold all the classes or a split of them. */
function classesOf(files) {
  const isSplit = (name) => name.toLowerCase().split(/[^a-z0-9]+/).some((word) => project.split_words.includes(word));
  let found = files
    .map((file) => ({ file, folders: file.webkitRelativePath.split("/").slice(1, -1) }))
    .filter(({ folders }) => folders.length && !folders.some((name) => /^(\.|__MACOSX)/.test(name)));
  while (found.length) {
    const nested = found.filter(({ folders }) => folders.length > 1);
    const isWrapper = nested.length === found.length && nested.every(({ folders }) => folders[0] === nested[0].folders[0]);
    const inner = isWrapper ? nested : nested.filter(({ folders }) => isSplit(folders[0]));
    if (inner.length <= found.length / 2) break;
    if (inner.length < found.length) tell(new Refusal(`Left out, being in no class of a split: ${counted(found.length - inner.length, "picture")}.`));
    found = inner.map(({ file, folders }) => ({ file, folders: folders.slice(1) }));
  }
  return new Map(found.map(({ file, folders }) => [file, folders[0]]));
}
