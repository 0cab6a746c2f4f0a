// What the page can count. A series is the samples of one type, and a measure counts some of them.

import { byteSize, count, duration, instant, roundedCount } from "./format.js";
import { STATES } from "./states.js";

/**
 * @typedef {object} Series
 * @property {number} index Among the page's.
 * @property {number} type 0 for the time of threads or tasks. Other samples are instants.
 * @property {string} name Of its measure. With `waits` it has several.
 * @property {string} title For a sentence.
 * @property {"" | "allocated" | "allocations" | "peak" | "live"} heap Which memory measure it is. The
 *     samples of the last two are the blocks held at `moment`, each at the time of its allocation.
 * @property {number} moment
 * @property {boolean} atExit Whether that is the exit of each process.
 * @property {"nanoseconds" | "count" | "bytes"} unit Of its weights.
 * @property {number} period The weight between two samples; 0 where it is not fixed.
 * @property {number} samples
 * @property {boolean} waits Whether it is the time of threads, on and off the CPU.
 * @property {boolean} ofTasks
 * @property {boolean} hasStates Whether its samples have states.
 * @property {boolean} hasCode Whether they have instructions.
 * @property {number} slot The time that a row covers, or 0 if each is one sample.
 *
 * @typedef {object} Measure
 * @property {string} name As --measure spells it.
 * @property {string} label For a button.
 * @property {string} title For a sentence.
 * @property {Series} series
 * @property {Series} drawn The one to lay out in time. Tasks run side by side, so for them it is that
 *     of their threads.
 * @property {boolean[]} counted By state.
 * @property {boolean} hasWaits Whether it counts any.
 * @property {(weight: number) => string} brief Like "1.50 s", "1.50 MiB" or "1,500".
 * @property {(weight: number) => string} full The same, and of what, unless that is time.
 * @property {(word: string) => string} heading For brief weights. It says what a bare count is of.
 */

/** @type {Record<string, {label: string, title: string, counts: (state: string) => boolean}>} */
const OF_TIME = {
    wall: { label: "Wall", title: "wall time", counts: () => true },
    cpu: { label: "CPU", title: "CPU time", counts: (state) => state === "running" },
    "off-cpu": {
        label: "Off CPU",
        title: "time off the CPU",
        counts: (state) => state !== "running",
    },
    "gil-wait": {
        label: "GIL wait",
        title: "time waiting for the GIL",
        counts: (state) => state === "gil",
    },
    task: { label: "Tasks", title: "time of tasks", counts: () => true },
};

const HEAP_LABELS = {
    allocated: "Allocated",
    allocations: "Allocations",
    peak: "Peak",
    live: "Live",
};

/**
 * Whether it is another view of the samples of another series.
 * @param {Series} series
 */
export function isDerived({ heap, ofTasks }) {
    return ofTasks || (heap !== "" && heap !== "allocated");
}

/**
 * When the blocks of `peak` or `live` were held, like "at the end"; for other series, nothing.
 * @param {Series} series
 */
export function heldWhen({ heap, moment, atExit }) {
    if (heap === "peak") return `at the peak (${instant(moment, 1e6)})`;
    return heap === "live" ? (atExit ? "at exit" : "at the end") : "";
}

/**
 * @param {Series} series
 * @param {string} name
 */
function describeType(series, name) {
    const { heap } = series;
    const held = heldWhen(series);
    const noun = held ? `held ${held}` : name;
    const title = held
        ? `memory ${noun}`
        : heap === "allocated"
          ? "memory allocated"
          : series.title;
    return { label: heap ? HEAP_LABELS[heap] : name, title, noun, counts: () => true };
}

const FORMATS = { nanoseconds: duration, count: roundedCount, bytes: byteSize };

/**
 * @param {Series} series
 * @param {string} name
 * @param {Series} drawn
 * @returns {Measure}
 */
function makeMeasure(series, name, drawn) {
    const { label, title, noun, counts } = series.type
        ? describeType(series, name)
        : { ...OF_TIME[name], noun: name };
    const brief = FORMATS[series.unit];
    const exact = series.unit === "count" ? count : brief;
    return {
        name,
        label,
        title,
        series,
        drawn,
        counted: STATES.map(({ key }) => !series.waits || counts(key)),
        hasWaits: series.waits && name !== "cpu",
        brief,
        full: series.type ? (weight) => `${exact(weight)} ${noun}` : brief,
        heading: (word) => (series.unit === "count" ? `${word} ${name}` : word),
    };
}

/**
 * @param {Series[]} all
 * @param {boolean} hasGil
 */
export function listMeasures(all, hasGil) {
    const ofThreads = ["wall", "cpu", "off-cpu", ...(hasGil ? ["gil-wait"] : [])];
    return all.flatMap((series) =>
        (series.waits ? ofThreads : [series.name]).map((name) =>
            makeMeasure(series, name, series.ofTasks ? all[0] : series),
        ),
    );
}
