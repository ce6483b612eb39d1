// The chosen samples over time, and under them a lane for each thread. Dragging in any of them selects a range.
import { beginDrawing, element, link, make, palette, watcher } from "./dom.js";
import { duration } from "./words.js";

/**
 * @typedef {object} Lane
 * @property {import("./model.js").Thread} thread
 * @property {Float64Array[]} times Nanoseconds in each bucket for each of STATES, and then a count of all else.
 * @property {HTMLElement} row
 */

const STATES = ["running", "runnable", "blocked"];
const LANE_LIMIT = 100;
const TRACK_PIXELS = 1024;
const LEAST_DRAG = 5;
const KEY_STEPS = 32;

/** @param {import("./model.js").Model} model @returns {number[]} For each event, an index into a lane's times. */
function seriesOf({ events: { items } }) {
  // A second clock measures the same time again.
  return items.map(({ state }, i) =>
    (STATES.includes(state) && items.findIndex((event) => event.state === state) === i ? STATES.indexOf(state) : STATES.length));
}

/** @param {HTMLElement} row @param {Float64Array[]} layers @param {string[]} colors @param {number} full */
function drawTrack(row, layers, colors, full) {
  const canvas = /** @type {HTMLCanvasElement} */ (row.querySelector("canvas")), height = 32;
  const step = Math.floor(TRACK_PIXELS / layers[0].length), context = beginDrawing(canvas, step * layers[0].length, height);
  const tops = new Float64Array(layers[0].length).fill(height);
  layers.forEach((layer, i) => {
    context.fillStyle = colors[i];
    layer.forEach((value, bucket) => {
      if (!value) return;
      const size = Math.max(2, value / full * height);
      context.fillRect(bucket * step, tops[bucket] -= size, step > 8 ? step - 1 : step, size);
    });
  });
}

export class Timeline {
  /** @param {import("./view.js").View} view @param {import("./state.js").Store} store */
  constructor(view, store) {
    this.view = view;
    this.store = store;
    this.series = seriesOf(view.model);
    /** @type {Lane[]} */
    this.lanes = [];
    this.changes = { lanes: watcher(), colors: watcher(), strip: watcher(), range: watcher() };
    element("time").hidden = view.model.bucketCount < 2;
    element("clear-range").addEventListener("click", () => store.step({ range: "" }));
    element("strip").addEventListener("keydown", (event) => this.press(event));
    element("tracks").addEventListener("pointerdown", (event) => this.startDrag(event));
    STATES.forEach((state, i) => { element(`key-${state}`).hidden = !this.series.includes(i); });
  }

  /** Gives lanes to the threads that ran the longest, and to those that are chosen. */
  makeLanes() {
    const { model, threads } = this.view, { entries, slices } = model;
    const ran = new Float64Array(threads.length), isChoice = threads.includes(false);
    for (const entry of entries) if (!this.series[entry.event] || !this.series.includes(0)) ran[entry.thread] += entry.value;
    const ranked = threads.map((_, i) => i).sort((a, b) => ran[b] - ran[a]);
    const shown = [...ranked.slice(0, LANE_LIMIT), ...ranked.slice(LANE_LIMIT).filter((i) => isChoice && threads[i]).slice(0, LANE_LIMIT)];
    /** @type {Lane[]} */
    const laneOf = [];
    this.lanes = shown.map((i) => (laneOf[i] = this.makeLane(model.threads.items[i])));
    for (let at = 0; at < slices.length; at += 3) {
      const { thread, event, ns } = entries[slices[at]], lane = laneOf[thread];
      if (lane) lane.times[this.series[event]][slices[at + 1]] += slices[at + 2] * ns;
    }
    const others = threads.length - shown.length;
    element("lanes").replaceChildren(...this.lanes.map(({ row }) => row),
      others ? make("p", "", `${others} more threads are in the menu.`) : "");
  }

  /** @param {import("./model.js").Thread} thread With one of its own events, if it lacks the chosen one. */
  chooseThread({ title, events }) {
    const { view, store } = this, [event] = events;
    if (store.state.thread === title) store.step({ thread: "" });
    else store.step({ thread: title, ...!events.has(view.event) && { event: view.model.events.items[event].name } });
  }

  /** @param {import("./model.js").Thread} thread @returns {Lane} */
  makeLane(thread) {
    const name = link(thread.title, () => this.chooseThread(thread));
    const row = make("div", "lane", name, make("div", "track", make("canvas", "")), make("span", "times"));
    return { thread, row, times: [...STATES, ""].map(() => new Float64Array(this.view.model.bucketCount)) };
  }

