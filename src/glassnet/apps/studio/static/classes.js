// The user's own classes, filled by dropping pictures or with the camera.

import { Camera, choose, isPicture, onDrop, upload } from "./intake.js";
import { $, Refusal, address, ask, counted, latest, make, reconcile } from "./page.js";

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
    const folders = (file) => file.webkitRelativePath.split("/").slice(1, -1);
    const sorted = files.filter((file) => isPicture(file) && folders(file).length && !folders(file).some((name) => /^(\.|__MACOSX)/.test(name)));
    if (!sorted.length) throw new Refusal("That folder has no folders of pictures in it. Give each class a folder.");
    await add(sorted, (file) => folders(file).at(-1));
  }, { webkitdirectory: true });
