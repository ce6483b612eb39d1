// Turns the page's JSON into flat arrays, with the two profiles of a difference side by side.

/**
 * @typedef {object} Profile As html.c writes it.
 * @property {string[]} modules
 * @property {[comm: string, pid: number, tid: number][]} threads
 * @property {[name: string, unit: string][]} events The unit is "us", or a plural noun.
 * @property {string[]} dates Of the first and the last sample, if they are known.
 * @property {string[]} strings
 * @property {number[]} locations Runs of: name, kind, module, file, line. Texts are in `strings`.
 * @property {number[]} stacks Runs of: the stop reason, how many outer frames are those of the
 *   stack before, how many others follow, and their locations, outermost first.
 * @property {number[]} entries Runs of: stack, thread, event, value.
 * @property {number} bucketNs
 * @property {number[]} slices Runs of: entry, time bucket, value.
 *
 * @typedef {{stops: [name: string, explanation: string][], profiles: Profile[]}} Data
 * @typedef {{name: string, kind: string, detail: string}} Label What a box stands for.
 * @typedef {{comm: string, pid: number, tid: number, location: number}} Thread
 * @typedef {{name: string, unit: string}} EventType
 * @typedef {{start: number, end: number, thread: number, event: number, side: number,
 *   value: number}} Entry Its stack is `start` to `end` of the model's frames.
 * @typedef {[first: number, last: number]} TimeRange In buckets.
 * @typedef {{event: number, threads: boolean[], range: ?TimeRange}} Filter
 */

const KINDS = ["native", "inlined", "jit", "kernel", "interpreted"];

/**
 * Numbers distinct items in order of first appearance.
 * @template T
 */
class Catalog {
  /** @type {T[]} */
  items = [];
  /** @type {Map<string, number>} */
  #numbers = new Map();

  /** @param {string} key @param {T} item @returns {number} */
  add(key, item) {
    let number = this.#numbers.get(key);
    if (number === undefined) this.#numbers.set(key, number = this.items.push(item) - 1);
    return number;
  }
}

/** @param {string} text @returns {string} With control and direction characters spelled out. */
function printable(text) {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) => {
    const hex = character.charCodeAt(0).toString(16).padStart(2, "0");
    return hex.length > 2 ? `\\u${hex.padStart(4, "0")}` : `\\x${hex}`;
  });
}

/** @param {Profile} profile @returns {number} An upper bound, as each stack may gain its stop. */
function countFrames({ stacks }) {
  let count = 0;
  for (let at = 0; at < stacks.length; at += 3 + stacks[at + 2]) {
    count += 1 + stacks[at + 1] + stacks[at + 2];
  }
  return count;
}

class Model {
  /** @type {Catalog<Label>} */
  labels = new Catalog();
  /** @type {Catalog<Thread>} */
  threads = new Catalog();
  /** @type {Catalog<EventType>} */
  events = new Catalog();
  /** @type {number[]} By location. */
  labelOf = [];
  /** @type {string[]} By location: its file and line, or "". */
  sourceOf = [];
  /** @type {Entry[]} */
  entries = [];
  #frameCount = 0;

