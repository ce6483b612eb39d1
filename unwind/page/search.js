// Which labels match a text. A regular expression can take any time, so it runs where it can be stopped.

const PATIENCE_MS = 2000;

/** All that the worker runs. It is sent the names once, and then expressions. */
function serveSearches() {
  /** @type {string[]} */
  let names = [];
  onmessage = ({ data }) => {
    if (Array.isArray(data)) names = data;
    else postMessage(Uint8Array.from(names, (name) => Number(data.test(name))));
  };
}

/** @returns {string} The address of the worker's script, in the form that the content security policy asks for. */
function workerAddress() {
  const address = URL.createObjectURL(new Blob([`(${serveSearches})()`], { type: "text/javascript" }));
  const { trustedTypes } = /** @type {any} */ (window);
  if (!trustedTypes) return address;
  return trustedTypes.createPolicy("search", { createScriptURL: () => address }).createScriptURL("");
}

export class Search {
  /** @param {import("./model.js").Model} model @param {() => void} answered Called when a worker has. */
  constructor(model, answered) {
    this.model = model;
    this.answered = answered;
    this.names = model.labels.items.map(({ name }) => name);
    this.lowerNames = this.names.map((name) => name.toLowerCase());
    /** @type {?Uint8Array} By label; null without an answer. */
    this.labels = null;
    this.problem = "";
    /** @type {?Worker} */
    this.worker = null;
    this.address = workerAddress();
    /** Not 0 while the worker is busy. */
    this.timer = 0;
  }

  /** @param {string} text @param {boolean} isExpression Case matters only if there is a capital. */
  ask(text, isExpression) {
    if (this.timer) this.stopWorker();
    this.labels = null;
    this.problem = "";
    if (!text) return;
    const hasCapital = /\p{Lu}/u.test(isExpression ? text.replace(/\\./g, "") : text);
    if (!isExpression) {
      const names = hasCapital ? this.names : this.lowerNames, labels = new Uint8Array(names.length);
      for (let i = 0; i < names.length; i++) labels[i] = Number(names[i].includes(text));
      this.accept(labels);
      return;
    }
    try {
      // A match may start anywhere, so a leading .* only costs time.
      this.startWorker(new RegExp(text.replace(/^(\.\*\??)+(?![*+?{])/, ""), hasCapital ? "" : "i"));
    } catch {
      this.problem = "Not a regular expression; turn off .* to search for the text";
    }
  }

  /** @param {Uint8Array} labels */
  accept(labels) {
    labels[this.model.rootLabel] = 0;
    this.labels = labels;
  }

  /** @param {RegExp} expression */
  startWorker(expression) {
    if (!this.worker) {
      this.worker = new Worker(this.address);
      this.worker.postMessage(this.names);
    }
    this.worker.onmessage = ({ data }) => {
      clearTimeout(this.timer);
      this.timer = 0;
      this.accept(data);
      this.answered();
    };
    this.worker.postMessage(expression);
    this.timer = setTimeout(() => {
      this.stopWorker();
      this.problem = "This regular expression takes too long; make it simpler";
      this.answered();
    }, PATIENCE_MS);
  }

  stopWorker() {
    if (this.worker) {
      this.worker.onmessage = null;
      this.worker.terminate();
    }
    clearTimeout(this.timer);
    this.worker = null;
    this.timer = 0;
  }
}
