// The Read tab: each page with its numbers boxed, beside a table of them with the unsure ones first.

import { Camera, choose, onDrop, onPaste, upload } from "./intake.js";
import { $, address, ask, counted, fillMenu, latest, make, percent, tell } from "./page.js";
import { refreshTeaching } from "./teach.js";

const ROWS_AT_ONCE = 200; // More are added as the user gets near the end.
const svg = $("#sheet svg");
const menu = $("#read-page");
const camera = new Camera($("#sheet video"), $("#read-camera"), 2560, showPage);
const items = new Map(); // by page and index, each {page, index, entry, row, box}
let pages = [];
let order = []; // It changes only with the pages, so that no row moves from under the user.

const textOf = (entry) => entry.checked ?? entry.text;
const stateOf = (entry) => (entry.checked !== null ? "checked" : entry.sure ? "sure" : "unsure");
// A file that is removed and added again has the same id, but a taught reader may find other entries in it.
const keyOf = (page) => `${page.id}@${page.added}`;
const titleOf = (page) => (page.page > 1 ? `${page.name}, page ${page.page}` : page.name);

export const refresh = latest(async () => {
  refreshTeaching();
  const before = pages.map(keyOf);
  pages = await ask("GET", "pages");
  const all = pages.flatMap((page) => page.entries.map((entry, index) => updated(page, index, entry)));
  const added = pages.filter((page) => !before.includes(keyOf(page)));
  fillMenu(menu, pages.map((page) => [page.id, titleOf(page)]));
  if (added.length || pages.length !== before.length) {
    const current = order.find(({ row }) => row?.matches(":focus-within"));
    order = ["unsure", "sure", "checked"].flatMap((state) => all.filter(({ entry }) => stateOf(entry) === state));
    fillTable(order.indexOf(current));
    if (!order.includes(current) && added.length) {
      menu.value = added[0].id;
      const first = order.find(({ page }) => added.some(({ id }) => id === page.id));
      if (first) focusOn(first);
    }
  }
  showPage();
  showCount();
});

function updated(page, index, entry) {
  const key = `${keyOf(page)}/${index}`;
  if (!items.has(key)) items.set(key, { index });
  const item = Object.assign(items.get(key), { page });
  return item.saving ? item : setEntry(item, entry);
}

function setEntry(item, entry) {
  item.entry = entry;
  item.box?.setAttribute("class", stateOf(entry) + (item.row?.matches(":focus-within") ? " current" : ""));
  if (item.row) {
    const input = item.row.querySelector("input");
    if (input.value === input.defaultValue && input.value !== textOf(entry)) input.value = textOf(entry);
    input.defaultValue = textOf(entry);
    item.row.className = stateOf(entry);
    const words = { checked: "✓ checked", sure: "sure", unsure: entry.text ? "unsure" : "unread" }[stateOf(entry)];
    const trust = entry.checked === null && entry.text ? `, ${percent(entry.confidence)}` : "";
    item.row.querySelector("b").textContent = words + trust;
    item.row.querySelector(".reasons").textContent = entry.checked === null ? (entry.reasons ?? []).join("; ") : "";
  }
  return item;
}

/** The row at `kept` has the focus. It is left in place, so that a page that arrives disturbs no typing. */
function fillTable(kept) {
  const table = $("#entries");
  const anchor = order[kept]?.row;
  for (const row of [...table.children]) if (row !== anchor) row.remove();
  anchor?.before(...order.slice(0, kept).map((item) => item.row ?? buildRow(item)));
  extendTable(Math.max(kept, 0));
  anchor?.scrollIntoView({ block: "nearest" });
}

function extendTable(past) {
  const rows = order.slice($("#entries").children.length, past + ROWS_AT_ONCE);
  $("#entries").append(...rows.map((item) => item.row ?? buildRow(item)));
}

/** The name in a cell's row and the heading over its column. A doubtful one ends in a question mark. */
function labelsOf(page, { row, column }) {
  const table = page.tables.find(({ first_row, rows }) => first_row <= row && row < first_row + rows);
  const labels = table?.unread.filter(({ text }) => text) ?? [];
  const own = [labels.find((cell) => cell.row === row), labels.findLast((cell) => cell.column === column && cell.row < row)];
  const texts = own.filter(Boolean).map(({ text, sure }) => (sure ? text : `${text}?`));
  return texts.length ? `: ${texts.join(", ")}` : "";
}