  /** @param {Data} data */
  constructor({ stops, profiles }) {
    this.isDiff = profiles.length > 1;
    this.frames = new Int32Array(profiles.reduce((sum, profile) => sum + countFrames(profile), 0));
    this.dates = profiles.map(({ dates }) => dates);
    this.slices = profiles[0].slices;
    this.bucketNs = profiles[0].bucketNs;
    this.bucketCount = 0;
    for (let at = 1; at < this.slices.length; at += 3) {
      this.bucketCount = Math.max(this.bucketCount, this.slices[at] + 1);
    }
    this.rootLabel = this.labelOf[this.#addLocation("all", "all", "")];
    this.stops = stops.map(([name, why]) => this.#addLocation(`[${name}]`, "stop", why));
    // Two recordings of one event each can be compared even if one is of cycles and one of a clock.
    const pairEvents = profiles.every(({ events }) => events.length === 1);
    profiles.forEach((profile, side) => this.#addProfile(profile, side, pairEvents));
    // A program's name may change between two recordings, which would part all of their stacks.
    this.groupsByThread = !this.isDiff && new Set(this.threads.items.map(({ comm }) => comm)).size > 1;
  }

  /** @param {string} name @param {string} kind @param {string} detail @returns {number} */
  #addLocation(name, kind, detail, source = "") {
    // A function is the same in two builds, wherever they are and whatever they inline.
    const key = this.isDiff ? `${kind === "inlined" ? "native" : kind}\0${name}` : `${kind}\0${name}\0${detail}`;
    this.labelOf.push(this.labels.add(key, { name: printable(name), kind, detail }));
    return this.sourceOf.push(source) - 1;
  }

  /** @param {Profile} profile @param {number} side @param {boolean} pairEvents */
  #addProfile(profile, side, pairEvents) {
    const firstLocation = this.labelOf.length;
    const { locations, strings, modules } = profile;
    for (let at = 0; at < locations.length; at += 5) {
      const [name, kind, module, file, line] = locations.slice(at, at + 5);
      const source = file && line ? `${strings[file]}:${line}` : strings[file];
      this.#addLocation(strings[name], KINDS[kind], modules[module], source);
    }
    const bounds = this.#addStacks(profile.stacks, firstLocation);
    const events = profile.events.map(([name, unit]) =>
      this.events.add(pairEvents ? unit : `${unit} ${name}`, { name: printable(name), unit }));
    const threads = profile.threads.map(([name, pid, tid]) => {
      const comm = printable(name || "[unknown]");
      const location = this.#addLocation(comm, "thread", "");
      return this.threads.add(this.isDiff ? name : `${pid} ${tid} ${name}`, { comm, pid, tid, location });
    });
    for (let at = 0; at < profile.entries.length; at += 4) {
      const [stack, thread, event, value] = profile.entries.slice(at, at + 4);
      this.entries.push({
        start: bounds[stack], end: bounds[stack + 1], thread: threads[thread], event: events[event], side, value,
      });
    }
  }

  /** @param {number[]} stacks @param {number} firstLocation @returns {number[]} Their bounds. */
  #addStacks(stacks, firstLocation) {
    const { frames } = this;
    const bounds = [this.#frameCount];
    let end = this.#frameCount;
    for (let at = 0, previous = 0; at < stacks.length;) {
      const stop = stacks[at++], shared = stacks[at++], others = stacks[at++];
      if (stop) frames[end++] = this.stops[stop];
      frames.copyWithin(end, previous, previous + shared);
      previous = end;
      end += shared;
      for (let i = 0; i < others; i++) frames[end++] = firstLocation + stacks[at++];
      bounds.push(end);
    }
    this.#frameCount = end;
    return bounds;
  }

  /** @param {Filter} filter @returns {{values: Float64Array, histogram: Float64Array}} By entry and by bucket. */
  select({ event, threads, range }) {
    const { entries, slices } = this;
    const values = new Float64Array(entries.length);
    const histogram = new Float64Array(this.bucketCount);
    const wanted = entries.map((entry) => entry.event === event && threads[entry.thread]);
    for (let i = 0; !range && i < entries.length; i++) {
      if (wanted[i]) values[i] = entries[i].value;
    }
    for (let at = 0; at < slices.length; at += 3) {
      const entry = slices[at], bucket = slices[at + 1], value = slices[at + 2];
      if (!wanted[entry]) continue;
      histogram[bucket] += value;
      if (range && bucket >= range[0] && bucket <= range[1]) values[entry] += value;
    }
    return { values, histogram };
  }

  /** @param {(name: string) => boolean} test @returns {{labels: boolean[], entries: boolean[]}} */
  search(test) {
    const labels = this.labels.items.map(({ name, kind }) =>
      kind !== "all" && (kind !== "thread" || this.groupsByThread) && test(name));
    const locations = Uint8Array.from(this.labelOf, (label) => Number(labels[label]));
    const entries = this.entries.map(({ start, end, thread }) => {
      for (let at = start; at < end; at++) if (locations[this.frames[at]]) return true;
      return locations[this.threads.items[thread].location] === 1;
    });
    return { labels, entries };
  }
}
