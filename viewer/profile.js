// The profile in the page, as src/export/html/ writes it. All times are nanoseconds. Functions,
// files and frames are numbered from 1, and 0 means none.

/** @import { Category, ExportedCategory } from "./categories.js" */
/** @import { Series } from "./measures.js" */
/** @import { ExportedMemory } from "./memory.js" */
/** @import { Tree } from "./tree.js" */
/** @import { ExportedZones } from "./zones.js" */
import { readCategory } from "./categories.js";
import { isDerived, listMeasures } from "./measures.js";
import { readMemory } from "./memory.js";
import { Packed } from "./packed.js";
import { STATES } from "./states.js";
import { mergeTree, orderTree } from "./tree.js";
import { readZones } from "./zones.js";

/**
 * @typedef {{from: number, to: number}} Span
 * @typedef {{name: string, plain?: string, place: string, line?: number}} FnFacts
 * @typedef {FnFacts & Category} Fn
 * @typedef {{id: number, pid: number, name: string, command: string}} Process
 * @typedef {Span & {id: number, name: string, tid: number, process: number}} ThreadFacts
 * @typedef {{name: string, tid: number, fn: string}} Holder A thread, in a function.
 * @typedef {{process: number, holders: Holder[], rows: number, holds: string[]}} GilFacts
 *
 * @typedef {object} Session
 * @property {string} command
 * @property {string} engine
 * @property {string} measure The one to start with.
 * @property {number} type That of its series.
 * @property {number} rate
 * @property {number} recordings
 * @property {number} startUnixMs
 * @property {number} from
 * @property {number} to
 * @property {boolean} filtered Whether the export chose among the samples.
 *
 * @typedef {object} Losses
 * @property {number} samples
 * @property {number} events
 * @property {number} zones
 * @property {number} symbols
 * @property {{reason: string, samples: number}[]} stacks Those that are incomplete.
 * @property {{text: string}[]} notes
 *
 * @typedef {object} Exported
 * @property {Session} session
 * @property {Losses} losses
 * @property {ExportedCategory[]} categories
 * @property {(FnFacts & {category: number})[]} functions
 * @property {SourceFile[]} files
 * @property {Process[]} processes
 * @property {ThreadFacts[]} threads
 * @property {GilFacts[]} gils
 * @property {ExportedZones} zones
 * @property {ExportedMemory} memory
 * @property {boolean} empty Whether no thread has a sample or a zone.
 * @property {boolean} hasZoneSets Whether rows say which of `zoneSets` they were in.
 * @property {number[][]} zoneSets Lists of groups.
 * @property {number} stackCount
 * @property {number} frameCount
 * @property {string[]} stacks
 * @property {string[]} frames
 * @property {string[]} sites Empty without memory measures.
 * @property {ExportedSeries[]} series
 *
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
 * @property {Uint32Array} zoneSet
 * @property {Float64Array} variance Of a memory measure's weights.
 * @property {Float64Array} byState
 *
 * @typedef {Rows & SampleColumns} Samples Those of one thread in one series.
 * @typedef {ThreadFacts & {bySeries: Samples[]}} Thread
 * @typedef {GilFacts & Rows & {tids: number[]}} Gil Its `stack` is an index into `holders`, and
 *     `tids` has the holders' threads, longest holder first.
 * @typedef {Awaited<ReturnType<typeof readProfile>>} Profile
 */

/**
 * @typedef {object} SourceFile
 * @property {string} path
 * @property {string} [text]
 * @property {[number, number][]} [ranges] The first and last lines of the parts that `text` holds.
 *     Its other lines are empty. Without this, it is the whole file.
 * @property {boolean} [newer]
 * @property {string} [missing] Why there is no text.
 */

/** Times are stored to the microsecond. */
const INSTANT_LENGTH = 1000;

/**
 * @param {Packed} packed
 * @param {number} count
 */
