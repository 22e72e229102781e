import { $, project } from "./page.js";
import * as draw from "./draw.js";
import * as read from "./read.js";
import * as train from "./train.js";

const tabs = { draw, read, train };

function showTab() {
  const name = Object.keys(tabs).find((name) => location.hash === `#${name}`) ?? "draw";
  for (const main of document.querySelectorAll("main")) main.hidden = main.dataset.tab !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  tabs[name].refresh();
}

$("#folder").textContent = project.folder;
addEventListener("hashchange", showTab);
addEventListener("focus", showTab); // Another browser tab may have changed the project.
showTab();
