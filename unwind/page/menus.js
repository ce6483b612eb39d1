// The controls at the top. They show the state, and never hold any of their own.
import { element, watcher } from "./dom.js";
import { namesakesOf } from "./view.js";

/** @param {string} id @returns {HTMLSelectElement} */
const menu = (id) => /** @type {HTMLSelectElement} */ (element(id));

export class Menus {
  /** @param {import("./view.js").View} view @param {import("./state.js").Store} store */
  constructor(view, store) {
    const { model } = view;
    this.view = view;
    this.store = store;
    this.field = /** @type {HTMLInputElement} */ (element("search"));
    this.threadsChanged = watcher();
    for (const { name } of model.events.items) menu("event").add(new Option(name, name));
    element("event").hidden = element("thread").hidden = !model.entries.length;
    element("widths").hidden = element("changes").hidden = !model.isDiff;
    if (model.runs) element("same").textContent = "Same amount";
    element("kinds").hidden = model.isDiff;
    element("view").addEventListener("change", () => store.step(view.turning(menu("view").value)));
    element("event").addEventListener("change", () => this.chooseEvent(menu("event").value));
    element("thread").addEventListener("change", () => store.step({ thread: menu("thread").value }));
    element("widths").addEventListener("change", () => store.step({ widths: menu("widths").value }));
    element("regex").addEventListener("click", () => store.step({ regex: store.state.regex ? "" : "1" }));
    this.field.addEventListener("input", () =>
      store[store.state.search && this.field.value ? "amend" : "step"]({ search: this.field.value }));
  }

  /** @param {string} name The chosen threads stay if they have any of its samples. */
  chooseEvent(name) {
    const { view, store } = this, event = view.eventNamed(name);
    const stays = view.model.threads.items.some(({ events }, i) => view.threads[i] && events.has(event));
    store.step({ event: name, thread: stays ? store.state.thread : "" });
  }

  fillThreads() {
    const { model, event } = this.view, choice = this.store.state.thread, list = menu("thread");
    const threads = model.threads.items.filter(({ events, title }) => events.has(event) || title === choice)
      .sort((a, b) => a.comm.localeCompare(b.comm) || a.tid - b.tid);
    const counts = new Map();
    for (const { comm } of threads) counts.set(comm, (counts.get(comm) || 0) + 1);
    list.replaceChildren(new Option("All threads", ""));
    threads.forEach((thread, i) => {
      const { comm, title } = thread, isFirst = !i || threads[i - 1].comm !== comm;
      if (isFirst && (namesakesOf(thread) === choice || (counts.get(comm) > 1 && counts.size > 1))) {
        list.add(new Option(`${comm} (${counts.get(comm)} threads)`, namesakesOf(thread)));
      }
      list.add(new Option(title, title));
    });
  }

  show() {
    const { state } = this.store;
    if (this.threadsChanged(this.view.event, state.thread)) this.fillThreads();
    for (const id of /** @type {const} */ (["view", "thread", "widths"])) {
      menu(id).value = state[id];
      menu(id).selectedIndex = Math.max(0, menu(id).selectedIndex);
    }
    menu("event").selectedIndex = this.view.event;
    if (this.field.value !== state.search) this.field.value = state.search;
    this.field.placeholder = state.regex ? "Search by regular expression" : "Search";
    element("regex").setAttribute("aria-pressed", String(Boolean(state.regex)));
  }
}
