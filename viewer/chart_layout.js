// One thread's stacks in order of time. The work follows the pixels, however many samples they cover.

/** @import { Span } from "./profile.js" */
/** @import { Samples } from "./series.js" */
/** @import { Selection } from "./totals.js" */
/** @import { Shape } from "./transform.js" */
import { rowAt, rowLength } from "./series.js";
import { passes } from "./totals.js";

/** @typedef {Span & {call: number}} ChartBox */

/** Samples come a little early or late, so a gap of this part of one is none. */
const JITTER = 0.6;

/**
 * The boxes at each depth, in order of time. Neighbouring samples with the same callers share theirs.
 * @param {Samples} samples
 * @param {Shape} calls
 * @param {Selection} selection
 * @param {Span} window
 * @param {number} scale Nanoseconds to a pixel.
 */
export function layOutChart(samples, { tree, nodeOf }, selection, window, scale) {
    const { time, stack, state } = samples;
    /** @type {ChartBox[][]} */
    const levels = [];
    /** @type {ChartBox[]} */
    const open = [];
    let reached = -Infinity;
    /** @param {number} call */
    const closeAllBut = (call) => {
        for (
            let box;
            (box = open.at(-1)) && !(box.call <= call && call < tree.end[box.call]);
            open.pop()
        )
            box.to = reached;
    };

    const end = rowAt(samples, window.to);
    for (let row = Math.max(0, rowAt(samples, window.from) - 1); row < end; row++) {
        if (!selection.measure.counted[state[row]] || !passes(selection, samples, row)) continue;
        const length = rowLength(samples, row);
        const to = Math.min(window.to, time[row] + length);
        if (to <= Math.max(window.from, reached)) continue;
        const follows = time[row] <= reached + Math.max(scale, state[row] ? 0 : JITTER * length);
        const from = Math.max(window.from, follows ? reached : time[row]);
        const call = nodeOf[stack[row]];
        closeAllBut(follows ? call : 0);
        const fresh = [];
        for (let node = call; node !== (open.at(-1)?.call ?? 0); node = tree.parent[node])
            fresh.push(node);
        for (const node of fresh.reverse()) {
            const box = { call: node, from, to };
            (levels[open.length] ??= []).push(box);
            open.push(box);
        }
        // A sample that is narrower than a pixel stands for the others in that pixel.
        reached = Math.min(window.to, Math.max(to, from + scale));
        if (reached > to) row = Math.max(row, rowAt(samples, reached) - 2);
    }
    closeAllBut(0);
    return levels;
}
