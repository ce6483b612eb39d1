// Draws the rows that are in view on a canvas that stays put while its parent scrolls.

const ROW = 20;
const NARROWEST_BOX = 0.5;
const NARROWEST_LABEL = 24;
const FONT = "12px system-ui, sans-serif";

/** @typedef {{box: Box, x: number, width: number}} Placed */

/** @param {string} name @returns {string} A colour of page.css. */
function color(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {HTMLCanvasElement} canvas @returns {CanvasRenderingContext2D} Cleared, and in CSS pixels. */
function beginDrawing(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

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

class Graph {
  /** @type {Placed[]} */
  placed = [];
  /** @type {?Box} Where the keyboard is. */
  cursor = null;
  /** @type {?boolean[]} By label. */
  matches = null;
  /** @type {Record<string, string>} */
  #colors = {};

  /** @param {HTMLElement} scroller @param {Tree} tree */
  constructor(scroller, tree) {
    this.scroller = scroller;
    this.content = /** @type {HTMLElement} */ (scroller.firstElementChild);
    this.canvas = /** @type {HTMLCanvasElement} */ (this.content.firstElementChild);
    this.tree = tree;
    this.zoomed = tree.root;
  }

  /** @returns {Placed[]} The boxes in view. */
  #layOut() {
    const { tree, zoomed } = this;
    const { scrollTop, clientWidth, clientHeight } = this.scroller;
    const top = Math.floor(scrollTop / ROW), bottom = (scrollTop + clientHeight) / ROW;
    if (!tree.width(zoomed)) return [];
    const scale = clientWidth / tree.width(zoomed);
    const placed = pathTo(zoomed).slice(top, -1).map((box) => ({ box, x: 0, width: clientWidth }));
    const pending = [{ box: zoomed, x: 0, width: clientWidth }];
    let sliverWidths = 0;
    for (let next; (next = pending.pop());) {
      if (next.box.depth >= top || next.width < NARROWEST_BOX) placed.push(next);
      if (next.box.depth + 1 > bottom || next.box.height < top || next.width < NARROWEST_BOX) continue;
      let x = next.x;
      for (const box of tree.children(next.box)) {
        const width = tree.width(box) * scale;
        // One sliver is drawn for each pixel's worth, so that together they keep their width.
        if (width < NARROWEST_BOX) sliverWidths += width;
        if (width >= NARROWEST_BOX || sliverWidths >= 1) pending.push({ box, x, width });
        sliverWidths %= 1;
        x += width;
      }
    }
    return placed.filter(({ box }) => box.depth <= bottom);
  }

  draw() {
    const { scroller } = this;
    this.canvas.style.height = `${scroller.clientHeight}px`;
    this.content.style.height = `${Math.max((this.zoomed.height + 1) * ROW, scroller.clientHeight)}px`;
    this.placed = this.#layOut();
    this.#colors = {};
    const context = beginDrawing(this.canvas);
    context.textBaseline = "middle";
    const top = scroller.scrollTop;
    for (const placed of this.placed) this.#drawBox(context, placed, placed.box.depth * ROW - top);
    const cursor = this.placed.find(({ box }) => box === this.cursor);
    if (!cursor) return;
    context.globalAlpha = 1;
    context.lineWidth = 2;
    context.strokeStyle = this.#color("text");
    context.strokeRect(cursor.x + 1, cursor.box.depth * ROW - top + 1, Math.max(cursor.width - 3, 1), ROW - 3);
  }

  /** @param {string} name @returns {string} */
  #color(name) {
    return this.#colors[name] ??= color(name);
  }

  /** @param {CanvasRenderingContext2D} context @param {Placed} placed @param {number} y */
  #drawBox(context, { box, x, width }, y) {
    const { model } = this.tree;
    const { name, kind } = model.labels.items[box.label];
    const matched = this.matches?.[box.label];
    const opacity = box.depth < this.zoomed.depth || (this.matches && !matched) ? 0.5 : 1;
    const inner = width > 3 ? width - 1 : Math.max(width, 1);
    /** @type {(fill: string, alpha: number, height?: number) => void} */
    const paint = (fill, alpha, height = ROW - 1) => {
      context.globalAlpha = opacity * alpha;
      context.fillStyle = this.#color(fill);
      context.fillRect(x, y + ROW - 1 - height, inner, height);
    };
    paint(matched ? "match" : model.isDiff || kind === "all" ? "thread" : kind, 1);
    if (width < NARROWEST_BOX) {
      // What lies under a sliver is not worked out, and only its depth is shown.
      context.fillStyle = this.#color("thread");
      context.fillRect(x, y + ROW, inner, (box.height - box.depth) * ROW);
    }
    if (model.isDiff && !matched) {
      const before = this.tree.share(box.values, 0), after = this.tree.share(box.values, 1);
      paint(after > before ? "grew" : "shrank", Math.abs(after - before) / Math.max(before, after));
    }
    if (kind === "jit") paint("text", 0.6, 2);
    if (kind === "stop") this.#hatch(context, x, y, inner);
    if (width < NARROWEST_LABEL) return;
    context.globalAlpha = opacity < 1 ? 0.75 : 1;
    context.fillStyle = this.#color("text");
    context.font = kind === "inlined" ? `italic ${FONT}` : FONT;
    context.fillText(shorten(context, name, width - 8), x + 4, y + ROW / 2);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} x @param {number} y @param {number} width */
  #hatch(context, x, y, width) {
    context.globalAlpha = 0.6;
    context.strokeStyle = this.#color("page");
    context.beginPath();
    for (let left = x; left + ROW / 2 <= x + width; left += 6) {
      context.moveTo(left, y + ROW - 1);
      context.lineTo(left + ROW / 2, y);
    }
    context.stroke();
  }

  /** @param {MouseEvent} event @returns {Box | undefined} */
  boxAt({ clientX, clientY }) {
    const { left, top } = this.content.getBoundingClientRect();
    const depth = Math.floor((clientY - top) / ROW), at = clientX - left;
    return this.placed.find(({ box, x, width }) => box.depth === depth && at >= x && at < x + Math.max(width, 1))?.box;
  }

  /** @param {Box} box @returns {[x: number, y: number]} Its lower left corner, in the window. */
  cornerOf(box) {
    const { left, top } = this.content.getBoundingClientRect();
    return [left + (this.placed.find((placed) => placed.box === box)?.x ?? 0), top + (box.depth + 1) * ROW];
  }

  /** @param {Box} box @param {string} key An arrow. @returns {Box} */
  neighbor(box, key) {
    const { tree } = this;
    if (key === "ArrowUp") return box.parent ?? box;
    if (key === "ArrowDown") {
      if (box.depth < this.zoomed.depth) return pathTo(this.zoomed)[box.depth + 1];
      const children = tree.children(box);
      return children.reduce((a, b) => (tree.width(b) > tree.width(a) ? b : a), children[0] ?? box);
    }
    const row = this.placed.filter((placed) => placed.box.depth === box.depth).sort((a, b) => a.x - b.x);
    return row[row.findIndex((placed) => placed.box === box) + (key === "ArrowLeft" ? -1 : 1)]?.box ?? box;
  }

  /** @param {Box} box Is scrolled into view, with some rows around it. */
  reveal({ depth }) {
    const { scroller } = this;
    const lowest = (depth + 4) * ROW - scroller.clientHeight;
    scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), (depth - 1) * ROW);
  }
}
