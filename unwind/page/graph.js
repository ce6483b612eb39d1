// Draws the rows that are in view on a canvas that stays put while its parent scrolls.
import { beginDrawing, element, palette, watcher } from "./dom.js";
import { isSameBox } from "./tree.js";

/**
 * @typedef {import("./tree.js").Box} Box
 * @typedef {{box: Box, x: number, width: number}} Placed
 */

export const ROW = 20;
export const NARROWEST_LABEL = 24;
const NARROWEST_BOX = 1;
const MARK_WIDTH = 2;
const FONT = "12px system-ui, sans-serif";
/** So that noise stays pale when nothing much changed. */
const LEAST_DEEPEST_CHANGE = 0.02;

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} room @returns {string} */
function shorten(context, text, room) {
  let length = Math.min(text.length, Math.floor(room / 3));
  let shown = length < text.length ? `${text.slice(0, length)}…` : text;
  for (let width; length > 0 && (width = context.measureText(shown).width) > room;) {
    length = Math.min(length - 1, Math.floor(length * room / width));
    shown = `${text.slice(0, length)}…`;
  }
  return length > 0 ? shown : "";
}

export class Graph {
  /** @param {import("./view.js").View} view */
  constructor(view) {
    this.view = view;
    this.scroller = element("graph");
    this.content = /** @type {HTMLElement} */ (this.scroller.firstElementChild);
    this.canvas = /** @type {HTMLCanvasElement} */ (this.content.firstElementChild);
    this.context = beginDrawing(this.canvas, 0, 0);
    this.color = palette();
    /** @type {Placed[]} */
    this.placed = [];
    this.deepestChange = 0;
    this.tallyChanged = watcher();
    /** As of the last drawing: the first and the last row, the scroll position, and pixels for a width of 1. */
    this.window = { top: 0, bottom: 0, y: 0, scale: 0 };
  }

  /** @param {number} index Of a path. @returns {number} */
  xOf(index) {
    const { tree, zoomed } = this.view;
    return (tree.edge(index) - tree.edge(zoomed.start)) * this.window.scale;
  }

  /** @param {number} width @returns {Map<number, number[]>} For each pixel with slivers, their first and last row. */
  layOut(width) {
    const { tree, zoomed } = this.view, { top, bottom, scale } = this.window, slivers = new Map();
    this.placed = [];
    for (let depth = top; scale && depth < Math.min(zoomed.depth, bottom + 1); depth++) {
      this.placed.push({ box: tree.boxAt(zoomed.start, depth), x: 0, width });
    }
    for (let pending = scale ? [zoomed] : [], box; (box = pending.pop());) {
      const size = tree.width(box) * scale, x = this.xOf(box.start);
      if (size >= NARROWEST_BOX) {
        if (box.depth >= top && box.depth <= bottom) this.placed.push({ box, x, width: size });
        if (box.depth < bottom) for (const child of tree.children(box)) pending.push(child);
      } else if (size) {
        const pixel = Math.floor(x), rows = slivers.get(pixel) || [box.depth, 0];
        slivers.set(pixel, [Math.min(rows[0], box.depth), Math.max(rows[1], tree.height(box))]);
      }
    }
    return slivers;
  }

  /** @param {boolean} mayScroll Otherwise the content stays tall enough for what is under the mouse to stay there. */
  resize(mayScroll) {
    const { scroller } = this, { tree, zoomed } = this.view;
    const least = scroller.clientHeight + (mayScroll ? 0 : scroller.scrollTop);
    this.canvas.style.height = `${scroller.clientHeight}px`;
    this.content.style.height = `${Math.max((tree.height(zoomed) + 1) * ROW, least)}px`;
  }

  draw() {
    const { tree, zoomed, found, chosen, box, model, tally } = this.view;
    this.resize(false);
    const { clientWidth, clientHeight, scrollTop } = this.scroller;
    this.window = { top: Math.floor(scrollTop / ROW), bottom: Math.floor((scrollTop + clientHeight) / ROW),
      y: scrollTop, scale: tree.width(zoomed) && clientWidth / tree.width(zoomed) };
    if (model.isDiff && this.tallyChanged(tally)) this.findDeepestChange();
    this.color = palette();
    beginDrawing(this.canvas, Math.round(clientWidth * devicePixelRatio), Math.round(clientHeight * devicePixelRatio));
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.textBaseline = "middle";
    for (const [x, [first, last]] of this.layOut(clientWidth)) this.fill("sliver", 1, x, first, 1, (last + 1 - first) * ROW);
    for (const placed of this.placed) this.drawBox(placed);
    if (found) this.drawMarks(found, "match");
    if (chosen) this.drawMarks(chosen, "accent");
    for (const placed of this.placed) {
      if (isSameBox(placed.box, box)) this.outline(placed, "text");
      else if (chosen && chosen.labels[tree.labelOf(placed.box)]) this.outline(placed, "accent");
    }
  }

  /** @returns {boolean} Whether it has been scrolled or resized since it was drawn. */
  isStale() {
    const { scrollTop, clientWidth, clientHeight } = this.scroller;
    return scrollTop !== this.window.y || this.canvas.width !== Math.round(clientWidth * devicePixelRatio) ||
      this.canvas.height !== Math.round(clientHeight * devicePixelRatio);
  }

