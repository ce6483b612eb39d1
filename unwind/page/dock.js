// The space under the graph, where the table and the panel lie side by side or, if it is narrow, as two tabs.
import { element } from "./dom.js";

const DOCK_KEY_STEP = 40;

/** @param {"table" | "panel"} name */
export function openTab(name) {
  element("dock").dataset.tab = name;
  for (const tab of ["table", "panel"]) element(`tab-${tab}`).setAttribute("aria-pressed", String(tab === name));
}

/** @param {number} height */
function resizeDock(height) {
  element("dock").style.flexBasis = `${Math.max(0, height)}px`;
}

/** @param {() => void} opened Called when a tab has been. */
export function setUpDock(opened) {
  const splitter = element("splitter");
  for (const tab of /** @type {const} */ (["table", "panel"])) {
    element(`tab-${tab}`).addEventListener("click", () => { openTab(tab); opened(); });
  }
  splitter.addEventListener("pointerdown", (down) => {
    const height = element("dock").offsetHeight;
    splitter.setPointerCapture(down.pointerId);
    splitter.onpointermove = ({ clientY }) => resizeDock(height + down.clientY - clientY);
    splitter.onlostpointercapture = () => { splitter.onpointermove = null; };
  });
  splitter.addEventListener("keydown", (event) => {
    const direction = ["ArrowDown", "", "ArrowUp"].indexOf(event.key) - 1;
    if (Math.abs(direction) !== 1) return;
    event.stopPropagation();
    resizeDock(element("dock").offsetHeight + direction * DOCK_KEY_STEP);
  });
  openTab("table");
}