  show() {
    const { view, changes } = this, { model, range, selected } = view, color = palette();
    if (model.bucketCount < 2) return;
    if (changes.lanes(view.threads.length > LANE_LIMIT && this.store.state.thread)) this.makeLanes();
    if (changes.colors(this.lanes, color("page"))) {
      for (const { row, times } of this.lanes) {
        if (this.series.some((i) => i < STATES.length)) drawTrack(row, times.slice(0, -1), STATES.map(color), model.bucketNs);
        else drawTrack(row, times.slice(-1), [color("accent")], Math.max(...times[STATES.length]));
      }
    }
    if (changes.strip(selected, color("page"))) {
      drawTrack(element("strip"), [selected.histogram], [color("accent")], Math.max(...selected.histogram));
    }
    if (!changes.range(selected, this.lanes)) return;
    const [first, end] = range || [0, model.bucketCount], { style, classList } = element("tracks");
    style.setProperty("--before", `${100 * first / model.bucketCount}%`);
    style.setProperty("--after", `${100 - 100 * end / model.bucketCount}%`);
    classList.toggle("ranged", Boolean(range));
    element("clear-range").hidden = !range;
    element("range").textContent = range ? this.describeRange(range) : `${duration(end * model.bucketNs)}; drag to select`;
    const chosen = new Set(model.threads.items.filter((_, i) => view.threads[i]));
    for (const lane of this.lanes) this.describeLane(lane, first, end, chosen.has(lane.thread));
  }

  /** @param {import("./model.js").TimeRange} range @returns {string} */
  describeRange([first, end]) {
    const { bucketNs } = this.view.model, seconds = [first, end].map((bucket) => (bucket * bucketNs / 1e9).toFixed(3));
    return `${duration((end - first) * bucketNs)}, from ${seconds[0]} to ${seconds[1]} s`;
  }

  /** @param {Lane} lane @param {number} first @param {number} end @param {boolean} isChosen */
  describeLane({ row, times }, first, end, isChosen) {
    const sums = STATES.map((state, i) => ({ state, ns: times[i].subarray(first, end).reduce((a, b) => a + b, 0) }))
      .filter((_, i) => this.series.includes(i));
    row.children[2].replaceChildren(...sums.map(({ state, ns }) => make("span", `swatch ${state}`, duration(ns))));
    row.title = sums.map(({ state, ns }) => `${duration(ns)} ${state}`).join(", ");
    row.classList.toggle("idle", !isChosen);
    row.classList.toggle("chosen", isChosen && this.view.threads.includes(false));
  }

  /** @param {PointerEvent} down */
  startDrag(down) {
    const track = /** @type {?HTMLElement} */ (/** @type {HTMLElement} */ (down.target).closest(".track"));
    if (!track || down.button) return;
    const { left, width } = track.getBoundingClientRect(), count = this.view.model.bucketCount;
    /** @type {(x: number) => number} */
    const bucketAt = (x) => Math.max(0, Math.min(count - 1, Math.floor((x - left) / width * count)));
    let isDragging = false;
    track.setPointerCapture(down.pointerId);
    track.onlostpointercapture = () => { track.onpointermove = null; };
    track.onpointermove = ({ clientX }) => {
      if (!isDragging && Math.abs(clientX - down.clientX) < LEAST_DRAG) return;
      const ends = [down.clientX, clientX].map(bucketAt);
      const range = this.view.nameOfRange([Math.min(...ends), Math.max(...ends) + 1]);
      this.store[isDragging ? "amend" : "step"]({ range });
      isDragging = true;
    };
  }

  /** @param {KeyboardEvent} event The arrows move the range, and with Shift its end. */
  press(event) {
    const direction = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1, { view, store } = this;
    if (Math.abs(direction) !== 1 || event.altKey) return;
    event.stopPropagation();
    const count = view.model.bucketCount, stride = Math.ceil(count / KEY_STEPS);
    if (!view.range) return store.step({ range: view.nameOfRange([0, stride]) });
    const [first, end] = view.range;
    const moved = Math.max(event.shiftKey ? first + 1 : end - first, Math.min(count, end + direction * stride));
    store.amend({ range: view.nameOfRange([event.shiftKey ? first : first + moved - end, moved]) });
  }
}