function buildRow(item) {
  const { page, index, entry } = item;
  const where = entry.row ? `row ${entry.row}, column ${entry.column}${labelsOf(page, entry)}` : "loose ink";
  const input = make("input", { ariaLabel: `${titleOf(page)}, ${where}`, autocomplete: "off", spellcheck: false });
  input.onfocus = () => {
    input.select();
    extendTable(order.indexOf(item));
    menu.value = page.id;
    showPage();
  };
  input.onblur = () => input.value !== input.defaultValue && save(item, input);
  input.onkeydown = (event) => onKey(event, item, input);
  const src = address("crop", { page: page.id, entry: index, added: page.added });
  item.row = make(
    "tr",
    { onclick: () => input.focus() },
    make("td", {}, make("img", { loading: "lazy", src, alt: "The handwriting" })),
    make("td", {}, input),
    make("td", {}, make("b"), make("small", { title: titleOf(page) }, where), make("small", { className: "reasons" })),
  );
  return setEntry(item, entry).row;
}

function onKey(event, item, input) {
  const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "Escape") {
    input.value = input.defaultValue;
    input.select();
  } else if (step && !event.isComposing) {
    event.preventDefault();
    if (event.key === "Enter") save(item, input);
    focusOn(order[order.indexOf(item) + step] ?? item);
  }
}

function focusOn(item) {
  extendTable(order.indexOf(item));
  item.row.querySelector("input").focus({ preventScroll: true });
  item.row.scrollIntoView({ block: "nearest" });
}

/** The user moves on at once. If the text is refused, they are brought back to it. */
function save(item, input) {
  const query = { page: item.page.id, entry: item.index, text: input.value };
  input.defaultValue = input.value;
  const saving = (item.saving = Promise.resolve(item.saving).then(async () => {
    try {
      setEntry(item, await ask("POST", "check", query, null, { keepalive: true }));
      showCount();
      refreshTeaching();
    } catch (error) {
      input.value = input.defaultValue = textOf(item.entry);
      const typing = $("#entries input:focus");
      if (typing?.value === typing?.defaultValue) focusOn(item);
      tell(error);
    } finally {
      if (item.saving === saving) item.saving = null;
    }
  }));
}

function showCount() {
  const left = order.filter(({ entry }) => stateOf(entry) === "unsure").length;
  const numbers = counted(order.filter(({ entry }) => textOf(entry)).length, "number");
  $("#read-count").textContent = pages.length ? `${numbers}, ${left || "none"} to check` : "No numbers yet";
}

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

function showPage() {
  const page = pages.find(({ id }) => id === menu.value);
  for (const element of [menu, $("#read-remove"), $("#read-csv"), $("#read-workbook")]) element.hidden = !page;
  $("#read-snap").hidden = !camera.isOn;
  $("#sheet .hint").hidden = Boolean(page) || camera.isOn;
  svg.toggleAttribute("hidden", !page || camera.isOn);
  if (!page) return;
  const own = page.entries.map((_, index) => items.get(`${keyOf(page)}/${index}`));
  if (svg.dataset.page !== keyOf(page)) {
    const [width, height] = page.size;
    svg.dataset.page = keyOf(page);
    svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    for (const item of own) {
      const [x, y, right, bottom] = item.entry.box;
      item.box = shape("rect", { x, y, width: right - x, height: bottom - y });
      item.box.onclick = () => focusOn(item);
    }
    svg.replaceChildren(shape("image", { href: address("page", { page: page.id }), width, height }), ...own.map(({ box }) => box));
  }
  for (const item of own) setEntry(item, item.entry);
}

function add(files) {
  $("#entries input:focus")?.blur(); // so that the first new page is shown
  return upload(files, "pages", () => ({}), $("#read-busy"), refresh);
}

$("#read-choose").onclick = () => choose(add);
$("#read-snap").onclick = () => {
  add([camera.snap()]);
  camera.stop();
};
$("#read-remove").onclick = () => ask("DELETE", "pages", { page: menu.value }).then(refresh);
menu.onchange = showPage;
onDrop($("[data-tab=read]"), add);
onPaste("read", add);
$("#entries-box").onscroll = ({ target }) => {
  if (target.scrollTop + 2 * target.clientHeight > target.scrollHeight) extendTable($("#entries").children.length);
};
addEventListener("beforeunload", () => $("#entries input:focus")?.blur()); // which saves what was being typed