function readStacks(packed, count) {
    const parents = new Uint32Array(count + 1);
    const frames = new Uint32Array(count + 1);
    for (let stack = 1; stack <= count; stack++) {
        parents[stack] = stack - packed.next();
        frames[stack] = packed.next();
    }
    return orderTree(parents, frames);
}

/**
 * @param {Packed} packed
 * @param {number} count
 */
function readFrames(packed, count) {
    const [fn, file, line] = [0, 1, 2].map(() => new Uint32Array(count + 1));
    for (let frame = 1; frame <= count; frame++) {
        fn[frame] = packed.next();
        file[frame] = packed.next();
        line[frame] = packed.next();
    }
    return { fn, file, line };
}

/**
 * By frame, whether it is the site of an allocation: 1 without managed frames, and 2 with them.
 * @param {Exported} exported
 */
async function readSites({ sites, frameCount, series }) {
    const packed = await Packed.open(sites);
    const length = series.some(({ heap }) => heap) ? frameCount + 1 : 0;
    return Uint8Array.from({ length }, (_, frame) => frame && packed.next());
}

/**
 * @param {ExportedSeries} series
 * @param {number} rows
 * @param {boolean} hasZoneSets
 * @returns {Samples}
 */
function makeSamples({ type, waits, slot, heap }, rows, hasZoneSets) {
    return {
        rows,
        time: new Float64Array(rows),
        stack: new Uint32Array(rows),
        samples: new Uint32Array(rows),
        weight: new Float64Array(rows),
        state: new Uint8Array(rows),
        waker: new Uint32Array(waits ? rows : 0),
        zoneSet: new Uint32Array(hasZoneSets ? rows : 0),
        variance: new Float64Array(heap ? rows : 0),
        byState: new Float64Array(STATES.length),
        instants: type !== 0,
        longest: slot,
    };
}

/**
 * The samples of each thread.
 * @param {ExportedSeries} series
 * @param {Exported} exported
 * @param {Uint32Array} stackOf
 */
