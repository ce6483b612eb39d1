// What each function accounts for, by the rules of `top`: a stack counts once in a total.

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {{self: number[], total: number[], path: number}} Amount By side, with the last path that counted.
 */

/** @template K @param {Map<K, Amount>} map @param {K} key @param {number} path @param {number[]} values @param {boolean} isSelf */
function credit(map, key, path, values, isSelf) {
  let found = map.get(key);
  if (!found) map.set(key, found = { self: [0, 0], total: [0, 0], path: -1 });
  for (let side = 0; side < 2; side++) {
    if (isSelf) found.self[side] += values[side];
    if (found.path !== path) found.total[side] += values[side];
  }
  found.path = path;
}

export class Tally {
  /** @param {Model} model @param {Float64Array[]} values By side and path. */
  constructor(model, values) {
    const count = model.funcs.items.length;
    this.model = model;
    this.values = values;
    /** By side and function. */
    this.self = values.map(() => new Float64Array(count));
    this.total = values.map(() => new Float64Array(count));
    /** As self, but in the innermost frame that is not the system's. */
    this.own = values.map(() => new Float64Array(count));
    values.forEach((_, side) => this.countSide(side));
  }

  /** @param {number} side */
  countSide(side) {
    const { bounds, frames, funcOf, pathCount } = this.model;
    const values = this.values[side], total = this.total[side], lastPath = new Int32Array(total.length).fill(-1);
    for (let path = 0; path < pathCount; path++) {
      const value = values[path], end = bounds[path + 1];
      let func = -1;
      for (let at = bounds[path]; value && at < end; at++) {
        func = funcOf[frames[at]];
        if (func < 0 || lastPath[func] === path) continue;
        lastPath[func] = path;
        total[func] += value;
      }
      if (func < 0) continue;
      this.self[side][func] += value;
      this.own[side][funcOf[frames[this.ownFrame(path)]]] += value;
    }
  }

  /** @param {number} path @returns {number} Failing all else, its innermost frame outside the kernel. */
  ownFrame(path) {
    const { bounds, frames, locations, labels, groupsByThread } = this.model, last = bounds[path + 1] - 1;
    // The first is the program's entry point, which says nothing, or else a stop reason.
    const first = bounds[path] + Number(groupsByThread);
    for (let at = last; at > first; at--) if (!locations[frames[at]].isSystems) return at;
    for (let at = last; at >= first; at--) {
      const { kind, func } = labels.items[locations[frames[at]].label];
      if (func >= 0 && kind !== "kernel") return at;
    }
    return last;
  }

  /** @param {number} func @returns Its callers and callees by function, and its lines by "file:line". */
  neighbors(func) {
    const { bounds, frames, funcOf, pathCount, locations } = this.model, [first, second] = this.values;
    /** @type {Map<number, Amount>} */
    const callers = new Map(), callees = new Map();
    /** @type {Map<string, Amount>} */
    const lines = new Map();
    /** @type {string[]} By location. */
    const sources = [];
    for (let path = 0; path < pathCount; path++) {
      const start = bounds[path], last = bounds[path + 1] - 1;
      if (!first[path] && !second[path]) continue;
      for (let at = start; at <= last; at++) {
        if (funcOf[frames[at]] !== func) continue;
        const values = [first[path], second[path]], { file, line } = locations[frames[at]];
        const caller = at > start ? funcOf[frames[at - 1]] : -1;
        if (file && !sources[frames[at]]) sources[frames[at]] = line ? `${file}:${line}` : file;
        if (file) credit(lines, sources[frames[at]], path, values, at === last);
        if (caller >= 0) credit(callers, caller, path, values, at === last);
        if (at < last) credit(callees, funcOf[frames[at + 1]], path, values, at + 1 === last);
      }
    }
    return { callers, callees, lines };
  }
}
