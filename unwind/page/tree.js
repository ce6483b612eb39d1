// The call tree of the chosen samples. Boxes are made only when they are about to be seen, so the cost follows
// the screen and not the recording. Nothing recurses, as stacks can be very deep.

/**
 * @typedef {{start: number, end: number, depth: number}} Box Its paths are `start` to `end` of the tree's.
 * @typedef {{starts: number[], ends: number[], depths: number[], labels: Uint8Array, holds: Uint8Array}} Matches
 *   Boxes from left to right, and for each of the tree's paths whether it has any.
 */

/** @param {?Box} a @param {?Box} b @returns {boolean} Whether the first is the second, or under it. */
export const isWithin = (a, b) => Boolean(a && b && a.depth >= b.depth && a.start >= b.start && a.end <= b.end);

/** @param {?Box} a @param {?Box} b @returns {boolean} */
export const isSameBox = (a, b) => isWithin(a, b) && isWithin(b, a);

export class Tree {
  /**
   * @param {import("./order.js").Order} order
   * @param {Float64Array[]} values By side and path.
   * @param {number} blend How much of a width comes from the second side, from 0 to 1.
   */
  constructor(order, values, blend) {
    this.order = order;
    this.blend = blend;
    /** @type {number[]} */
    this.paths = [];
    /** @type {number[]} As in the order. */
    this.common = [];
    let common = 0;
    order.paths.forEach((path, i) => {
      common = Math.min(common, order.common[i]);
      if (!values[0][path] && !values[1][path]) return;
      this.paths.push(path);
      this.common.push(common);
      common = order.depthOf(path);
    });
    /** For each side, the sum of the paths before each one. */
    this.sums = values.map((side) => {
      const sums = new Float64Array(this.paths.length + 1);
      this.paths.forEach((path, i) => { sums[i + 1] = sums[i] + side[path]; });
      return sums;
    });
    /** @type {Box} */
    this.root = { start: 0, end: this.paths.length, depth: 0 };
    this.totals = this.valuesOf(this.root);
    /** What a share is of, by side. Amounts have one scale for both. */
    this.scales = this.totals.map((total) => (order.model.runs ? Math.max(...this.totals) : total) || 1);
  }

  /** @param {{start: number, end: number}} box @returns {number[]} By side. */
  valuesOf({ start, end }) {
    return this.sums.map((sums) => sums[end] - sums[start]);
  }

  /** @param {number[]} values @returns {number[]} From 0 to 1. */
  shares(values) {
    return values.map((value, side) => value / this.scales[side]);
  }

  /** @param {number} index Of a path. @returns {number} Where it starts, from 0 to 1. */
  edge(index) {
    const { sums, totals, blend } = this;
    if (this.order.model.runs) {
      return (sums[0][index] * (1 - blend) + sums[1][index] * blend) / (totals[0] * (1 - blend) + totals[1] * blend || 1);
    }
    return sums[0][index] / (totals[0] || 1) * (1 - blend) + sums[1][index] / (totals[1] || 1) * blend;
  }

  /** @param {{start: number, end: number}} box @returns {number} */
  width({ start, end }) {
    return this.edge(end) - this.edge(start);
  }

  /** @param {{start: number, depth: number}} box @returns {number} */
  labelOf({ start, depth }) {
    return this.order.labelAt(this.paths[start], depth);
  }

  /** @param {number} index Of a path. @param {number} depth At most the path's. @returns {Box} */
  boxAt(index, depth) {
    if (!depth) return this.root;
    let start = index, end = index + 1;
    while (this.common[start] >= depth) start--;
    while (end < this.paths.length && this.common[end] >= depth) end++;
    return { start, end, depth };
  }

  /** @param {Box} box @returns {Box} The root is its own. */
  parent({ start, depth }) {
    return this.boxAt(start, Math.max(0, depth - 1));
  }

  /** @param {Box} box @returns {Box[]} */
  children(box) {
    const children = [], depth = box.depth + 1;
    for (let start = box.start, end = start; start < box.end; start = end) {
      const label = this.labelOf({ start, depth });
      end = start + 1;
      for (let high = label >= 0 && this.common[end] < depth ? end : box.end; end < high;) {
        const middle = (end + high) >> 1;
        if (this.order.labelAt(this.paths[middle], depth) === label) end = middle + 1;
        else high = middle;
      }
      if (label >= 0) children.push({ start, end, depth });
    }
    return children;
  }

  /** @param {Box} box @returns {number} The depth of the deepest box under it. */
  height({ start, end, depth }) {
    for (let at = start; at < end; at++) depth = Math.max(depth, this.order.depthOf(this.paths[at]));
    return depth;
  }

  /** @param {Box} box @returns {number[]} The values of the stacks that end with it, which come first. */
  self(box) {
    let end = box.start;
    while (end < box.end && this.order.depthOf(this.paths[end]) === box.depth) end++;
    return this.valuesOf({ start: box.start, end });
  }

  /** @param {number} path Which this tree may lack. @param {number} depth @returns {Box} The nearest to it. */
  find(path, depth) {
    let best = 0, reached = 0;
    for (let at = 0, shared = 0; at < this.paths.length && reached < depth; at++) {
      // A path that parts from its neighbour later than that did from ours shares just as much with ours.
      if (this.common[at] <= shared) shared = this.order.shared(path, this.paths[at]);
      if (shared > reached) [best, reached] = [at, shared];
    }
    return this.boxAt(best, Math.min(depth, reached));
  }

  /** @param {Uint8Array} labels Which are wanted. @returns {Matches} */
  match(labels) {
    const { paths, common } = this, { bounds, labels: frames } = this.order;
    const starts = [], ends = [], depths = [], open = [], holds = new Uint8Array(paths.length);
    for (let at = 0, openCount = 0; at < paths.length; at++) {
      const first = bounds[paths[at]], end = bounds[paths[at] + 1];
      while (openCount && depths[open[openCount - 1]] > common[at]) ends[open[--openCount]] = at;
      for (let frame = first + common[at]; frame < end; frame++) {
        if (!labels[frames[frame]]) continue;
        open[openCount++] = starts.push(at) - 1;
        ends.push(paths.length);
        depths.push(frame - first + 1);
      }
      holds[at] = Number(openCount > 0);
    }
    return { starts, ends, depths, labels, holds };
  }

  /** @param {Matches} matches @param {Box} box @returns {number[]} A stack counts once, however many it has. */
  matchedIn({ holds }, box) {
    return this.sums.map((sums) => {
      let sum = 0;
      for (let at = box.start; at < box.end; at++) if (holds[at]) sum += sums[at + 1] - sums[at];
      return sum;
    });
  }
}