async function readSeries(series, { threads: facts, hasZoneSets }, stackOf) {
    const packed = await Packed.open(series.rows);
    const threads = facts.map((_, i) => makeSamples(series, series.rowCounts[i] ?? 0, hasZoneSets));
    const filled = new Uint32Array(threads.length);
    const usualWeight = new Float64Array(threads.length);
    for (let left = threads.reduce((sum, thread) => sum + thread.rows, 0); left > 0; left--) {
        const head = packed.next();
        const index = head >>> 1;
        const { time, stack, samples, weight, state, waker, zoneSet, variance } = threads[index];
        const row = filled[index]++;
        time[row] = (row ? time[row - 1] : 0) + packed.next() * 1000;
        stack[row] = stackOf[packed.next()];
        samples[row] = head & 1 ? packed.next() : 1;
        weight[row] = head & 1 ? packed.next() : usualWeight[index];
        if (series.waits) state[row] = packed.next();
        if (state[row]) waker[row] = packed.next();
        if (hasZoneSets) zoneSet[row] = packed.next();
        if (series.heap) variance[row] = packed.next();
        if (samples[row] === 1) usualWeight[index] = weight[row];
    }
    for (const thread of threads) {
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
 * @param {GilFacts} facts
 * @returns {Promise<Gil>}
 */
async function readGil(facts) {
    const packed = await Packed.open(facts.holds);
    const { rows, holders } = facts;
    const [time, weight] = [new Float64Array(rows), new Float64Array(rows)];
    const stack = new Uint32Array(rows);
    /** @type {Map<number, number>} */
    const held = new Map();
    let longest = 0;
    for (let row = 0; row < rows; row++) {
        time[row] = (row ? time[row - 1] + weight[row - 1] : 0) + packed.next() * 1000;
        weight[row] = packed.next() * 1000;
        stack[row] = packed.next();
        const { tid } = holders[stack[row]];
        held.set(tid, (held.get(tid) ?? 0) + weight[row]);
        longest = Math.max(longest, weight[row]);
    }
    const tids = [...held].sort((a, b) => b[1] - a[1]).map(([tid]) => tid);
    const state = new Uint8Array(rows);
    return { ...facts, time, weight, stack, state, instants: false, longest, tids };
}

/**
 * The selected time, and whatever reaches beyond it.
 * @param {Exported} exported
 * @param {Samples[][]} samples By series and thread.
 * @param {number} zonesEnd
 */
function spanOf({ session, series }, samples, zonesEnd) {
    const span = { from: session.from, to: Math.max(session.to, zonesEnd) };
    series.forEach(({ slot }, index) => {
        for (const thread of samples[index].filter(({ rows }) => rows)) {
            const last = thread.rows - 1;
            span.from = Math.min(span.from, thread.time[0]);
            span.to = Math.max(
                span.to,
                thread.time[last] + Math.max(slot, rowLength(thread, last)),
            );
        }
    });
    return span;
}

/**
 * @param {Exported} exported
 * @returns {Fn[]}
 */
function readFunctions(exported) {
    const categories = exported.categories.map(readCategory);
    const none = readCategory({ kind: "mark", language: "", colour: 0 });
    return [
        { name: "[no frames]", place: "", ...none },
        ...exported.functions.map((fn) => Object.assign(fn, categories[fn.category])),
    ];
}

/** @param {string} json */
export async function readProfile(json) {
    /** @type {Exported} */
    const exported = JSON.parse(json);
    const { session } = exported;
    const [packedStacks, packedFrames] = await Promise.all(
        [exported.stacks, exported.frames].map(Packed.open),
    );
    const stacks = readStacks(packedStacks, exported.stackCount);
    const frames = readFrames(packedFrames, exported.frameCount);
    const samples = await Promise.all(
        exported.series.map((each) => readSeries(each, exported, stacks.nodeOf)),
    );
    const calls = mergeTree(stacks.tree, frames.fn);
    const zones = await readZones(exported.zones);

    /** @type {Series[]} */
    const series = exported.series.map((each, index) => ({ ...each, rows: [], index }));
    const measures = listMeasures(
        series,
        exported.gils.length > 0 || session.measure === "gil-wait",
    );
    const asked = measures.find(
        (measure) => measure.name === session.measure && measure.series.type === session.type,
    );
    return {
        session,
        series,
        measures,
        firstMeasure: asked ?? measures[0],
        /** Of all series. The memory measures share theirs. */
        samples: series.reduce((sum, each) => sum + (isDerived(each) ? 0 : each.samples), 0),
        empty: exported.empty,
        memory: await readMemory(exported.memory),
        losses: exported.losses,
        processes: exported.processes,
        functions: readFunctions(exported),
        /** @type {SourceFile[]} */
        files: [{ path: "" }, ...exported.files],
        frames,
        sites: await readSites(exported),
        /** @type {Tree} Labelled by frame. */
        stacks: stacks.tree,
        /** @type {Tree} Labelled by function. */
        calls: calls.tree,
        /** Each stack's node in `calls`. */
        callOf: calls.nodeOf,
        /** @type {Thread[]} */
        threads: exported.threads.map((facts, i) => ({
            ...facts,
            bySeries: samples.map((each) => each[i]),
        })),
        gils: await Promise.all(exported.gils.map(readGil)),
        zones,
        zoneSets: exported.zoneSets,
        span: spanOf(exported, samples, zones.end),
    };
}

/**
 * The first of the thread's rows that starts at `time` or later.
 * @param {Rows} thread
 * @param {number} time
 */
export function rowAt(thread, time) {
    let [low, high] = [0, thread.rows];
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (thread.time[middle] < time) low = middle + 1;
        else high = middle;
    }
    return low;
}

/**
 * How long a row of one sample lasts.
 * @param {Rows} rows
 * @param {number} row
 */
export function rowLength({ instants, weight }, row) {
    return instants ? INSTANT_LENGTH : weight[row];
}
