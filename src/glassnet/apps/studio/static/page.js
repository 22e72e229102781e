// What every tab needs: making elements, asking the server, and telling the user.

export const $ = (selector) => document.querySelector(selector);

/** An element with properties and children. Strings become text, never markup. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child || child === 0));
  return element;
}

export const percent = (share, places = 0) => `${(100 * share).toFixed(places)}%`;
export const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
export const address = (thing, query = {}) => `api/${thing}?${new URLSearchParams(query)}`;
export const isShown = (tab) => !$(`[data-tab=${tab}]`).hidden;

/** An error whose message is meant for the user. */
export class Refusal extends Error {}

export async function ask(method, thing, query, body, options = {}) {
  const response = await fetch(address(thing, query), { method, body, ...options }).catch(() => null);
  $("#gone").hidden = response !== null && response.status !== 403;
  if (!$("#gone").hidden) throw new Refusal("");
  if (response.ok) return response.json();
  const answer = await response.json().catch(() => ({ error: `The studio failed: ${response.statusText}.` }));
  throw new Refusal(answer.error);
}

export const project = await ask("GET", "project");

export function tell(error) {
  if (!(error instanceof Refusal)) throw error;
  const messages = $("#messages");
  if (!error.message || [...messages.children].some((each) => each.firstChild.data === error.message)) return;
  const close = make("button", { ariaLabel: "Close", onclick: () => message.remove() }, "✕");
  const message = make("p", {}, error.message, close);
  messages.replaceChildren(...[...messages.children, message].slice(-4));
}

addEventListener("unhandledrejection", (event) => {
  if (event.reason instanceof Refusal) {
    event.preventDefault();
    tell(event.reason);
  }
});

/** Calls `work` now, or once more after the call that is under way: never two at once, and never a backlog. */
export function latest(work) {
  let busy = null;
  let again = false;
  const loop = async () => {
    try {
      do {
        again = false;
        await work();
      } while (again);
    } finally {
      busy = null;
    }
  };
  return () => {
    again = true;
    return (busy ??= loop());
  };
}

/** Rebuilds only the children whose item has changed, so that focus and clicks survive a refresh. */
export function reconcile(parent, items, build, keyOf = JSON.stringify) {
  const keys = items.map((item) => keyOf(item));
  const kept = new Map([...parent.children].map((child) => [child.key, child]));
  for (const [key, child] of kept) if (!keys.includes(key)) child.remove();
  items.forEach((item, place) => {
    const child = kept.get(keys[place]) ?? Object.assign(build(item), { key: keys[place] });
    if (parent.children[place] !== child) parent.insertBefore(child, parent.children[place] ?? null);
  });
}

/** Fills a menu with [value, text] pairs, and keeps its choice if that is still there. */
export function fillMenu(menu, options, chosen = menu.value) {
  reconcile(menu, options, ([value, text]) => new Option(text, value));
  if (options.some(([value]) => value === chosen)) menu.value = chosen;
}
