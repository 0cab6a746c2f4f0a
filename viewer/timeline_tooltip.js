// What the timeline says of the samples, or the holder of a GIL, under the pointer.

/** @import { Measure } from "./measures.js" */
/** @import { Gil, Profile, Thread } from "./profile.js" */
/** @import { Rows, Samples } from "./series.js" */
/** @import { Store } from "./store.js" */
import { dot, make, placeOf } from "./dom.js";
import { duration } from "./format.js";
import { rowAt, rowLength } from "./series.js";
import { STATES, wakerName } from "./states.js";

const TOOLTIP_FRAMES = 8;

/**
 * @typedef {{time: number, scale: number}} Pointer The scale is in nanoseconds to a pixel.
 * @typedef {(Node | string)[]} Line
 */

/**
 * The row within a pixel of the pointer, or -1.
 * @param {Rows} rows
 * @param {Pointer} pointer
 */
function rowNear(rows, { time, scale }) {
    const row = rowAt(rows, time + scale) - 1;
    return row >= 0 && rows.time[row] + rowLength(rows, row) > time - scale ? row : -1;
}

/**
 * @param {Gil} gil
 * @param {Pointer} pointer
 * @returns {Line}
 */
export function describeHold(gil, pointer) {
    const row = rowNear(gil, pointer);
    if (row < 0) return [make("span", "quiet", "No thread was seen to hold it")];
    const { name, fn } = gil.holders[gil.stack[row]];
    return [`Held by ${name}${fn && ` in ${fn}`}`];
}

/**
 * @param {Profile} profile
 * @param {Samples} samples
 * @param {number} row
 * @returns {Line}
 */
function describeState({ threads }, { state, weight, waker }, row) {
    const { key, name } = STATES[state[row]];
    const ender = wakerName(waker[row], threads);
    const detail = state[row] ? `${duration(weight[row])}${ender && `, ended by ${ender}`}` : "";
    return [dot(key), make("b", "", name), make("span", "place", detail)];
}

/**
 * What the instants within a pixel of the pointer add up to.
 * @param {Samples[]} all
 * @param {Measure} measure
 * @param {Pointer} pointer
 * @returns {Line}
 */
function describeSum(all, measure, { time, scale }) {
    const reach = Math.max(scale, measure.series.slot / 2);
    let sum = 0;
    for (const samples of all) {
        const [first, end] = [time - reach, time + reach].map((at) => rowAt(samples, at));
        for (let row = first; row < end; row++) sum += samples.weight[row];
    }
    return [measure.full(sum), make("span", "place", `in ${duration(2 * reach)}`)];
}

/**
 * The innermost frames of a row.
 * @param {Store} store
 * @param {Samples} samples
 * @param {number} row
 * @returns {Line[]}
 */
function describeStack(store, samples, row) {
    const [{ frames, functions }, { tree: stacks, nodeOf }] = [store.profile, store.frames];
    const lines = [];
    let stack = nodeOf[samples.stack[row]];
    // Every wait ends in the same few functions of the kernel.
    while (samples.state[row] && functions[frames.fn[stacks.label[stack]]].kind === "kernel")
        stack = stacks.parent[stack];
    for (; stack; stack = stacks.parent[stack]) {
        if (lines.length === TOOLTIP_FRAMES) return [...lines, ["…"]];
        const frame = stacks.label[stack];
        const fn = functions[frames.fn[frame]];
        const place = placeOf({ ...fn, line: fn.kind === "managed" ? frames.line[frame] : 0 });
        lines.push([dot(fn.colour), fn.name, make("span", "place", place)]);
    }
    return lines;
}

/**
 * Only the sample of a single thread has its stack shown.
 * @param {Store} store
 * @param {Thread[]} threads
 * @param {Pointer} pointer
 * @returns {Line[]}
 */
export function describeSamples(store, threads, pointer) {
    const { measure } = store.state;
    const series = measure.drawn;
    const all = threads.map((thread) => thread.bySeries[series.index]);
    const lines = series.type ? [describeSum(all, measure, pointer)] : [];
    const row = all.length > 1 || series.slot ? -1 : rowNear(all[0], pointer);
    if (row < 0) return lines;
    if (series.waits) lines.push(describeState(store.profile, all[0], row));
    return [...lines, ...describeStack(store, all[0], row)];
}
