// What the reader can do, whether with a mouse, a finger or the keyboard.
import { openTab } from "./dock.js";
import { NARROWEST_LABEL } from "./graph.js";
import { matchAfter, matchAt } from "./matches.js";
import { DEFAULT_STATE } from "./state.js";
import { isSameBox, isWithin } from "./tree.js";

/** @typedef {import("./tree.js").Box} Box */

export class Actions {
  /** @param {import("./view.js").View} view @param {import("./state.js").Store} store @param {import("./graph.js").Graph} graph */
  constructor(view, store, graph) {
    this.view = view;
    this.store = store;
    this.graph = graph;
  }

  /** @param {Box} box @returns The changes of state that select it. */
  selecting(box) {
    return { box: this.view.nameOfBox(box), function: "", module: "" };
  }

  /** @param {Box} box @returns The change that zooms to it. */
  zooming(box) {
    return { zoom: box.depth ? this.view.nameOfBox(box) : "" };
  }

  /** @param {Box} box @param {boolean} isTouch A finger can't hover, so its first tap only selects. Nothing scrolls. */
  click(box, isTouch) {
    const zooms = !isTouch || isSameBox(box, this.view.box);
    openTab("panel");
    this.store.step({ ...this.selecting(box), ...zooms && this.zooming(box) });
  }

  /** @param {Box} box */
  zoom(box) {
    this.store.step({ ...this.selecting(box), ...this.zooming(box) });
    this.revealZoom();
    this.graph.scroller.focus();
  }

  revealZoom() {
    this.graph.reveal(this.view.box || this.view.zoomed, isSameBox(this.view.box, this.view.zoomed) || !this.view.box ? 12 : 3);
  }

  /** @param {string} key An arrow. */
  moveCursor(key) {
    const { view, graph } = this, { tree, zoomed, box } = view;
    let next = zoomed;
    if (box && key === "ArrowUp") {
      next = tree.parent(box);
    } else if (box && key === "ArrowDown" && box.depth < zoomed.depth) {
      next = tree.boxAt(zoomed.start, box.depth + 1);
    } else if (box && key === "ArrowDown") {
      next = tree.children(box).reduce((a, b) => (a === box || tree.width(b) > tree.width(a) ? b : a), box);
    } else if (box) {
      next = graph.beside(box, key === "ArrowLeft" ? -1 : 1);
    }
    openTab("panel");
    this.store.amend(this.selecting(next));
    graph.scroller.focus();
    graph.reveal(next);
  }

  /** @param {number} direction -1 or 1. A box too narrow for its name is zoomed towards until it isn't. */
  stepToMatch(direction) {
    const { view, graph } = this, { tree } = view, matches = view.found || view.chosen;
    if (!matches || !matches.starts.length) return;
    const box = matchAfter(tree, matches, view.box, direction);
    /** @type {(zoom: Box) => boolean} */
    const shows = (zoom) => isWithin(box, zoom) && tree.width(box) * graph.canvas.clientWidth >= NARROWEST_LABEL * tree.width(zoom);
    let low = 0;
    for (let high = box.depth; low < high;) {
      const middle = (low + high) >> 1;
      if (shows(tree.boxAt(box.start, middle))) high = middle;
      else low = middle + 1;
    }
    this.store.amend({ ...this.selecting(box), ...!shows(view.zoomed) && this.zooming(tree.boxAt(box.start, low)) });
    graph.reveal(box);
  }

  /** @returns {?Box} Of the selected function, and within the zoom if any is. */
  widestBox() {
    const { tree, chosen, zoomed } = this.view;
    let best = null, most = -1;
    for (let i = 0; chosen && i < chosen.starts.length; i++) {
      const box = matchAt(chosen, i);
      const merit = tree.width(box) + Number(isWithin(box, zoomed) || isWithin(zoomed, box));
      if (merit > most) [best, most] = [box, merit];
    }
    return best;
  }

  /** @param {number} func @param {"step" | "amend"} how */
  selectFunction(func, how) {
    const { view, store } = this, { name, module } = view.model.funcs.items[func];
    store[how]({ box: "", function: name, module });
    const box = this.widestBox();
    if (box && !isWithin(box, view.zoomed) && !isWithin(view.zoomed, box)) store.amend({ zoom: "" });
    if (box) this.graph.reveal(box);
  }

  zoomToFunction() {
    const box = this.widestBox();
    if (box) this.zoom(box);
  }

  /** Clears one thing each time. */
  stepBack() {
    const { state } = this.store;
    const key = /** @type {const} */ (["search", "zoom", "range"]).find((name) => state[name]);
    this.store.step(key ? { [key]: "" } : { box: "", function: "", module: "" });
    if (key === "zoom") this.revealZoom();
  }

  reset() {
    this.store.step(DEFAULT_STATE);
    this.revealZoom();
  }
}
