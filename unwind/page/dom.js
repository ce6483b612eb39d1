// Finding and making elements. Text only ever enters the page as text.

/** @param {string} id @returns {HTMLElement} */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} tag @param {string} className @param {...(string | Node)} content @returns {HTMLElement} */
export function make(tag, className, ...content) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...content);
  return made;
}

/** @param {string} text @param {() => void} action @returns {HTMLElement} A button that looks like a link. */
export function link(text, action) {
  const button = make("button", "link", text);
  button.title = text;
  button.addEventListener("click", action);
  return button;
}

/** @returns {(name: string) => string} The colours of page.css, in the present theme. */
export function palette() {
  const style = getComputedStyle(document.documentElement), known = new Map();
  return (name) => known.get(name) || known.set(name, style.getPropertyValue(`--${name}`)).get(name);
}

/** @param {HTMLCanvasElement} canvas @param {number} width @param {number} height @returns Cleared. */
export function beginDrawing(canvas, width, height) {
  Object.assign(canvas, { width, height });
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/** @returns {(...values: unknown[]) => boolean} Tells whether any value differs from the last call's. */
export function watcher() {
  /** @type {?unknown[]} */
  let last = null;
  return (...values) => {
    const differs = !last || last.some((value, i) => value !== values[i]);
    last = values;
    return differs;
  };
}
