// The rows of the timeline, and their order.

/** @import { Gil, Process, Profile, Thread } from "./profile.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Curve } from "./memory.js" */
/** @import { Counter, ZoneRow, Zones } from "./zones.js" */
import { byteSize, counted } from "./format.js";
import { CURVE_HEIGHT } from "./memory_canvas.js";
import { COUNTER_HEIGHT, LEVEL_HEIGHT, MOST_LEVELS } from "./zone_canvas.js";
import { LANES, firstWhere } from "./zones.js";

export const TRACK_HEIGHT = 24;

/** With more than about fit on a screen, the busiest come first. */
const THREADS_IN_VIEW = 10;

/**
 * @typedef {object} Track
 * @property {string} name
 * @property {string} id Shown after the name.
 * @property {string} about For the tooltip.
 * @property {Thread[]} threads What it draws, and what a click on it picks.
 * @property {Gil} [gil] That of its process. A track with no threads draws it.
 * @property {ZoneRow[]} [zoneRows] Those that it draws, from the top. It then has no threads.
 * @property {Counter} [counter] The same for a counter.
 * @property {Curve} [curve] The same for its process's RSS or heap.
 * @property {Thread} [owner] The thread whose zones it draws.
 * @property {Track[]} attached Those that are shown right below it.
 * @property {number} height
 * @property {number} top Set while it is shown.
 * @property {number} total By the measure; of a GIL, the time that it was held.
 * @property {number} busy What it is ordered by.
 * @property {number} start
 * @property {Track[]} children
 * @property {boolean} nested
 * @property {boolean} open
 */

/**
 * @param {Pick<Track, "name" | "id" | "about" | "threads"> & Partial<Track>} facts
 * @returns {Track}
 */
function makeTrack(facts) {
    return {
        total: 0,
        busy: 0,
        start: facts.threads.reduce((first, thread) => Math.min(first, thread.from), Infinity),
        children: [],
        attached: [],
        height: TRACK_HEIGHT,
        top: 0,
        nested: false,
        open: true,
        ...facts,
    };
}

/**
 * @param {Thread[]} threads
 * @param {Pick<Measure, "series" | "counted">} measure
 */
function weightOf(threads, { series, counted: counts }) {
    let sum = 0;
    for (const { bySeries } of threads)
        bySeries[series.index].byState.forEach(
            (weight, state) => (sum += counts[state] ? weight : 0),
        );
    return sum;
}

/** @param {Gil} gil */
function gilTrack(gil) {
    const about = "Which thread held the global interpreter lock";
    const total = gil.weight.reduce((sum, time) => sum + time, 0);
    return makeTrack({
        name: "GIL",
        id: "held",
        about,
        threads: [],
        gil,
        nested: true,
        total,
        start: -1,
        busy: Infinity,
    });
}

/**
 * @param {Zones} zones
 * @param {number} lane
 * @param {number} id Of a thread, or for spans of a process.
 * @param {Thread} [owner]
 * @returns {Track[]} One, or none.
 */
function zoneTracks(zones, lane, id, owner) {
    const rows = zones.rowsOf(lane, id);
    if (!rows.length) return [];
    const zoneRows = rows.slice(0, MOST_LEVELS);
    const { name, about } = LANES[lane];
    const hidden = rows.length - zoneRows.length;
    const height = zoneRows.length * LEVEL_HEIGHT + 5;
    const more = hidden ? `${counted(hidden, "more row")} not drawn` : "";
    return [
        makeTrack({ name, id: more, about, threads: [], zoneRows, owner, height, nested: true }),
    ];
}

/**
 * @param {Zones} zones
 * @param {Thread} thread
 */
function threadZoneTracks(zones, thread) {
    return LANES.flatMap(({ ofProcess }, lane) =>
        ofProcess ? [] : zoneTracks(zones, lane, thread.id, thread),
    );
}

/**
 * Its spans and its counters.
 * @param {Zones} zones
 * @param {number} process
 */
function processZoneTracks(zones, process) {
    const spans = LANES.findIndex(({ ofProcess }) => ofProcess);
    const counters = zones.counters.filter((counter) => counter.process === process);
    return [
        ...zoneTracks(zones, spans, process),
        ...counters.map((counter) => {
            const { name, subsystem } = zones.groups[counter.group];
            const facts = { name, id: subsystem, about: "A counter", threads: [], counter };
            return makeTrack({ ...facts, height: COUNTER_HEIGHT, nested: true });
        }),
    ];
}

