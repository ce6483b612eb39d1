// The call tree. A box's children are worked out only when they are about to be seen, so the cost
// follows the screen and not the recording. Nothing recurses, as stacks can be very deep.

/**
 * @typedef {object} Box
 * @property {number} label
 * @property {?Box} parent
 * @property {number} depth 0 for the root.
 * @property {number} start Its entries are `start` to `end` of the tree's order.
 * @property {number} end
 * @property {number} height The depth of the deepest box under it.
 * @property {number[]} values For each side of a difference; otherwise only the first counts.
 * @property {?Box[]} children
 */

class Tree {
  /**
   * @param {Model} model
   * @param {Float64Array} values By entry.
   * @param {boolean} calleesFirst
   * @param {number} blend How much of a width comes from the second side, from 0 to 1.
   */
  constructor(model, values, calleesFirst, blend) {
    this.model = model;
    this.values = values;
    this.calleesFirst = calleesFirst;
    this.blend = blend;
    this.threadRows = Number(model.groupsByThread);
    /** @type {number[]} */
    this.order = [];
    values.forEach((value, entry) => value && this.order.push(entry));
    this.root = this.#makeBox(model.rootLabel, null, 0, this.order.length);
  }

  /** @param {number} label @param {?Box} parent @param {number} start @param {number} end @returns {Box} */
  #makeBox(label, parent, start, end) {
    const values = [0, 0];
    let height = 0;
    for (let at = start; at < end; at++) {
      const entry = this.model.entries[this.order[at]];
      values[entry.side] += this.values[this.order[at]];
      height = Math.max(height, entry.end - entry.start + this.threadRows);
    }
    return { label, parent, depth: parent ? parent.depth + 1 : 0, start, end, height, values, children: null };
  }

  /** @param {number} index Of an entry. @param {number} depth From 1. @returns {number} -1 past its end. */
  #locationAt(index, depth) {
    const { start, end, thread } = this.model.entries[index];
    const rows = end - start + this.threadRows;
    if (depth > rows) return -1;
    const frame = (this.calleesFirst ? rows - depth : depth - 1) - this.threadRows;
    return frame < 0 ? this.model.threads.items[thread].location : this.model.frames[start + frame];
  }

  /** @param {Box} box @returns {Map<number, number[]>} Its entries by the next label, or -1 for none. */
  #group(box) {
    const groups = new Map();
    let previous, group;
    for (let at = box.start; at < box.end; at++) {
      const entry = this.order[at];
      const location = this.#locationAt(entry, box.depth + 1);
      const label = location < 0 ? -1 : this.model.labelOf[location];
      if (label !== previous) group = groups.get(previous = label);
      if (group) group.push(entry);
      else groups.set(label, group = [entry]);
    }
    return groups;
  }

  /** @param {Box} box @returns {Box[]} By name, with unfinished stacks last. */
  children(box) {
    if (box.children) return box.children;
    const labels = this.model.labels.items;
    const children = [];
    let at = box.start;
    for (const [label, entries] of this.#group(box)) {
      for (const entry of entries) this.order[at++] = entry;
      if (label >= 0) children.push(this.#makeBox(label, box, at - entries.length, at));
    }
    box.children = children.filter((child) => this.width(child) > 0).sort((left, right) => {
      const a = labels[left.label], b = labels[right.label];
      return Number(a.kind === "stop") - Number(b.kind === "stop") || Number(a.name > b.name) - Number(a.name < b.name);
    });
    return box.children;
  }

  /** @param {number[]} values @param {number} side @returns {number} From 0 to 1. */
  share(values, side) {
    return values[side] / (this.root.values[side] || 1);
  }

  /** @param {{values: number[]}} box @returns {number} */
  width({ values }) {
    return this.share(values, 0) * (1 - this.blend) + this.share(values, 1) * this.blend;
  }

  /** @param {Box} box @param {(entry: number) => boolean} test @returns {number[]} By side. */
  sum(box, test) {
    const values = [0, 0];
    for (let at = box.start; at < box.end; at++) {
      const entry = this.order[at];
      if (test(entry)) values[this.model.entries[entry].side] += this.values[entry];
    }
    return values;
  }

  /** @param {Box} box @returns {number[]} The values of the stacks that end with it. */
  self(box) {
    return this.sum(box, (entry) => this.#locationAt(entry, box.depth + 1) < 0);
  }

  /** @param {Box} box @returns {[source: string, value: number][]} The busiest first. */
  sources(box) {
    const totals = new Map();
    for (let at = box.start; box.parent && at < box.end; at++) {
      const entry = this.order[at];
      const source = this.model.sourceOf[this.#locationAt(entry, box.depth)];
      if (source) totals.set(source, (totals.get(source) ?? 0) + this.values[entry]);
    }
    return [...totals].sort((a, b) => b[1] - a[1]);
  }

  /**
   * Follows the heaviest of some entries down to a box that matches, and strikes its entries off.
   * @param {boolean[]} labels @param {boolean[]} entries @returns {Box | undefined}
   */
  takeMatch(labels, entries) {
    let box = this.root;
    while (!labels[box.label]) {
      let next, most = 0;
      for (const child of this.children(box)) {
        const width = this.width({ values: this.sum(child, (entry) => entries[entry]) });
        if (width > most) [next, most] = [child, width];
      }
      if (!next) return undefined;
      box = next;
    }
    for (let at = box.start; at < box.end; at++) entries[this.order[at]] = false;
    return box;
  }

  /** @param {Box} other Of another tree. @returns {Box} The box that shares the most of its path. */
  find(other) {
    let box = this.root;
    for (const { label } of pathTo(other).slice(1)) {
      const child = this.children(box).find((candidate) => candidate.label === label);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/** @param {Box} box @returns {Box[]} From the root. */
function pathTo(box) {
  const path = [box];
  while (box.parent) path.push(box = box.parent);
  return path.reverse();
}
