// The lines above the graph: how much is in view, the way to the zoom, and the matches.
import { element, link, watcher } from "./dom.js";
import { rankOfMatch } from "./matches.js";
import { amount, figure, percent } from "./words.js";

const TRAIL_LENGTH = 12;

export class Headline {
  /** @param {import("./view.js").View} view @param {import("./actions.js").Actions} actions */
  constructor(view, actions) {
    this.view = view;
    this.actions = actions;
    this.zoomChanged = watcher();
    element("previous").addEventListener("click", () => actions.stepToMatch(-1));
    element("next").addEventListener("click", () => actions.stepToMatch(1));
  }

  show() {
    const { view } = this, { tree, zoomed } = view, values = tree.valuesOf(zoomed);
    element("empty").hidden = tree.width(zoomed) > 0;
    element("total").textContent = !zoomed.depth && !view.model.runs ? view.describeAmounts(values)
      : view.model.isDiff ? `${view.describeAmounts(values)}: ${view.describe(values)}`
        : `${figure(values[0], view.unit)} of ${amount(tree.totals[0], view.unit)} (${percent(tree.shares(values)[0])})`;
    element("matched").textContent = this.describeMatches();
    this.showCount();
    if (this.zoomChanged(tree, zoomed.start, zoomed.depth)) this.showTrail();
  }

  /** @returns {string} */
  describeMatches() {
    const { view } = this, { tree, zoomed, found, search } = view;
    if (!found) return search.timer ? "Searching…" : search.problem;
    const near = zoomed.depth && !view.model.isDiff
      ? `, ${percent(tree.matchedIn(found, zoomed)[0] / tree.valuesOf(zoomed)[0])} of the zoom` : "";
    return `Matched: ${view.describe(tree.matchedIn(found, tree.root))}${near}`;
  }

  showCount() {
    const { tree, box, found, chosen } = this.view, matches = found || chosen;
    const rank = matches ? rankOfMatch(tree, matches, box) : 0;
    const count = matches ? matches.starts.length : 0;
    element("stepper").hidden = !matches;
    element("count").textContent = rank ? `${figure(rank, "")} of ${figure(count, "")}`
      : `${figure(count, "")} ${count === 1 ? "box" : "boxes"}`;
  }

  /** Names keep their room, and the trail scrolls. The middle of a long one is left out. */
  showTrail() {
    const { view, actions } = this, { start, depth } = view.zoomed, trail = element("trail");
    const first = Math.max(1, depth - TRAIL_LENGTH + 1);
    const depths = depth ? [0, ...Array.from({ length: depth + 1 - first }, (_, i) => first + i)] : [];
    /** @type {(text: string, row: number) => HTMLElement} */
    const crumb = (text, row) => link(text, () => actions.zoom(view.tree.boxAt(start, row)));
    const crumbs = depths.map((row) => crumb(view.labelOf({ start, depth: row }).name, row));
    if (first > 1) crumbs.splice(1, 0, crumb(`${figure(first - 1, "")} more`, first - 1));
    trail.replaceChildren(...crumbs);
    trail.scrollLeft = trail.scrollWidth;
  }
}
