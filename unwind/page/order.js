// All paths from left to right, with callers or with callees first. Any box is then a run of them.

export class Order {
  /** @param {import("./model.js").Model} model @param {boolean} calleesFirst */
  constructor(model, calleesFirst) {
    this.model = model;
    this.calleesFirst = calleesFirst;
    this.bounds = Int32Array.from(model.bounds);
    /** As the model's frames, but labels, and in this direction. */
    this.labels = new Int32Array(model.frames.length);
    for (let at = 0; at < model.frames.length; at++) this.labels[at] = model.labelOf[model.frames[at]];
    for (let path = 0; calleesFirst && path < model.pathCount; path++) {
      this.labels.subarray(this.bounds[path], this.bounds[path + 1]).reverse();
    }
    const rank = rankLabels(model.labels.items);
    this.paths = Array.from({ length: model.pathCount }, (_, path) => path).sort((a, b) => {
      const depth = this.shared(a, b) + 1, left = this.labelAt(a, depth), right = this.labelAt(b, depth);
      return (left < 0 ? -1 : rank[left]) - (right < 0 ? -1 : rank[right]);
    });
    /** How many rows each has in common with the one before. */
    this.common = Int32Array.from(this.paths.map((path, i) => (i ? this.shared(this.paths[i - 1], path) : 0)));
  }

  /** @param {number} path @returns {number} */
  depthOf(path) {
    return this.bounds[path + 1] - this.bounds[path];
  }

  /** @param {number} path @param {number} depth 0 is the root's. @returns {number} -1 past its end. */
  labelAt(path, depth) {
    if (!depth) return this.model.rootLabel;
    return depth > this.depthOf(path) ? -1 : this.labels[this.bounds[path] + depth - 1];
  }

  /** @param {number} a @param {number} b @returns {number} The depth to which two paths are the same. */
  shared(a, b) {
    const { labels } = this, left = this.bounds[a], right = this.bounds[b];
    const most = Math.min(this.depthOf(a), this.depthOf(b));
    let depth = 0;
    while (depth < most && labels[left + depth] === labels[right + depth]) depth++;
    return depth;
  }
}

/** @param {import("./model.js").Label[]} labels @returns {Int32Array} By name, with unfinished stacks last. */
function rankLabels(labels) {
  const rank = new Int32Array(labels.length);
  labels.map((_, label) => label).sort((left, right) => {
    const a = labels[left], b = labels[right];
    return Number(a.kind === "stop") - Number(b.kind === "stop") || (a.name > b.name ? 1 : a.name < b.name ? -1 : 0);
  }).forEach((label, place) => { rank[label] = place; });
  return rank;
}
