// What the selected samples add up to: by stack, by function, by caller and by line.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Samples } from "./series.js" */
/** @import { Shape } from "./transform.js" */
import { rowsIn, weightIn } from "./series.js";
import { STATES } from "./states.js";
import { accumulate, sumOutermost } from "./tree.js";

/**
 * @typedef {object} Selection The samples that count.
 * @property {Iterable<Thread>} threads
 * @property {Span} range
 * @property {Measure} measure
 * @property {boolean[] | null} contexts Which of them count, unless all do.
 * @property {Uint8Array | null} stacks Likewise.
 *
 * @typedef {ReturnType<typeof sumCalls>} Totals
 */

/**
 * Whether a row is in a context and has a stack that count.
 * @param {Selection} selection
 * @param {Samples} thread
 * @param {number} row
 */
export function passes({ contexts, stacks }, thread, row) {
    return (
        (!contexts || contexts[thread.context[row]]) && (!stacks || stacks[thread.stack[row]] > 0)
    );
}

/**
 * @param {Selection} selection
 * @param {(samples: Samples, row: number, weight: number) => void} visit
 */
export function eachSelected(selection, visit) {
    const { threads, range, measure } = selection;
    for (const thread of threads) {
        const samples = thread.bySeries[measure.series.index];
        const [first, end] = rowsIn(samples, range);
        for (let row = first; row < end; row++) {
            const weight = measure.counted[samples.state[row]] ? weightIn(samples, row, range) : 0;
            if (weight && passes(selection, samples, row)) visit(samples, row, weight);
        }
    }
}

/**
 * @param {Profile} profile
 * @param {Selection} selection
 */
export function sumStacks(profile, selection) {
    const { threads, range, measure } = selection;
    const { counted, series } = measure;
    const stackSelf = new Float64Array(profile.stacks.label.length);
    const byState = new Float64Array(STATES.length);
    let [samples, variance] = [0, 0];
    for (const { bySeries } of threads) {
        const thread = bySeries[series.index];
        const { stack, state, samples: counts } = thread;
        const [first, end] = rowsIn(thread, range);
        for (let row = first; row < end; row++) {
            const inside = weightIn(thread, row, range);
            if (!inside || !passes(selection, thread, row)) continue;
            byState[state[row]] += inside;
            if (!counted[state[row]]) continue;
            stackSelf[stack[row]] += inside;
            samples += counts[row];
            if (series.heap) variance += thread.variance[row];
        }
    }
    /** One standard error of a memory measure's weight. */
    const error = Math.sqrt(variance);
    return { measure, samples, error, byState, stackSelf };
}

/**
 * The weights of the page's stacks, by what a transform has made of them.
 * @param {Shape} shape
 * @param {Float64Array} stackSelf
 */
function selfIn({ tree, nodeOf }, stackSelf) {
    const self = new Float64Array(tree.label.length);
    for (let stack = 0; stack < nodeOf.length; stack++) self[nodeOf[stack]] += stackSelf[stack];
    return self;
}

/**
 * @param {Profile} profile
 * @param {Shape} shape Labelled by function.
 * @param {ReturnType<typeof sumStacks>} sums
 */
export function sumCalls({ functions }, shape, sums) {
    const calls = shape.tree;
    const callSelf = selfIn(shape, sums.stackSelf);
    const fnSelf = new Float64Array(functions.length);
    for (let call = 0; call < callSelf.length; call++) fnSelf[calls.label[call]] += callSelf[call];
    const callTotal = accumulate(calls, callSelf);
    const fnTotal = sumOutermost(calls, callTotal, functions.length, (call) => calls.label[call]);
    fnTotal[0] = fnSelf[0];
    return { ...sums, calls, weight: callTotal[0], callSelf, callTotal, fnSelf, fnTotal };
}

/**
 * The self and total weight of each key that frames have.
 * @param {Shape} shape Labelled by frame.
 * @param {Totals} totals
 * @param {Uint32Array} keys By frame, below `count`. A frame with 0 leaves its self weight to its caller.
 * @param {number} count
 */
export function sumByKey(shape, totals, keys, count) {
    const { label, parent } = shape.tree;
    const nodeSelf = selfIn(shape, totals.stackSelf);
    const nodeTotal = accumulate(shape.tree, nodeSelf);
    const total = sumOutermost(shape.tree, nodeTotal, count, (node) => keys[label[node]]);
    const [self, innermost] = [new Float64Array(count), new Uint32Array(label.length)];
    for (let node = 0; node < label.length; node++) {
        innermost[node] = keys[label[node]] || innermost[parent[node]];
        self[innermost[node]] += nodeSelf[node];
    }
    return { self, total };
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
 * By function, the weight for which it was the innermost of those with the highest rank in the stack.
 * @param {Totals} totals
 * @param {ArrayLike<number>} ranks By function. Those with 0 never count.
 */
export function sumInnermost({ calls, callSelf }, ranks) {
    const owners = new Uint32Array(callSelf.length);
    const sums = new Float64Array(ranks.length);
    for (let call = 1; call < owners.length; call++) {
        const fn = calls.label[call];
        const above = owners[calls.parent[call]];
        owners[call] = ranks[fn] && ranks[fn] >= ranks[above] ? fn : above;
        sums[owners[call]] += callSelf[call];
    }
    sums[0] = 0;
    return sums;
}

/**
 * By function, the memory that it asked for itself or through an allocator or a standard library.
 * @param {Profile} profile
 * @param {Shape} shape Labelled by frame.
 * @param {Totals} totals
 */
export function sumSites({ frames, functions, sites }, shape, totals) {
    const [stacks, stackSelf] = [shape.tree, selfIn(shape, totals.stackSelf)];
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
export function sumNeighbours({ functions }, totals, fn) {
    const { calls } = totals;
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
 * @param {Shape} shape Labelled by frame.
 * @param {Totals} totals
 * @param {number} fn
 */
export function sumLines({ frames, files }, shape, totals, fn) {
    const [stacks, stackSelf] = [shape.tree, selfIn(shape, totals.stackSelf)];
    const { label } = stacks;
    const stackTotal = accumulate(stacks, stackSelf);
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
    for (let stack = 1; stack < label.length; stack++) self[keys[label[stack]]] += stackSelf[stack];
    for (const line of lines.values()) {
        line.self = self[line.key];
        line.total = total[line.key];
    }
    return { file: files[file], lines };
}
