// What the selected samples add up to: by stack, by function, by caller and by line.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Measure } from "./measures.js" */
import { rowAt } from "./profile.js";
import { STATES } from "./states.js";
import { accumulate, sumOutermost } from "./tree.js";

/** @typedef {ReturnType<typeof sumSelection>} Totals */

/**
 * @param {Profile} profile
 * @param {Iterable<Thread>} threads
 * @param {Span} range A wait counts with the part of it that is inside.
 * @param {Measure} measure
 * @param {number} zone A group of zones, or 0.
 */
export function sumSelection(profile, threads, range, measure, zone) {
    const { calls, callOf, functions } = profile;
    const stackSelf = new Float64Array(callOf.length);
    const byState = new Float64Array(STATES.length);
    const { counted, series } = measure;
    const inZone = profile.zoneSets.map((groups) => groups.includes(zone));
    let [samples, variance] = [0, 0];
    for (const { bySeries } of threads) {
        const thread = bySeries[series.index];
        const { time, stack, weight, state, samples: counts, zoneSet } = thread;
        const end = rowAt(thread, range.to);
        const reach = series.waits ? thread.longest : 0;
        for (let row = rowAt(thread, range.from - reach); row < end; row++) {
            let inside = time[row] < range.from ? 0 : weight[row];
            if (state[row] && counts[row] === 1)
                inside =
                    Math.min(range.to, time[row] + weight[row]) - Math.max(range.from, time[row]);
            if (inside <= 0 || (zone && !inZone[zoneSet[row]])) continue;
            byState[state[row]] += inside;
            if (!counted[state[row]]) continue;
            stackSelf[stack[row]] += inside;
            samples += counts[row];
            if (series.heap) variance += thread.variance[row];
        }
    }

    const callSelf = new Float64Array(calls.label.length);
    const fnSelf = new Float64Array(functions.length);
    for (let stack = 0; stack < callOf.length; stack++) callSelf[callOf[stack]] += stackSelf[stack];
    for (let call = 0; call < callSelf.length; call++) fnSelf[calls.label[call]] += callSelf[call];
    const callTotal = accumulate(calls, callSelf);
    const fnTotal = sumOutermost(calls, callTotal, functions.length, (call) => calls.label[call]);
    fnTotal[0] = fnSelf[0];
    return {
        measure,
        samples,
        /** One standard error of a memory measure's weight. */
        error: Math.sqrt(variance),
        weight: callTotal[0],
        byState,
        stackSelf,
        callSelf,
        callTotal,
        fnSelf,
        fnTotal,
    };
}

/**
 * The numbers of the weights that are not 0, heaviest first.
 * @param {Float64Array} weights
 */
export function heaviestFirst(weights) {
    const numbers = [];
    for (let i = 0; i < weights.length; i++) if (weights[i]) numbers.push(i);
    return numbers.sort((a, b) => weights[b] - weights[a]);
}

/**
 * By function, the time in which it was the innermost managed function, or in a stack without any,
 * the innermost outside the kernel and the C library. Those two are where every wait ends.
 * @param {Profile} profile
 * @param {Totals} totals
 */
export function sumOwnCode({ calls, functions }, { callSelf }) {
    const ranks = functions.map(({ kind, place }) => {
        if (kind === "managed") return 3;
        if (kind === "kernel" || kind === "root" || kind === "mark") return 0;
        return /^lib(c|pthread)[.-]/.test(place) ? 1 : 2;
    });
    const owners = new Uint32Array(callSelf.length);
    const sums = new Float64Array(functions.length);
    for (let call = 1; call < owners.length; call++) {
        const [fn, above] = [calls.label[call], owners[calls.parent[call]]];
        owners[call] = ranks[fn] >= ranks[above] ? fn : above;
        sums[owners[call]] += callSelf[call];
    }
    return sums;
}

/**
 * By function, the memory that it asked for itself or through an allocator or a standard library.
 * @param {Profile} profile
 * @param {Totals} totals
 */
export function sumSites({ stacks, frames, functions, sites }, { stackSelf }) {
    const [plain, managed] = [0, 1].map(() => new Uint32Array(stackSelf.length));
    const hasManaged = new Uint8Array(stackSelf.length);
    const sums = new Float64Array(functions.length);
    for (let stack = 1; stack < stackSelf.length; stack++) {
        const [frame, parent] = [stacks.label[stack], stacks.parent[stack]];
        const fn = frames.fn[frame];
        hasManaged[stack] = hasManaged[parent] || Number(functions[fn].kind === "managed");
        plain[stack] = sites[frame] & 1 ? fn : plain[parent];
        managed[stack] = sites[frame] & 2 ? fn : managed[parent];
        sums[(hasManaged[stack] ? managed : plain)[stack] || fn] += stackSelf[stack];
    }
    return sums;
}

/**
 * By function, the weight of its direct calls of `fn`, and of those of `fn` to it.
 * @param {Profile} profile
 * @param {Totals} totals
 * @param {number} fn
 */
export function sumNeighbours({ calls, functions }, totals, fn) {
    const { label, parent } = calls;
    /** @param {(call: number) => number} keyOf */
    const sum = (keyOf) => sumOutermost(calls, totals.callTotal, functions.length, keyOf);
    return {
        callers: sum((call) => (label[call] === fn ? label[parent[call]] : 0)),
        callees: sum((call) => (parent[call] && label[parent[call]] === fn ? label[call] : 0)),
    };
}

/**
 * The file in which `fn` has most weight, with the weight of each line of that file, whichever
 * function it was in. Null if the profile has no line of `fn`.
 * @param {Profile} profile
 * @param {Totals} totals
 * @param {number} fn
 */
export function sumLines({ stacks, frames, files }, totals, fn) {
    const { label } = stacks;
    const stackTotal = accumulate(stacks, totals.stackSelf);
    const byFile = new Float64Array(files.length);
    for (let stack = 1; stack < label.length; stack++) {
        const frame = label[stack];
        // At least 1, so that a function outside the selection still has its file.
        if (frames.fn[frame] === fn && frames.line[frame])
            byFile[frames.file[frame]] += stackTotal[stack] + 1;
    }
    const file = heaviestFirst(byFile).find(Boolean);
    if (!file) return null;

    // Lines get dense keys, since their numbers can be anything.
    /** @type {Map<number, {key: number, self: number, total: number, own: boolean}>} */
    const lines = new Map();
    const keys = frames.line.map((number, frame) => {
        if (!number || frames.file[frame] !== file) return 0;
        const line = lines.get(number) ?? { key: lines.size + 1, self: 0, total: 0, own: false };
        line.own ||= frames.fn[frame] === fn;
        lines.set(number, line);
        return line.key;
    });
    const total = sumOutermost(stacks, stackTotal, lines.size + 1, (stack) => keys[label[stack]]);
    const self = new Float64Array(lines.size + 1);
    for (let stack = 1; stack < label.length; stack++)
        self[keys[label[stack]]] += totals.stackSelf[stack];
    for (const line of lines.values()) {
        line.self = self[line.key];
        line.total = total[line.key];
    }
    return { file: files[file], lines };
}
