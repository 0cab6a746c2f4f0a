// The profile in the page, as src/export/html*.c writes it. All times are nanoseconds. Functions,
// files and frames are numbered from 1, and 0 means none.

/** @import { Measure } from "./states.js" */
/** @import { Tree } from "./tree.js" */
/** @import { ExportedZones } from "./zones.js" */
import { Packed } from "./packed.js";
import { STATES } from "./states.js";
import { mergeTree, orderTree } from "./tree.js";
import { readZones } from "./zones.js";

/**
 * @typedef {"python" | "native" | "kernel" | "jit" | "mark" | "root"} Kind
 * @typedef {{from: number, to: number}} Span
 * @typedef {{name: string, plain?: string, place: string, kind: Kind, line?: number}} Fn
 * @typedef {{id: number, pid: number, name: string, command: string}} Process
 * @typedef {Span & {id: number, name: string, tid: number, process: number, rows: number}} ThreadFacts
 * @typedef {{name: string, tid: number, fn: string}} Holder A thread, in a function.
 * @typedef {{process: number, holders: Holder[], rows: number, holds: string[]}} GilFacts
 *
 * @typedef {object} Session
 * @property {string} command
 * @property {string} engine
 * @property {Measure} measure The one to start with.
 * @property {boolean} waits Whether samples have states, and so all measures can be shown.
 * @property {number} rate
 * @property {number} recordings
 * @property {number} samples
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
 * @property {Fn[]} functions
 * @property {SourceFile[]} files
 * @property {Process[]} processes
 * @property {ThreadFacts[]} threads
 * @property {GilFacts[]} gils
 * @property {ExportedZones} zones
 * @property {boolean} hasZoneSets Whether rows say which of `zoneSets` they were in.
 * @property {number[][]} zoneSets Lists of groups.
 * @property {number} slot The time that a row covers, or 0 if each is one sample.
 * @property {number} stackCount
 * @property {number} frameCount
 * @property {string[]} stacks
 * @property {string[]} frames
 * @property {string[]} rows
 *
 * @typedef {object} Rows What a track draws, in order of time.
 * @property {number} rows
 * @property {Float64Array} time
 * @property {Uint32Array} stack
 * @property {Float64Array} weight
 * @property {Uint8Array} state An index into STATES.
 * @property {number} longest The most time that one row covers.
 *
 * @typedef {object} SampleColumns
 * @property {Uint32Array} samples
 * @property {Uint32Array} waker
 * @property {Uint32Array} zoneSet
 * @property {Float64Array} byState
 *
 * @typedef {ThreadFacts & Rows & SampleColumns} Thread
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

/** @type {Kind[]} */
export const KINDS = ["python", "native", "jit", "kernel", "mark", "root"];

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
 * @param {Packed} packed
 * @param {Exported} exported
 * @param {Uint32Array} stackOf
 * @returns {Thread[]}
 */
function readThreads(packed, exported, stackOf) {
    const threads = exported.threads.map(({ rows, ...facts }) => ({
        ...facts,
        rows,
        time: new Float64Array(rows),
        stack: new Uint32Array(rows),
        samples: new Uint32Array(rows),
        weight: new Float64Array(rows),
        state: new Uint8Array(rows),
        waker: new Uint32Array(exported.session.waits ? rows : 0),
        zoneSet: new Uint32Array(exported.hasZoneSets ? rows : 0),
        byState: new Float64Array(STATES.length),
        longest: 0,
    }));
    const filled = new Uint32Array(threads.length);
    const usualWeight = new Float64Array(threads.length);
    for (let left = threads.reduce((sum, thread) => sum + thread.rows, 0); left > 0; left--) {
        const head = packed.next();
        const index = head >>> 1;
        const { time, stack, samples, weight, state, waker, zoneSet } = threads[index];
        const row = filled[index]++;
        time[row] = (row ? time[row - 1] : 0) + packed.next() * 1000;
        stack[row] = stackOf[packed.next()];
        samples[row] = head & 1 ? packed.next() : 1;
        weight[row] = head & 1 ? packed.next() : usualWeight[index];
        if (exported.session.waits) state[row] = packed.next();
        if (state[row]) waker[row] = packed.next();
        if (exported.hasZoneSets) zoneSet[row] = packed.next();
        if (samples[row] === 1) usualWeight[index] = weight[row];
    }
    for (const thread of threads) {
        let heaviest = 0;
        for (let row = 0; row < thread.rows; row++) {
            thread.byState[thread.state[row]] += thread.weight[row];
            heaviest = Math.max(heaviest, thread.weight[row]);
        }
        thread.longest = Math.max(exported.slot, heaviest);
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
    return { ...facts, time, weight, stack, state: new Uint8Array(rows), longest, tids };
}

/** @param {string} json */
export async function readProfile(json) {
    /** @type {Exported} */
    const exported = JSON.parse(json);
    const [packedStacks, packedFrames, packedRows] = await Promise.all(
        [exported.stacks, exported.frames, exported.rows].map(Packed.open),
    );
    const stacks = readStacks(packedStacks, exported.stackCount);
    const frames = readFrames(packedFrames, exported.frameCount);
    const threads = readThreads(packedRows, exported, stacks.nodeOf);
    const calls = mergeTree(stacks.tree, frames.fn);

    const span = { from: exported.session.from, to: exported.session.to };
    const zones = await readZones(exported.zones);
    span.to = Math.max(span.to, zones.end);
    for (const { time, rows, weight } of threads) {
        if (!rows) continue;
        span.from = Math.min(span.from, time[0]);
        span.to = Math.max(span.to, time[rows - 1] + Math.max(exported.slot, weight[rows - 1]));
    }
    /** @type {Fn} */
    const noFunction = { name: "[no frames]", place: "", kind: "mark" };
    return {
        session: exported.session,
        losses: exported.losses,
        processes: exported.processes,
        slot: exported.slot,
        functions: [noFunction, ...exported.functions],
        /** @type {SourceFile[]} */
        files: [{ path: "" }, ...exported.files],
        frames,
        /** @type {Tree} Labelled by frame. */
        stacks: stacks.tree,
        /** @type {Tree} Labelled by function. */
        calls: calls.tree,
        /** Each stack's node in `calls`. */
        callOf: calls.nodeOf,
        threads,
        gils: await Promise.all(exported.gils.map(readGil)),
        zones,
        zoneSets: exported.zoneSets,
        span,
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