  findDeepestChange() {
    const { tree, tally } = this.view;
    this.deepestChange = tally.total[0].reduce((most, value, func) => {
      const [before, after] = tree.shares([value, tally.total[1][func]]);
      return Math.max(most, Math.abs(after - before));
    }, LEAST_DEEPEST_CHANGE);
  }

  /** @param {string} color @param {number} alpha @param {number} x @param {number} depth @param {number} width */
  fill(color, alpha, x, depth, width, height = ROW - 1) {
    this.context.globalAlpha = alpha;
    this.context.fillStyle = this.color(color);
    this.context.fillRect(x, depth * ROW - this.window.y, width, height);
  }

  /** @param {Placed} placed */
  drawBox({ box, x, width }) {
    const { context } = this, { model, tree, zoomed, found } = this.view;
    const { name, kind } = this.view.labelOf(box), matched = found && found.labels[tree.labelOf(box)];
    const opacity = box.depth < zoomed.depth || (found && !matched) ? 0.5 : 1;
    const inner = width > 3 ? width - 1 : width, y = box.depth * ROW - this.window.y;
    this.fill(matched ? "match" : model.isDiff || kind === "all" ? "thread" : kind, opacity, x, box.depth, inner);
    if (model.isDiff && !matched) {
      const [before, after] = tree.shares(tree.valuesOf(box));
      const strength = Math.min(1, Math.sqrt(Math.abs(after - before) / this.deepestChange));
      this.fill(after > before ? "grew" : "shrank", opacity * strength, x, box.depth, inner);
    }
    if (kind === "jit") this.fill("text", opacity * 0.6, x, box.depth + (ROW - 3) / ROW, inner, 2);
    if (kind === "stop") this.hatch(x, y, inner);
    if (width < NARROWEST_LABEL) return;
    context.globalAlpha = opacity < 1 ? 0.75 : 1;
    context.fillStyle = this.color("text");
    context.font = kind === "inlined" ? `italic ${FONT}` : FONT;
    context.fillText(shorten(context, name, width - 8), x + 4, y + ROW / 2);
  }

  /** @param {import("./tree.js").Matches} matches Each gets a mark, however narrow it is. @param {string} color */
  drawMarks({ starts, depths }, color) {
    const { zoomed } = this.view, { top, bottom } = this.window, lastX = new Float64Array(bottom + 1 - top).fill(-9);
    const widest = this.scroller.clientWidth - MARK_WIDTH;
    for (let i = 0; i < starts.length; i++) {
      const start = starts[i], depth = depths[i];
      if (start < zoomed.start || start >= zoomed.end || depth < Math.max(top, zoomed.depth) || depth > bottom) continue;
      const x = Math.min(Math.floor(this.xOf(start)), widest);
      if (x >= lastX[depth - top] + MARK_WIDTH) this.fill(color, 1, lastX[depth - top] = x, depth, MARK_WIDTH);
    }
  }

  /** @param {Placed} placed @param {string} color */
  outline({ box, x, width }, color) {
    Object.assign(this.context, { globalAlpha: 1, lineWidth: 2, strokeStyle: this.color(color) });
    this.context.strokeRect(x + 1, box.depth * ROW - this.window.y + 1, Math.max(width - 3, 0.1), ROW - 3);
  }

  /** @param {number} x @param {number} y @param {number} width */
  hatch(x, y, width) {
    const { context } = this;
    Object.assign(context, { globalAlpha: 0.6, lineWidth: 1, strokeStyle: this.color("page") });
    context.beginPath();
    for (let left = x; left + ROW / 2 <= x + width; left += 6) {
      context.moveTo(left, y + ROW - 1);
      context.lineTo(left + ROW / 2, y);
    }
    context.stroke();
  }

  /** @param {MouseEvent} event @returns {?Box} Even a sliver. */
  boxUnder({ clientX, clientY }) {
    const { tree, zoomed } = this.view, { left, top } = this.content.getBoundingClientRect();
    const depth = Math.floor((clientY - top) / ROW);
    let low = zoomed.start;
    for (let high = zoomed.end - 1; low < high;) {
      const middle = (low + high + 1) >> 1;
      if (this.xOf(middle) <= clientX - left) low = middle;
      else high = middle - 1;
    }
    return this.window.scale && depth >= 0 && depth <= tree.order.depthOf(tree.paths[low]) ? tree.boxAt(low, depth) : null;
  }

  /** @param {Box} box @param {number} direction -1 or 1. @returns {Box} The next one in view in its row. */
  beside(box, direction) {
    const row = this.placed.map((placed) => placed.box)
      .filter(({ depth, start }) => depth === box.depth && (start - box.start) * direction > 0);
    return row.sort((a, b) => (a.start - b.start) * direction)[0] || box;
  }

  /** @param {Box} box Is scrolled into view, with some rows around it. @param {number} rowsBelow */
  reveal({ depth }, rowsBelow = 3) {
    const { scroller } = this;
    this.resize(true);
    const least = (depth + 1 + rowsBelow) * ROW - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), (depth - 1) * ROW);
    this.draw();
  }
}
