// The profile in the page, as src/export/html/ writes it. All times are nanoseconds. Functions,
// files and frames are numbered from 1, and 0 means none.

/** @import { Category, ExportedCategory } from "./categories.js" */
/** @import { ExportedWaits } from "./charges.js" */
/** @import { Series } from "./measures.js" */
/** @import { ExportedMemory } from "./memory.js" */
/** @import { ExportedSeries, Rows, Samples } from "./series.js" */
/** @import { Tree } from "./tree.js" */
/** @import { ExportedZones } from "./zones.js" */
import { readCategory } from "./categories.js";
import { readCharges } from "./charges.js";
import { openCode } from "./code.js";
import { isDerived, listMeasures } from "./measures.js";
import { readMemory } from "./memory.js";
import { Packed } from "./packed.js";
import { readSeries, rowLength } from "./series.js";
import { orderTree } from "./tree.js";
import { readZones } from "./zones.js";

/**
 * @typedef {{from: number, to: number}} Span
 *
 * @typedef {object} FnFacts
 * @property {string} name
 * @property {string} [plain] Less what tells it from its namesakes.
 * @property {string} place Its library, or a managed function's file.
 * @property {string} [file] The source file of one that is not managed.
 * @property {number} [line]
 * @property {string} [package] The installed one that a managed function is of.
 *
 * @typedef {FnFacts & Category} Fn
 * @typedef {{id: number, first: number, pid: number, name: string, command: string}} Process One
 *     program. Those that a process ran one after another have the same `first`.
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
 * @property {boolean} allFrames Whether to start with them all.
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
 * @property {ExportedWaits} [waits]
 * @property {boolean} hasContexts Whether rows say which of `contexts` they were in.
 * @property {{zones: number[], labels: number[]}[]} contexts
 * @property {string[]} labels Each is "KEY=VALUE", from 1 on.
 * @property {string[]} code
 * @property {number} codeBlocks
 * @property {number} stackCount
 * @property {number} frameCount
 * @property {string[]} stacks
 * @property {string[]} frames
 * @property {string[]} sites Empty without memory measures.
 * @property {ExportedSeries[]} series
 *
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
    const traits = new Uint8Array(count + 1);
    const [fn, file, line] = [0, 1, 2].map(() => new Uint32Array(count + 1));
    for (let frame = 1; frame <= count; frame++) {
        fn[frame] = packed.next();
        file[frame] = packed.next();
        line[frame] = packed.next();
        traits[frame] = packed.next();
    }
    return { fn, file, line, traits };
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
    series.forEach(({ slot, ofTasks }, index) => {
        for (const thread of samples[index].filter(({ rows }) => rows && !ofTasks)) {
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
        exported.series.map((each) =>
            readSeries(each, exported.threads.length, exported.hasContexts, stacks.nodeOf),
        ),
    );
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
        /** @type {Tree} Labelled by frame, and as no transform has changed them. */
        stacks: stacks.tree,
        /** @type {Thread[]} */
        threads: exported.threads.map((facts, i) => ({
            ...facts,
            bySeries: samples.map((each) => each[i]),
        })),
        gils: await Promise.all(exported.gils.map(readGil)),
        zones,
        contexts: exported.contexts,
        labels: exported.labels,
        waits: exported.waits ? await readCharges(exported.waits) : null,
        code: await openCode(exported.code, exported.codeBlocks),
        span: spanOf(exported, samples, zones.end),
    };
}

/**
 * One that ran several programs counts once.
 * @param {Process[]} processes
 */
export function countProcesses(processes) {
    return new Set(processes.map(({ first }) => first)).size;
}