/** @param {Curve} curve */
function curveTrack(curve) {
    const { name, owner, highest } = curve;
    const killed = name === "RSS" && owner.oomKilled ? ", OOM-killed" : "";
    const about =
        name === "RSS"
            ? "Resident memory: anonymous, then files, and above them what is swapped out"
            : "What the sampled allocations add up to, on the scale of the RSS";
    const facts = { name, id: `up to ${byteSize(highest)}${killed}`, about, threads: [], curve };
    return makeTrack({ ...facts, height: CURVE_HEIGHT, nested: true });
}

/**
 * A process with one thread is one track, unless others held its GIL.
 * @param {Process} process
 * @param {Thread[]} threads
 * @param {Zones} zones
 * @param {Curve[]} curves
 * @param {Gil} [gil]
 */
function processTrack({ id, name, pid, command }, threads, zones, curves, gil) {
    const children = threads.map((thread) =>
        makeTrack({
            name: thread.name || "thread",
            id: String(thread.tid),
            about: `Thread ${thread.tid} of ${name} (pid ${pid})`,
            threads: [thread],
            gil,
            nested: true,
            attached: threadZoneTracks(zones, thread),
        }),
    );
    const about = `Process ${pid}: ${command}`;
    const attached = [...processZoneTracks(zones, id), ...curves.map(curveTrack)];
    if (gil) children.push(gilTrack(gil));
    if (threads.length > 1 || (gil && gil.tids.length > 1))
        return makeTrack({ name, id: String(pid), about, threads, children, attached });
    // The kernel cuts a thread's name, which by default is the program's, to 15 bytes.
    const own = threads[0].name;
    const title = name.startsWith(own) || own === "MainThread" ? name : `${own} · ${name}`;
    attached.unshift(...children[0].attached);
    // A build has thousands of small processes.
    const open = attached.some(({ curve }) => !curve || curve.owner.notable);
    return makeTrack({ name: title, id: String(pid), about, threads, attached, open });
}

export class Tracks {
    /** @type {Track[]} Those that are not folded away, from the top. */
    shown = [];
    /** Of all that are shown. */
    height = 0;
    #processes;
    #overview;

    /** @param {Profile} profile */
    constructor({ processes, threads, gils, firstMeasure, zones, memory }) {
        /** @type {Map<number, Thread[]>} */
        const members = new Map(processes.map(({ id }) => [id, []]));
        for (const thread of threads) members.get(thread.process)?.push(thread);
        const gilOf = new Map(gils.map((gil) => [gil.process, gil]));
        this.#processes = processes.map((each) =>
            processTrack(
                each,
                members.get(each.id) ?? [],
                zones,
                memory.get(each.id) ?? [],
                gilOf.get(each.id),
            ),
        );
        const about = `${counted(threads.length, "thread")} with samples${zones.rows.length ? " or zones" : ""}`;
        const name = `All ${counted(processes.length, "process", "processes")}`;
        this.#overview = processes.length > 1 ? [makeTrack({ name, id: "", about, threads })] : [];
        this.busiestFirst = threads.length > THREADS_IN_VIEW;
        this.measure = firstMeasure;
        this.weigh(this.measure);
    }

    /** @param {Measure} measure */
    weigh(measure) {
        this.measure = measure;
        const isWall = measure.hasWaits && measure.name === "wall";
        const all = this.#processes.flatMap((track) => [track, ...track.children]);
        for (const track of [...this.#overview, ...all].filter(({ threads }) => threads.length)) {
            track.total = weightOf(track.threads, measure);
            // In wall time, all that live equally long are alike, so only running counts.
            track.busy = isWall
                ? weightOf(track.threads, { ...measure, counted: [true] })
                : track.total;
        }
        this.arrange();
    }

    /**
     * The number of the shown track at that height; past the last, their count.
     * @param {number} y
     */
    indexAt(y) {
        return firstWhere(this.shown.length, (i) => this.shown[i].top + this.shown[i].height > y);
    }

    /** Call it after changing the order, or whether a track is open. */
    arrange() {
        /** @type {(a: Track, b: Track) => number} */
        const order = (a, b) =>
            (this.busiestFirst ? 0 : a.start - b.start) ||
            b.busy - a.busy ||
            Number(a.id) - Number(b.id);
        /** @type {(track: Track) => Track[]} */
        const unfold = (track) =>
            track.open
                ? [track, ...track.attached, ...track.children.sort(order).flatMap(unfold)]
                : [track];
        this.shown = [...this.#overview, ...this.#processes.sort(order).flatMap(unfold)];
        this.height = 0;
        for (const track of this.shown) {
            track.top = this.height;
            this.height += track.height;
        }
    }
}
