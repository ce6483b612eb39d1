// What the reader has chosen. It lives in the URL, so that Back, a reload and a copied link all work.

/** Every member is text, and "" is its default. view.js gives them their meaning. */
export const DEFAULT_STATE = Object.freeze({
  view: String(), event: String(), thread: String(), widths: String(), range: String(), zoom: String(),
  box: String(), function: String(), module: String(), search: String(), regex: String(), sort: String(),
});

/** @typedef {typeof DEFAULT_STATE} State */

/** Browsers refuse to change the URL more than some ten times a second. */
const URL_PAUSE_MS = 150;

/** @returns {State} */
function readUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  return /** @type {State} */ (Object.fromEntries(Object.keys(DEFAULT_STATE).map((key) => [key, given.get(key) || ""])));
}

/** @param {State} state @returns {string} */
const toFragment = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value))}`;

export class Store {
  /** @param {(jumped: boolean) => void} changed Told whether the URL was the cause. */
  constructor(changed) {
    this.changed = changed;
    this.state = readUrl();
    this.written = toFragment(this.state);
    this.timer = 0;
    addEventListener("popstate", () => {
      this.state = readUrl();
      this.written = toFragment(this.state);
      changed(true);
    });
  }

  /** @param {Partial<State>} changes They become a step that Back undoes. */
  step(changes) {
    this.write("replaceState");
    this.state = { ...this.state, ...changes };
    this.write("pushState");
    this.changed(false);
  }

  /** @param {Partial<State>} changes They become part of the last step. */
  amend(changes) {
    this.state = { ...this.state, ...changes };
    if (!this.timer) this.writeAndPause();
    this.changed(false);
  }

  writeAndPause() {
    this.timer = this.write("replaceState") ? setTimeout(() => this.writeAndPause(), URL_PAUSE_MS) : 0;
  }

  /** @param {"pushState" | "replaceState"} how @returns {boolean} Whether there was anything to write. */
  write(how) {
    const fragment = toFragment(this.state);
    if (fragment === this.written) return false;
    history[how](null, "", this.written = fragment);
    return true;
  }
}
