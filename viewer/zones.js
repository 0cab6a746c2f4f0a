// The zones in the page, as src/export/html/zones.c writes them. Events of one subsystem and name
// are one group. Groups are numbered from 1, with gaps.

/** @import { Span } from "./profile.js" */
import { firstWhere } from "./bisect.js";
import { Packed } from "./packed.js";

/**
 * @typedef {object} Group
 * @property {number} id
 * @property {string} name
 * @property {string} subsystem
 * @property {string} file
 * @property {number} line
 * @property {number} colour 0xrrggbb, or 0.
 *
 * @typedef {object} Sum What one group's zones add up to.
 * @property {number} group
 * @property {number} count
 * @property {number} open
 * @property {number} self
 * @property {number} total
 * @property {number} ended How many have a length, and so are in the next three.
 * @property {number} median
 * @property {number} p99
 * @property {number} max
 *
 * @typedef {{lane: number, owner: number, depth: number, boxes: number}} RowFacts
 * @typedef {{process: number, group: number, time: number[], value: number[]}} CounterFacts
 * @typedef {CounterFacts & {least: number, most: number}} Counter
 *
 * @typedef {object} ExportedZones
 * @property {string[]} boxes
 * @property {number} mergedBelow The length under which zones are merged, or 0.
 * @property {boolean} lacksTexts
 * @property {RowFacts[]} rows
 * @property {string[]} texts
 * @property {CounterFacts[]} counters
 * @property {Sum[]} sums Over the whole page, merged or not.
 * @property {Group[]} groups
 *
 * @typedef {object} Boxes In order of time, and without overlap.
 * @property {Float64Array} start
 * @property {Float64Array} end
 * @property {Uint32Array} group 0 for a merged box of several groups.
 * @property {Uint16Array} flags
 * @property {Uint32Array} detail The number of its text, or how many were merged.
 * @property {Float64Array} length That of the whole zone, or of all that were merged.
 * @property {Map<number, Span>} wholes By box that is the last part of a zone: all of that.
 *
 * @typedef {RowFacts & Boxes} ZoneRow
 * @typedef {Awaited<ReturnType<typeof readZones>>} Zones
 */

export const LANES = [
    { name: "Zones", about: "The zones of this thread", ofProcess: false },
    { name: "Markers", about: "From this thread's marker files", ofProcess: false },
    { name: "Spans", about: "Zones that may overlap, or end on another thread", ofProcess: true },
    { name: "Marks", about: "Moments that this thread marked", ofProcess: false },
];
export const SPANS_LANE = 2;
export const MARKS_LANE = 3;

/** The bits of a box's flags. */
export const BOX = {
    ending: 3,
    counts: 4,
    recursive: 8,
    hasLength: 16,
    hasText: 32,
    otherLength: 64,
    merged: 128,
    isPart: 256,
};
export const ENDING = { ended: 0, suspended: 1, open: 2, lost: 3 };

/**
 * The box that is nearest to that time, if it is within `reach`; else -1.
 * @param {ZoneRow} row
 * @param {number} time
 * @param {number} reach
 */
export function boxNear({ boxes, start, end }, time, reach) {
    const next = firstWhere(boxes, (i) => end[i] >= time);
    const ahead = next < boxes ? start[next] - time : Infinity;
    const behind = next ? time - end[next - 1] : Infinity;
    if (Math.min(ahead, behind) > reach) return -1;
    return ahead <= behind ? next : next - 1;
}

/**
 * @param {Packed} packed
 * @param {RowFacts[]} facts
 * @returns {ZoneRow[]}
 */
function readRows(packed, facts) {
    const rows = facts.map((each) => ({
        ...each,
        start: new Float64Array(each.boxes),
        end: new Float64Array(each.boxes),
        group: new Uint32Array(each.boxes),
        flags: new Uint16Array(each.boxes),
        detail: new Uint32Array(each.boxes),
        length: new Float64Array(each.boxes),
        wholes: new Map(),
    }));
    const filled = new Uint32Array(rows.length);
    for (let left = rows.reduce((sum, row) => sum + row.boxes, 0); left > 0; left--) {
        const number = packed.next();
        const { start, end, group, flags, detail, length, wholes } = rows[number];
        const box = filled[number]++;
        start[box] = (box ? end[box - 1] : 0) + packed.next();
        length[box] = packed.next();
        end[box] = start[box] + length[box];
        group[box] = packed.next();
        flags[box] = packed.next();
        if (flags[box] & (BOX.hasText | BOX.merged)) detail[box] = packed.next();
        if (flags[box] & (BOX.otherLength | BOX.merged)) length[box] = packed.next();
        if (flags[box] & BOX.isPart)
            wholes.set(box, { from: start[box] - packed.next(), to: end[box] + packed.next() });
    }
    return rows;
}

/** @param {ExportedZones} exported */
export async function readZones({ boxes, ...exported }) {
    const rows = readRows(await Packed.open(boxes), exported.rows);
    /** @type {Map<string, ZoneRow[]>} */
    const lanes = new Map();
    for (const row of [...rows].sort((a, b) => a.depth - b.depth)) {
        const key = `${row.lane} ${row.owner}`;
        if (!lanes.get(key)?.push(row)) lanes.set(key, [row]);
    }
    /** @type {Group[]} */
    const groups = [];
    for (const group of exported.groups) groups[group.id] = group;
    const counters = exported.counters.map((counter) => ({
        ...counter,
        least: counter.value.reduce((least, each) => Math.min(least, each)),
        most: counter.value.reduce((most, each) => Math.max(most, each)),
    }));
    const ends = [...rows.map((row) => row.end), ...counters.map(({ time }) => time)];
    return {
        ...exported,
        rows,
        groups,
        counters,
        end: ends.reduce((last, times) => Math.max(last, times.at(-1) ?? 0), 0),
        /** @type {(lane: number, owner: number) => ZoneRow[]} From the outermost on. */
        rowsOf: (lane, owner) => lanes.get(`${lane} ${owner}`) ?? [],
    };
}
