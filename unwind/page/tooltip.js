// A glance at the box under the mouse. The panel has the rest.
import { element, make } from "./dom.js";

export function hideTooltip() {
  element("tooltip").hidden = true;
}

/** @param {import("./view.js").View} view @param {import("./tree.js").Box} box @param {MouseEvent} event */
export function showTooltip(view, box, { clientX: x, clientY: y }) {
  const tooltip = element("tooltip"), { tree, model } = view, values = tree.valuesOf(box), self = tree.self(box);
  const lines = [
    view.labelOf(box).name,
    view.describe(values),
    model.isDiff ? view.describeAmounts(values) : "",
    !tree.order.calleesFirst && self.some(Boolean) ? `Self: ${view.describe(self)}` : "",
    view.labelOf(box).module,
  ];
  tooltip.replaceChildren(...lines.filter(Boolean).map((line) => make("div", "", line)));
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(x + 12, innerWidth - offsetWidth - 8))}px`;
  tooltip.style.top = `${Math.max(0, y + 14 + offsetHeight < innerHeight ? y + 14 : y - 14 - offsetHeight)}px`;
}
