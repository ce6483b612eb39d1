// Puts the parts together. Whatever changes the state, every part is then asked to show it.
import { About } from "./about.js";
import { Actions } from "./actions.js";
import { setUpDock } from "./dock.js";
import { element } from "./dom.js";
import { Graph } from "./graph.js";
import { Headline } from "./headline.js";
import { listenToKeys } from "./keys.js";
import { Menus } from "./menus.js";
import { Model } from "./model.js";
import { Panel } from "./panel.js";
import { Search } from "./search.js";
import { Store } from "./state.js";
import { Table } from "./table.js";
import { Timeline } from "./timeline.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { View } from "./view.js";

/** @param {Actions} actions */
function listenToPointer(actions) {
  const { graph, view } = actions, { canvas } = graph;
  let isTouch = false;
  canvas.addEventListener("pointerdown", (event) => { isTouch = event.pointerType === "touch"; });
  canvas.addEventListener("pointerleave", hideTooltip);
  canvas.addEventListener("pointermove", (event) => {
    const box = event.pointerType === "touch" ? null : graph.boxUnder(event);
    canvas.style.cursor = box ? "pointer" : "";
    if (box) showTooltip(view, box, event);
    else hideTooltip();
  });
  canvas.addEventListener("click", (event) => {
    const box = graph.boxUnder(event);
    if (box && (isTouch || event.detail < 2)) actions.click(box, isTouch);
  });
}

function main() {
  const model = new Model(JSON.parse(element("data").textContent || ""));
  const view = new View(model, new Search(model, () => show(false)));
  const store = new Store(show), graph = new Graph(view), actions = new Actions(view, store, graph);
  const parts = [new Menus(view, store), new About(view), new Timeline(view, store), new Headline(view, actions),
    new Panel(view, actions), new Table(view, actions)];
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");

  /** @param {boolean} jumped */
  function show(jumped) {
    const before = view.tree.order;
    view.follow(store.state);
    document.body.setAttribute("aria-busy", String(Boolean(view.search.timer)));
    hideTooltip();
    for (const part of parts) part.show();
    if (jumped || before !== view.tree.order) actions.revealZoom();
    else graph.draw();
  }

  function redraw() {
    hideTooltip();
    if (graph.isStale()) graph.draw();
  }

  /** @param {boolean} [dark] By default, the other one. */
  function setTheme(dark) {
    document.documentElement.classList.toggle("dark", dark);
    show(false);
  }

  document.documentElement.classList.toggle("dark", prefersDark.matches);
  prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
  element("theme").addEventListener("click", () => setTheme());
  element("reset").addEventListener("click", () => actions.reset());
  graph.scroller.addEventListener("scroll", redraw);
  new ResizeObserver(redraw).observe(graph.scroller);
  listenToPointer(actions);
  listenToKeys(actions, () => setTheme());
  setUpDock(() => show(false));
  show(true);
  graph.scroller.focus();
}

main();
