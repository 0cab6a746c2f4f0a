// The note that follows the mouse.

import { byId, make } from "./dom.js";

const GAP = 14;

/**
 * @param {MouseEvent} event
 * @param {(Node | string)[][]} lines
 */
export function showTooltip({ clientX, clientY }, lines) {
    const tooltip = byId("tooltip");
    tooltip.replaceChildren(...lines.map((parts) => make("div", "", ...parts)));
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const x = Math.max(0, Math.min(clientX + GAP, innerWidth - width - GAP));
    const y = clientY + GAP + height < innerHeight ? clientY + GAP : clientY - GAP - height;
    tooltip.style.translate = `${Math.round(x)}px ${Math.round(Math.max(0, y))}px`;
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
