// The keys that work anywhere on the page. page.html lists them for the reader.
import { element } from "./dom.js";

/** @param {import("./actions.js").Actions} actions @param {() => void} switchTheme */
export function listenToKeys(actions, switchTheme) {
  const { view, store, graph } = actions;
  const field = /** @type {HTMLInputElement} */ (element("search"));
  const help = /** @type {HTMLDialogElement} */ (element("help"));
  const selectedName = () => (view.func < 0 ? view.labelOf(view.box || view.zoomed) : view.model.funcs.items[view.func]).name;
  const keys = new Map(Object.entries({
    Enter: () => (view.box ? actions.zoom(view.box) : actions.zoomToFunction()),
    Backspace: () => actions.zoom(view.tree.parent(view.zoomed)),
    Escape: () => actions.stepBack(),
    "/": () => { field.focus(); field.select(); },
    "?": () => help.showModal(),
    0: () => actions.reset(),
    c: () => navigator.clipboard && navigator.clipboard.writeText(selectedName()),
    f: () => { element("tab-table").click(); element("table").focus(); },
    g: () => graph.scroller.focus(),
    n: () => actions.stepToMatch(1),
    N: () => actions.stepToMatch(-1),
    r: () => element("regex").click(),
    t: switchTheme,
    v: () => store.step(view.turning(store.state.view === "callees" ? "" : "callees")),
  }));
  for (const key of ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"]) keys.set(key, () => actions.moveCursor(key));
  element("show-help").addEventListener("click", () => help.showModal());
  document.addEventListener("keydown", (event) => {
    const { key } = event, target = /** @type {HTMLElement} */ (event.target), action = keys.get(key);
    if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
    if (target === field && key === "Enter") actions.stepToMatch(event.shiftKey ? -1 : 1);
    if (target === field && key === "Escape") graph.scroller.focus();
    const ownsKey = target.matches("input, select") || (key === "Enter" && target.matches("button, summary")) ||
      (key.startsWith("Arrow") && target.closest("#panel, #table"));
    if (!action || (ownsKey && key !== "Escape")) return;
    event.preventDefault();
    action();
  });
}
