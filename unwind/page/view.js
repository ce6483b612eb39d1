// All that follows from the state. Each part is worked out again only when what it depends on has changed.
import { watcher } from "./dom.js";
import { Order } from "./order.js";
import { Tally } from "./tally.js";
import { Tree } from "./tree.js";
import { amount, growth, percent, shareChange } from "./words.js";

/**
 * @typedef {import("./state.js").State} State
 * @typedef {import("./tree.js").Box} Box
 * @typedef {import("./tree.js").Matches} Matches
 */

/** A box is known by a path, a depth and this much of its name, which tells if the page was made anew. */
const NAME_IN_URL = 40;

/** @param {import("./model.js").Thread} thread @returns {string} The choice of all threads of its name. */
export const namesakesOf = ({ comm }) => `${comm} *`;

export class View {
  /** @param {import("./model.js").Model} model @param {import("./search.js").Search} search */
  constructor(model, search) {
    this.model = model;
    this.search = search;
    this.orders = [new Order(model, false)];
    this.event = 0;
    this.unit = "samples";
    /** @type {boolean[]} */
    this.threads = [];
    /** @type {?import("./model.js").TimeRange} */
    this.range = null;
    this.selected = model.select(-1, [], null);
    this.tally = new Tally(model, this.selected.values);
    this.tree = new Tree(this.orders[0], this.selected.values, 0);
    this.zoomed = this.tree.root;
    /** @type {?Box} The selected one. */
    this.box = null;
    /** The selected function, or -1. */
    this.func = -1;
    /** @type {?Matches} Of the search. */
    this.found = null;
    /** @type {?Matches} Of the selected function. */
    this.chosen = null;
    this.changes = { samples: watcher(), tree: watcher(), text: watcher(), found: watcher(), chosen: watcher() };
  }

  /** @param {State} state */
  follow(state) {
    const { model, changes, search } = this;
    if (changes.samples(state.event, state.thread, state.range)) this.selectSamples(state);
    if (changes.tree(this.selected, state.view, state.widths)) this.buildTree(state);
    if (changes.text(state.search, state.regex)) search.ask(state.search, Boolean(state.regex));
    if (changes.found(this.tree, search.labels)) this.found = search.labels && this.tree.match(search.labels);
    this.zoomed = this.boxNamed(state.zoom) || this.tree.root;
    const selected = this.placeNamed(state.box), nearest = this.boxNamed(state.box);
    this.box = selected && nearest && nearest.depth === selected.depth ? nearest : null;
    this.func = selected ? selected.label.func
      : state.function ? model.funcs.items.findIndex(({ name, module }) =>
        name === state.function && (!state.module || module === state.module)) : -1;
    if (changes.chosen(this.tree, this.func)) this.chosen = this.func < 0 ? null : this.boxesOf(this.func);
  }

  /** @param {string} name @returns {number} By default the CPU's, or else the first. */
  eventNamed(name) {
    const events = this.model.events.items, named = events.findIndex((event) => event.name === name);
    return named >= 0 ? named : Math.max(0, events.findIndex((event) => event.state === "running"));
  }

  /** @param {string} choice @returns {boolean[]} By thread. All, unless the choice is of some. */
  threadsNamed(choice) {
    const chosen = this.model.threads.items.map((thread) => choice === thread.title || choice === namesakesOf(thread));
    return chosen.includes(true) ? chosen : chosen.fill(true);
  }

  /** @param {State} state */
  selectSamples(state) {
    const { model } = this, times = /^(\d+)-(\d+)$/.exec(state.range) || [];
    const [first, end] = [1, 2].map((i) => Math.min(model.bucketCount, Number(times[i]) * 1e6 / model.bucketNs));
    this.event = this.eventNamed(state.event);
    this.unit = (model.events.items[this.event] || this).unit;
    this.threads = this.threadsNamed(state.thread);
    this.range = first < end ? [Math.floor(first), Math.ceil(end)] : null;
    this.selected = model.select(this.event, this.threads, this.range);
    this.tally = new Tally(model, this.selected.values);
  }

  /** @param {import("./model.js").TimeRange} range @returns {string} In milliseconds, for the state. */
  nameOfRange(range) {
    return range.map((bucket) => bucket * this.model.bucketNs / 1e6).join("-");
  }

  /** @param {State} state */
  buildTree({ view, widths }) {
    const direction = Number(view === "callees");
    const blend = !this.model.isDiff || widths === "before" ? 0 : widths === "after" ? 1 : 0.5;
    if (!this.orders[direction]) this.orders[direction] = new Order(this.model, true);
    this.tree = new Tree(this.orders[direction], this.selected.values, blend);
  }

  /** @param {number} func @returns {Matches} */
  boxesOf(func) {
    const { items } = this.model.labels, labels = new Uint8Array(items.length);
    for (let i = 0; i < items.length; i++) labels[i] = Number(items[i].func === func);
    return this.tree.match(labels);
  }

  /** @param {{start: number, depth: number}} box @returns {import("./model.js").Label} */
  labelOf(box) {
    return this.model.labels.items[this.tree.labelOf(box)];
  }

  /** @param {Box} box @returns {string} For the state. */
  nameOfBox(box) {
    return `${this.tree.paths[box.start] || 0}.${box.depth}.${[...this.labelOf(box).name].slice(0, NAME_IN_URL).join("")}`;
  }

  /** @param {string} text From nameOfBox. @returns Null if this page has no such box. */
  placeNamed(text) {
    const parts = /^(\d+)\.(\d+)\.(.*)$/su.exec(text);
    if (!parts || Number(parts[1]) >= this.model.pathCount) return null;
    const path = Number(parts[1]), depth = Number(parts[2]);
    const label = this.model.labels.items[this.tree.order.labelAt(path, depth)];
    return label && label.name.startsWith(parts[3]) ? { path, depth, label } : null;
  }

  /** @param {string} text From nameOfBox. @returns {?Box} That box, or else the nearest caller that has samples. */
  boxNamed(text) {
    const place = this.placeNamed(text);
    return place && this.tree.find(place.path, place.depth);
  }

  /** @param {string} direction @returns The changes of state that turn the graph, and keep the selected function. */
  turning(direction) {
    const { name, module } = this.model.funcs.items[this.func] || { name: "", module: "" };
    return { view: direction, zoom: "", box: "", function: name, module };
  }

  /** @param {number[]} values By side. @returns {string} */
  describe(values) {
    if (this.model.runs) return growth(values[0], values[1]);
    const [before, after] = this.tree.shares(values);
    return this.model.isDiff ? shareChange(before, after) : `${amount(values[0], this.unit)} (${percent(before)})`;
  }

  /** @param {number[]} values By side. @returns {string} */
  describeAmounts([before, after]) {
    const first = amount(before, this.unit);
    return this.model.isDiff ? `${first} before, ${amount(after, this.unit)} after` : first;
  }
}
