// Connects the controls, the mouse and the keyboard to the graph.

const TRAIL_LENGTH = 5;
const ROWS_ABOVE_ZOOM = 4;

/** @param {string} id @returns {HTMLElement} */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} id @returns {HTMLSelectElement} */
const menu = (id) => /** @type {HTMLSelectElement} */ (element(id));

const model = new Model(JSON.parse(element("data").textContent ?? ""));
element("dates").textContent = describeDates(model.dates);
const search = /** @type {HTMLInputElement} */ (element("search"));
const help = /** @type {HTMLDialogElement} */ (element("help"));
const strip = new Strip(/** @type {HTMLCanvasElement} */ (element("strip")), select);
const graph = new Graph(element("graph"), new Tree(model, new Float64Array(), false, 0));
/** @type {((thread: Thread) => boolean)[]} By option of the thread menu. */
const threadTests = [];
/** @type {?{labels: boolean[], entries: boolean[], unvisited: boolean[], literal: boolean}} */
let found = null;
/** @type {Box | undefined} What the tooltip is about. */
let described;
/** The last zoom that was asked for, which outlasts a selection that lacks it. */
let wanted = graph.zoomed;

/** @param {string} tag @param {string} text @returns {HTMLElement} */
function textElement(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/** @returns {string} */
function unit() {
  return model.events.items[menu("event").selectedIndex]?.unit ?? "samples";
}

/** @param {string} text @param {(thread: Thread) => boolean} test */
function addThreadOption(text, test) {
  menu("thread").add(new Option(text));
  threadTests.push(test);
}

function fillThreadMenu() {
  /** @type {Map<string, Thread[]>} */
  const byName = new Map(model.threads.items.map(({ comm }) => [comm, []]));
  for (const thread of model.threads.items) byName.get(thread.comm)?.push(thread);
  addThreadOption("All threads", () => true);
  for (const [comm, threads] of [...byName].sort(([a], [b]) => a.localeCompare(b))) {
    if (threads.length > 1 && byName.size > 1) {
      addThreadOption(`${comm} (${threads.length} threads)`, (thread) => thread.comm === comm);
    }
    for (const thread of threads.sort((a, b) => a.tid - b.tid)) {
      const ids = thread.tid && !model.isDiff ? ` ${thread.pid}/${thread.tid}` : "";
      addThreadOption(comm + ids, (other) => other === thread);
    }
  }
}

function fillControls() {
  fillThreadMenu();
  for (const { name } of model.events.items) menu("event").add(new Option(name || "samples"));
  element("event").hidden = element("thread").hidden = !model.entries.length;
  element("widths").hidden = element("changes").hidden = !model.isDiff;
  element("kinds").hidden = model.isDiff;
  element("time").hidden = model.bucketCount < 2;
  element("duration").textContent = duration(model.bucketCount * model.bucketNs);
  const subject = model.threads.items.length && !model.groupsByThread ? `${model.threads.items[0].comm}: ` : "";
  document.title = subject + (model.isDiff ? "Differential flame graph" : "Flame graph");
}

/** Builds the tree that the menus and the time strip ask for. */
function select() {
  const { range } = strip;
  const threads = model.threads.items.map(threadTests[menu("thread").selectedIndex]);
  const { values, histogram } = model.select({ event: menu("event").selectedIndex, threads, range });
  const blend = model.isDiff ? Number(menu("widths").value) : 0;
  const tree = new Tree(model, values, menu("view").value === "callees", blend);
  if (tree.calleesFirst !== graph.tree.calleesFirst) {
    wanted = tree.root;
    graph.scroller.scrollTop = 0;
  }
  Object.assign(graph, { tree, zoomed: tree.find(wanted), cursor: null });
  strip.histogram = histogram;
  element("empty").hidden = tree.width(tree.root) > 0;
  element("total").textContent = describeTotal(tree, tree.root.values, unit());
  element("range").textContent = range
    ? `${duration(range[0] * model.bucketNs)} to ${duration((range[1] + 1) * model.bucketNs)}`
    : "Drag to select a time range";
  refresh();
}

function showTrail() {
  const path = graph.zoomed.parent ? pathTo(graph.zoomed) : [];
  const shown = path.filter(({ depth }) => !depth || depth > path.length - TRAIL_LENGTH);
  element("trail").replaceChildren(...shown.map((box, i) => {
    const gap = i === 1 && box.depth > 1 ? "… › " : "";
    const button = textElement("button", gap + model.labels.items[box.label].name);
    button.addEventListener("click", () => zoom(box));
    return button;
  }));
}

/** @returns {string} A stack counts once, however many of its frames match. */
function describeMatches() {
  if (!found) return "";
  const { tree, zoomed } = graph, { entries, literal } = found;
  /** @type {(box: Box) => number[]} */
  const matchedIn = (box) => tree.sum(box, (entry) => entries[entry]);
  const all = describeValues(tree, matchedIn(tree.root), unit());
  const near = zoomed.parent && !model.isDiff ? `, ${percent(matchedIn(zoomed)[0] / zoomed.values[0])} of the zoom` : "";
  return `Matched${literal ? " as plain text" : ""}: ${all}${near}`;
}

function draw() {
  graph.draw();
  strip.draw();
}

function refresh() {
  showTrail();
  element("matched").textContent = describeMatches();
  describe(undefined);
  draw();
}

/** @param {Box} box */
function zoom(box) {
  graph.zoomed = wanted = box;
  graph.cursor &&= box;
  refresh();
  graph.scroller.scrollTop = (box.depth - ROWS_ABOVE_ZOOM) * ROW;
  graph.scroller.focus();
}

/** @param {string} text Such as "operator[", which is no regular expression but is plainly meant. */
function find(text) {
  let literal = false, pattern;
  const flags = /\p{Lu}/u.test(text.replace(/\\./g, "")) ? "" : "i";
  try {
    pattern = new RegExp(text, flags);
  } catch {
    literal = true;
    pattern = new RegExp(text.replace(/[^\w]/g, "\\$&"), flags);
  }
  const matches = text ? model.search(pattern.test.bind(pattern)) : null;
  search.value = text;
  graph.matches = matches && matches.labels;
  found = matches && { ...matches, unvisited: [], literal };
  refresh();
}

/** @param {Box | undefined} box @param {number} x @param {number} y Where in the window. */
function describe(box, x = 0, y = 0) {
  const tooltip = element("tooltip");
  tooltip.hidden = !box;
  graph.canvas.style.cursor = box ? "pointer" : "";
  if (box !== described) {
    const lines = box ? describeBox(graph.tree, box, unit()) : [];
    tooltip.replaceChildren(...lines.map((line) => textElement("div", line)));
    element("status").textContent = lines.slice(0, 2).join(": ");
    described = box;
  }
  const { offsetWidth, offsetHeight } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - offsetWidth - 8))}px`;
  tooltip.style.top = `${Math.max(0, y + 14 + offsetHeight < innerHeight ? y + 14 : y - ROW - offsetHeight)}px`;
}

/** @param {Box} box */
function pointAt(box) {
  graph.cursor = box;
  graph.scroller.focus();
  graph.reveal(box);
  graph.draw();
  describe(box, ...graph.cornerOf(box));
}

/** @param {string} key An arrow. */
function moveCursor(key) {
  pointAt(graph.cursor ? graph.neighbor(graph.cursor, key) : graph.zoomed);
}

function nextMatch() {
  if (!found) return;
  const { tree } = graph, { labels, entries } = found;
  const box = tree.takeMatch(labels, found.unvisited) ?? tree.takeMatch(labels, found.unvisited = [...entries]);
  if (!box) return;
  if (!pathTo(box).includes(graph.zoomed)) zoom(tree.root);
  if (tree.width(box) / tree.width(graph.zoomed) * graph.canvas.clientWidth < NARROWEST_LABEL) zoom(box);
  pointAt(box);
}

function reset() {
  strip.range = null;
  wanted = graph.tree.root;
  menu("thread").selectedIndex = graph.scroller.scrollTop = 0;
  find("");
  select();
}

function stepBack() {
  if (search.value) return find("");
  if (graph.zoomed.parent) return zoom(graph.tree.root);
  strip.range = null;
  select();
}

/** @param {boolean} [dark] By default, the other one. */
function setTheme(dark) {
  document.documentElement.classList.toggle("dark", dark);
  draw();
}

/** @type {Record<string, (key: string) => void>} */
const KEYS = {
  ArrowLeft: moveCursor,
  ArrowRight: moveCursor,
  ArrowUp: moveCursor,
  ArrowDown: moveCursor,
  Enter: () => zoom(graph.cursor ?? graph.zoomed),
  Backspace: () => zoom(graph.zoomed.parent ?? graph.zoomed),
  Escape: stepBack,
  "/": () => { search.focus(); search.select(); },
  "?": () => help.showModal(),
  0: reset,
  c: () => navigator.clipboard?.writeText(model.labels.items[(described ?? graph.zoomed).label].name),
  n: nextMatch,
  t: () => setTheme(),
  v: () => { menu("view").selectedIndex ^= 1; select(); },
};

/** @param {KeyboardEvent} event */
function press(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
  if (target === search && (key === "Enter" || key === "Escape")) graph.scroller.focus();
  if (target === search && key === "Enter") nextMatch();
  const ownsKey = target === search || target instanceof HTMLSelectElement ||
    (target instanceof HTMLButtonElement && key === "Enter");
  if (!Object.hasOwn(KEYS, key) || (ownsKey && key !== "Escape")) return;
  event.preventDefault();
  KEYS[key](key);
}

function listen() {
  for (const id of ["view", "event", "thread", "widths"]) element(id).addEventListener("change", select);
  search.addEventListener("input", () => find(search.value));
  element("reset").addEventListener("click", reset);
  element("theme").addEventListener("click", () => setTheme());
  element("show-help").addEventListener("click", () => help.showModal());
  graph.canvas.addEventListener("mousemove", (event) => describe(graph.boxAt(event), event.clientX, event.clientY));
  graph.canvas.addEventListener("mouseleave", () => describe(undefined));
  graph.canvas.addEventListener("click", (event) => {
    const box = graph.boxAt(event);
    if (box) zoom(box);
  });
  graph.scroller.addEventListener("wheel", () => describe(undefined), { passive: true });
  graph.scroller.addEventListener("scroll", () => graph.draw());
  document.addEventListener("keydown", press);
  new ResizeObserver(draw).observe(graph.scroller);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
setTheme(prefersDark.matches);
fillControls();
listen();
select();
graph.scroller.focus();
