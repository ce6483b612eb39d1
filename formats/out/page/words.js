// Numbers and boxes in words.

/** @type {Record<string, string>} */
const KIND_NAMES = { inlined: "Inlined", kernel: "Kernel", jit: "JIT", interpreted: "Interpreted",
  stop: "Unfinished", thread: "Thread name" };
const SOURCE_LINES_SHOWN = 4;

/** @param {number} share @returns {string} */
function percent(share) {
  return `${(share * 100).toFixed(2)}%`;
}

/** @param {number} ns @returns {string} */
function duration(ns) {
  return ns < 1e9 ? `${ns / 1e6} ms` : `${(ns / 1e9).toLocaleString("en")} s`;
}

/** @param {string[][]} sides The first and last date of each profile. @returns {string} */
function describeDates(sides) {
  if (sides.some((dates) => !dates.length)) return "";
  return sides.map(([first, last]) => {
    const day = first.slice(0, 11);
    return `${first} to ${last.startsWith(day) ? last.slice(day.length) : last}`;
  }).join(" before, ") + (sides.length > 1 ? " after" : "");
}

/** @param {number} value @param {string} unit @returns {string} */
function amount(value, unit) {
  const noun = unit === "us" ? "µs" : value === 1 ? unit.slice(0, -1) : unit;
  // Past 2^53 a number has lost its last digits.
  if (!Number.isSafeInteger(value)) return `about ${value.toPrecision(6)} ${noun}`;
  return `${value.toLocaleString("en")} ${noun}`;
}

/** @param {Tree} tree @param {number[]} values @param {string} unit @returns {string} */
function describeValues(tree, values, unit) {
  const before = tree.share(values, 0), after = tree.share(values, 1);
  if (!tree.model.isDiff) return `${amount(values[0], unit)} (${percent(before)})`;
  const points = `${after < before ? "−" : "+"}${(Math.abs(after - before) * 100).toFixed(2)} points`;
  return `${percent(before)} → ${percent(after)} (${!before === !after ? points : after ? "new" : "vanished"})`;
}

/** @param {Tree} tree @param {number[]} values @param {string} unit @returns {string} */
function describeTotal(tree, [before, after], unit) {
  return tree.model.isDiff ? `${amount(before, unit)} before, ${amount(after, unit)} after` : amount(before, unit);
}

/** @param {Tree} tree @param {Box} box @param {string} unit @returns {string[]} A tooltip's lines. */
function describeBox(tree, box, unit) {
  const { name, kind, detail } = tree.model.labels.items[box.label];
  const { isDiff } = tree.model;
  const self = tree.self(box);
  const sources = tree.sources(box).slice(0, SOURCE_LINES_SHOWN).map(([source, value]) =>
    printable(source) + (isDiff ? "" : ` (${percent(value / box.values[0])})`));
  return [
    name,
    describeValues(tree, box.values, unit),
    isDiff ? describeTotal(tree, box.values, unit) : "",
    !tree.calleesFirst && self.some(Boolean) ? `Self: ${describeValues(tree, self, unit)}` : "",
    [KIND_NAMES[kind], printable(detail)].filter(Boolean).join(": "),
    ...sources,
  ].filter(Boolean);
}
