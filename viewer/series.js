// The samples in the page, as src/export/html/samples.c writes them.

/** @import { Series } from "./measures.js" */
/** @import { Span } from "./profile.js" */
import { firstWhere } from "./bisect.js";
import { Packed } from "./packed.js";
import { STATES } from "./states.js";

/**
 * @typedef {Omit<Series, "index"> & {rows: string[], rowCounts: number[]}} ExportedSeries
 *
 * @typedef {object} Rows What a track draws, in order of time.
 * @property {number} rows
 * @property {Float64Array} time
 * @property {Uint32Array} stack
 * @property {Float64Array} weight
 * @property {Uint8Array} state An index into STATES.
 * @property {boolean} instants Whether a weight says nothing of how long its row lasts.
 * @property {number} longest The most time that one row covers.
 *
 * @typedef {object} SampleColumns
 * @property {Uint32Array} samples
 * @property {Uint32Array} waker
 * @property {Uint32Array} context
 * @property {Uint32Array} instruction From 1; 0 if the page has none for it.
 * @property {Float64Array} variance Of a memory measure's weights.
 * @property {Float64Array} byState
 *
 * @typedef {Rows & SampleColumns} Samples Those of one thread in one series.
 */

/** Times are stored to the microsecond. */
const INSTANT_LENGTH = 1000;

/**
 * @param {ExportedSeries} series
 * @param {number} rows
 * @param {boolean} hasContexts
 * @returns {Samples}
 */
function makeSamples({ type, hasStates, hasCode, slot, heap }, rows, hasContexts) {
    return {
        rows,
        time: new Float64Array(rows),
        stack: new Uint32Array(rows),
        samples: new Uint32Array(rows),
        weight: new Float64Array(rows),
        state: new Uint8Array(rows),
        waker: new Uint32Array(hasStates ? rows : 0),
        context: new Uint32Array(hasContexts ? rows : 0),
        variance: new Float64Array(heap ? rows : 0),
        instruction: new Uint32Array(hasCode ? rows : 0),
        byState: new Float64Array(STATES.length),
        instants: type !== 0,
        longest: slot,
    };
}

/** @param {Samples} thread */
function sortByTime(thread) {
    const { time, stack, samples, weight, state, waker, context, instruction } = thread;
    const order = Uint32Array.from(time.keys()).sort((a, b) => time[a] - time[b]);
    for (const column of [time, stack, samples, weight, state, waker, context, instruction]) {
        const old = column.slice();
        for (let row = 0; row < old.length; row++) column[row] = old[order[row]];
    }
}

/**
 * The samples of each thread.
 * @param {ExportedSeries} series
 * @param {number} threadCount
 * @param {boolean} hasContexts
 * @param {Uint32Array} stackOf
 */
export async function readSeries(series, threadCount, hasContexts, stackOf) {
    const packed = await Packed.open(series.rows);
    const threads = Array.from({ length: threadCount }, (_, i) =>
        makeSamples(series, series.rowCounts[i] ?? 0, hasContexts),
    );
    const filled = new Uint32Array(threadCount);
    const usualWeight = new Float64Array(threadCount);
    for (let left = threads.reduce((sum, thread) => sum + thread.rows, 0); left > 0; left--) {
        const head = packed.next();
        const index = head >>> 1;
        const thread = threads[index];
        const { time, stack, samples, weight, state } = thread;
        const row = filled[index]++;
        const step = series.ofTasks ? packed.nextSigned() : packed.next();
        time[row] = (row ? time[row - 1] : 0) + step * 1000;
        stack[row] = stackOf[packed.next()];
        samples[row] = head & 1 ? packed.next() : 1;
        weight[row] = head & 1 ? packed.next() : usualWeight[index];
        if (series.hasStates) state[row] = packed.next();
        if (state[row]) thread.waker[row] = packed.next();
        if (hasContexts) thread.context[row] = packed.next();
        if (series.heap) thread.variance[row] = packed.next();
        if (series.hasCode) thread.instruction[row] = packed.next();
        if (samples[row] === 1) usualWeight[index] = weight[row];
    }
    for (const thread of threads) {
        if (series.ofTasks) sortByTime(thread);
        let { longest } = thread;
        for (let row = 0; row < thread.rows; row++) {
            thread.byState[thread.state[row]] += thread.weight[row];
            longest = Math.max(longest, rowLength(thread, row));
        }
        thread.longest = longest;
    }
    return threads;
}

/**
 * The first of the thread's rows that starts at `time` or later.
 * @param {Rows} thread
 * @param {number} time
 */
export function rowAt(thread, time) {
    return firstWhere(thread.rows, (i) => thread.time[i] >= time);
}

/**
 * How long a row of one sample lasts.
 * @param {Rows} rows
 * @param {number} row
 */
export function rowLength({ instants, weight }, row) {
    return instants ? INSTANT_LENGTH : weight[row];
}

/**
 * The first of the rows that may reach into the range, and the one after the last.
 * @param {Samples} thread
 * @param {Span} range
 */
export function rowsIn(thread, { from, to }) {
    return [rowAt(thread, from - (thread.waker.length ? thread.longest : 0)), rowAt(thread, to)];
}

/**
 * A wait counts with the part of it that is in the range, and any other row by its start.
 * @param {Samples} thread
 * @param {number} row One of `rowsIn`.
 * @param {Span} range
 */
export function weightIn({ time, weight, state, samples }, row, { from, to }) {
    if (!state[row] || samples[row] !== 1) return time[row] < from ? 0 : weight[row];
    return Math.max(0, Math.min(to, time[row] + weight[row]) - Math.max(from, time[row]));
}
