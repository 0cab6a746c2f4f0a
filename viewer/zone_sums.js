// What the zones of the selected time and threads add up to, by the rules of `report --by zone`.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Sum, ZoneRow } from "./zones.js" */
import { firstWhere } from "./bisect.js";
import { BOX, ENDING, MARKS_LANE, SPANS_LANE } from "./zones.js";

/** @typedef {Sum & {lengths: number[]}} Tally */

/**
 * A merged box adds to no group, but takes from the self time of the zone around it.
 * @param {(group: number) => Tally} tallyOf
 * @param {ZoneRow} row
 * @param {ZoneRow | undefined} outer
 * @param {Span} range
 */
function addRow(tallyOf, { boxes, start, end, group, flags, length }, outer, { from, to }) {
    let around = outer ? firstWhere(outer.boxes, (i) => outer.end[i] > from) : 0;
    let box = firstWhere(boxes, (i) => end[i] > from || start[i] >= from);
    for (; box < boxes && start[box] < to; box++) {
        let inside = Math.min(end[box], to) - Math.max(start[box], from);
        if (flags[box] & BOX.merged) inside *= length[box] / (end[box] - start[box] || 1);
        if (outer && inside) {
            while (around < outer.boxes - 1 && outer.end[around] <= start[box]) around++;
            if (!(outer.flags[around] & BOX.merged)) tallyOf(outer.group[around]).self -= inside;
        }
        if (flags[box] & BOX.merged) continue;
        const tally = tallyOf(group[box]);
        tally.self += inside;
        if (flags[box] & BOX.counts) tally.count++;
        if ((flags[box] & BOX.ending) === ENDING.open) tally.open++;
        if (!(flags[box] & BOX.recursive)) tally.total += inside;
        if (flags[box] & BOX.hasLength) tally.lengths.push(length[box]);
    }
}

/**
 * @param {Tally} tally
 * @returns {Sum}
 */
function finish({ lengths, ...sum }) {
    const sorted = Float64Array.from(lengths).sort();
    /** @param {number} percent */
    const at = (percent) => sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? 0;
    const self = Math.max(0, sum.self);
    return { ...sum, self, ended: sorted.length, median: at(50), p99: at(99), max: at(100) };
}

/**
 * @param {Profile} profile
 * @param {ReadonlySet<Thread>} picked None means all.
 * @param {Span | null} range
 * @returns {Sum[]}
 */
export function sumZones({ zones, span }, picked, range) {
    if (!picked.size && !range) return zones.sums;
    /** @type {Map<number, Tally>} */
    const tallies = new Map();
    /** @param {number} group */
    const tallyOf = (group) => {
        let tally = tallies.get(group);
        if (!tally) {
            const zero = { count: 0, open: 0, self: 0, total: 0, ended: 0, median: 0, p99: 0 };
            tallies.set(group, (tally = { group, ...zero, max: 0, lengths: [] }));
        }
        return tally;
    };
    const ids = new Set([...picked].map(({ id }) => id));
    for (const row of zones.rows) {
        const nests = row.lane !== SPANS_LANE;
        if (row.lane === MARKS_LANE || (ids.size && !(nests && ids.has(row.owner)))) continue;
        const outer = nests ? zones.rowsOf(row.lane, row.owner)[row.depth - 1] : undefined;
        addRow(tallyOf, row, outer, range ?? { from: span.from, to: Infinity });
    }
    return [...tallies.values()].map(finish);
}
