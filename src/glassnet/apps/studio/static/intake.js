// The ways in for pictures: choosing, dropping, pasting and the camera.

import { Refusal, ask, isShown, make, project, tell } from "./page.js";

// A file dropped beside its target would otherwise replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());

export function choose(take, properties = { multiple: true }) {
  const input = make("input", { type: "file", ...properties, onchange: () => take([...input.files]) });
  input.click();
}

export function onDrop(element, take) {
  element.ondragover = () => element.classList.add("dropping");
  element.ondragleave = () => element.classList.remove("dropping");
  element.ondrop = async ({ dataTransfer }) => {
    element.classList.remove("dropping");
    const items = [...dataTransfer.items].map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
    const found = await Promise.all(items.map(([entry, file]) => (entry?.isDirectory ? filesBelow(entry) : file)));
    take(found.flat().filter(Boolean));
  };
}

async function filesBelow(folder) {
  const reader = folder.createReader();
  const files = [];
  for (let entries; (entries = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) {
    for (const entry of entries) {
      files.push(...(entry.isFile ? [await new Promise((done, fail) => entry.file(done, fail))] : await filesBelow(entry)));
    }
  }
  return files.filter(isPicture).sort((a, b) => a.name.localeCompare(b.name, undefined, { numeric: true }));
}

export const isPicture = ({ name }) => name[0] !== "." && project.suffixes.some((end) => name.toLowerCase().endsWith(end));

export function onPaste(tab, take) {
  addEventListener("paste", ({ clipboardData: { files } }) => isShown(tab) && files.length && take([...files]));
}

export function checkSize(file) {
  if (file.size > project.largest_upload) {
    throw new Refusal(`${file.name} is over ${project.largest_upload / 1e6} MB. Use a smaller copy, or the command line.`);
  }
}

/** Sends files one by one. One that is refused is reported, and the rest go on. */
export async function upload(files, thing, queryOf, status, afterEach) {
  for (const [place, file] of files.entries()) {
    status.textContent = `${place + 1} of ${files.length}: ${file.name}…`;
    try {
      checkSize(file);
      await ask("POST", thing, { name: file.name, ...queryOf(file) }, file);
      afterEach();
    } catch (error) {
      tell(error);
    }
  }
  status.textContent = "";
}

export function asFile(canvas, name) {
  // toBlob waits for the browser to be idle, which is too late while someone draws.
  const text = atob(canvas.toDataURL(name.endsWith("png") ? "image/png" : "image/jpeg", 0.92).split(",")[1]);
  const bytes = new Uint8Array(text.length).map((_, place) => text.charCodeAt(place));
  return new File([bytes], name);
}

/** A video element that `button` turns on and off. Leaving the tab turns it off. */
export class Camera {
  constructor(video, button, width, changed) {
    Object.assign(this, { video, button, width, changed });
    button.onclick = () => (this.isOn ? this.stop() : this.start());
    addEventListener("hashchange", () => this.stop());
  }

  get isOn() {
    return !this.video.hidden;
  }

  async start() {
    const wish = { video: { width: { ideal: this.width }, facingMode: "environment" } };
    const stream = await navigator.mediaDevices.getUserMedia(wish).catch((error) => {
      throw new Refusal(`The camera cannot be used (${error.message}). Connect one, and allow it for this page.`);
    });
    this.#release();
    this.video.srcObject = stream;
    await this.video.play().catch(() => {});
    this.#show(this.video.srcObject === stream);
  }

  stop() {
    this.#release();
    if (this.isOn) this.#show(false);
  }

  snap() {
    const canvas = make("canvas", { width: this.video.videoWidth, height: this.video.videoHeight });
    canvas.getContext("2d").drawImage(this.video, 0, 0);
    return asFile(canvas, "camera.jpg");
  }

  #release() {
    this.video.srcObject?.getTracks().forEach((track) => track.stop());
    this.video.srcObject = null;
  }

  #show(isOn) {
    this.video.hidden = !isOn;
    this.button.ariaPressed = isOn;
    this.changed();
  }
}
