// Matches in the order that they are stepped through, the widest first. There can be millions, so none is sorted.

/**
 * @typedef {import("./tree.js").Box} Box
 * @typedef {import("./tree.js").Matches} Matches
 * @typedef {import("./tree.js").Tree} Tree
 */

/** @param {Matches} matches @param {number} at @returns {Box} */
export const matchAt = ({ starts, ends, depths }, at) => ({ start: starts[at], end: ends[at], depth: depths[at] });

/** @param {Matches} matches @param {?Box} box @returns {number} -1 if it is none of them. */
function indexOfMatch({ starts, depths }, box) {
  let at = box ? starts.indexOf(box.start) : -1;
  while (box && starts[at] === box.start && depths[at] < box.depth) at++;
  return box && starts[at] === box.start && depths[at] === box.depth ? at : -1;
}

/** @param {Tree} tree @param {Matches} matches @returns {(a: number, b: number) => number} Negative if a is earlier. */
function matchComparer(tree, { starts, ends }) {
  const widths = new Float64Array(starts.length);
  for (let i = 0; i < starts.length; i++) widths[i] = Math.fround(tree.edge(ends[i]) - tree.edge(starts[i]));
  return (a, b) => widths[b] - widths[a] || a - b;
}

/** @param {Tree} tree @param {Matches} matches @param {?Box} box @returns {number} From 1; 0 if it is none of them. */
export function rankOfMatch(tree, matches, box) {
  const at = indexOfMatch(matches, box);
  if (at < 0) return 0;
  const compare = matchComparer(tree, matches);
  let rank = 0;
  for (let i = 0; i < matches.starts.length; i++) rank += Number(compare(i, at) <= 0);
  return rank;
}

/** @param {Tree} tree @param {Matches} matches Not empty. @param {?Box} box @param {number} direction @returns {Box} */
export function matchAfter(tree, matches, box, direction) {
  const at = indexOfMatch(matches, box), compare = matchComparer(tree, matches);
  let first = 0, next = -1;
  for (let i = 0; i < matches.starts.length; i++) {
    if (compare(i, first) * direction < 0) first = i;
    if (at >= 0 && compare(i, at) * direction > 0 && (next < 0 || compare(i, next) * direction < 0)) next = i;
  }
  return matchAt(matches, next < 0 ? first : next);
}
