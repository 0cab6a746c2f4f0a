// One box of a flame graph or a flame chart.

/** @import { Fn } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Surface } from "./surface.js" */
/** @import { Theme } from "./theme.js" */
import { dot, fullPlaceOf, make, placeBeside } from "./dom.js";
import { functionNames } from "./shorten.js";
import { boxColour } from "./theme.js";

export const BOX_HEIGHT = 20;
const NARROWEST_ROUNDED = 8;
const NARROWEST_LABEL = 26;

/**
 * @param {Surface} surface
 * @param {Store} store
 * @param {Theme} theme
 * @param {{x: number, y: number, width: number, fn: number | null, isAbove?: boolean}} box Without a
 *     function it is the root. One that is above the zoomed box is faint.
 */
export function drawBox(surface, store, theme, { x, y, width, fn, isAbove }) {
    const { pen } = surface;
    const { matches, profile, state } = store;
    const facts = profile.functions[fn ?? 0];
    const found = matches?.functions[fn ?? 0];
    const faded = !found && (matches?.hasFunctions || isAbove);
    const filled = width > 2 ? width - 1 : width * 0.75;

    pen.globalAlpha = faded ? 0.3 : 1;
    pen.fillStyle = found ? theme.matchBox : fn === null ? theme.rule : boxColour(theme, facts);
    if (width > NARROWEST_ROUNDED) {
        pen.beginPath();
        pen.roundRect(x, y, filled, BOX_HEIGHT - 1, 2.5);
        pen.fill();
    } else {
        pen.fillRect(x, y, filled, BOX_HEIGHT - 1);
    }
    pen.globalAlpha = faded ? 0.7 : 1;
    pen.fillStyle = faded || fn === null ? theme.ink : theme.boxInk;
    if (fn !== null && fn === state.fn) pen.fillRect(x, y + BOX_HEIGHT - 3, filled, 2);
    if (width < NARROWEST_LABEL) return;

    const middle = y + BOX_HEIGHT / 2;
    const name = fn === null ? "all" : facts.name;
    const used = surface.write(name, x + 5, middle, width - 9, functionNames(profile));
    const extra = fn === null ? state.measure.full(store.totals.weight) : placeBeside(facts);
    pen.globalAlpha *= 0.65;
    if (used + 18 + pen.measureText(extra).width < width)
        pen.fillText(extra, x + used + 12, middle);
}

/**
 * The first line of its tooltip.
 * @param {Fn} fn
 */
export function titleLine(fn) {
    return [dot(fn.colour), make("b", "", fn.name), make("span", "place", fullPlaceOf(fn))];
}
