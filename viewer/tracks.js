// The rows of the timeline, and their order.

/** @import { Gil, Process, Profile, Span, Thread } from "./profile.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Curve } from "./memory.js" */
/** @import { State } from "./store.js" */
/** @import { Counter, ZoneRow, Zones } from "./zones.js" */
import { firstWhere } from "./bisect.js";
import { byteSize, counted } from "./format.js";
import { CURVE_HEIGHT } from "./memory_canvas.js";
import { countProcesses } from "./profile.js";
import { remember } from "./remember.js";
import { rowsIn, weightIn } from "./series.js";
import { Names } from "./shorten.js";
import { COUNTER_HEIGHT, LEVEL_HEIGHT, MOST_LEVELS } from "./zone_canvas.js";
import { LANES } from "./zones.js";

export const TRACK_HEIGHT = 24;

/**
 * @typedef {object} Track
 * @property {string} name
 * @property {string} id Shown after the name.
 * @property {string} about For the tooltip.
 * @property {Thread[]} threads What it draws, and what a click on it picks.
 * @property {Process | Thread} [subject] What a search finds it by.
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
 * Its weight by the measure, and the part of that in which it ran.
 * @param {Thread} thread
 * @param {Measure} measure
 * @param {Span | null} range
 */
function weightOf(thread, { series, counted: counts }, range) {
    const samples = thread.bySeries[series.index];
    const byState = range ? new Float64Array(counts.length) : samples.byState;
    const [first, end] = range ? rowsIn(samples, range) : [0, 0];
    for (let row = first; range && row < end; row++)
        byState[samples.state[row]] += weightIn(samples, row, range);
    return {
        total: byState.reduce((sum, weight, state) => sum + (counts[state] ? weight : 0), 0),
        running: byState[0],
    };
}

/**
 * @param {Gil} gil
 * @param {Span | null} range
 */
function timeHeld({ time, weight }, range) {
    const { from, to } = range ?? { from: 0, to: Infinity };
    return time.reduce(
        (sum, start, row) =>
            sum + Math.max(0, Math.min(to, start + weight[row]) - Math.max(from, start)),
        0,
    );
}

/**
 * A program that ran with several commands, as a compiler does, is named with its arguments.
 * @param {Process[]} processes
 */
function titlesOf(processes) {
    /** @type {Map<string, Set<string>>} */
    const commands = new Map();
    for (const { name, command } of processes)
        commands.set(name, (commands.get(name) ?? new Set()).add(command));
    return processes.map(({ name, command }) =>
        commands.get(name)?.size === 1
            ? name
            : name + command.replace(/^[^ ]*/, "").replace(/ [^ ]*\//g, " "),
    );
}

/** @param {Gil} gil */
function gilTrack(gil) {
    const about = "Which thread held the global interpreter lock";
    return makeTrack({
        name: "GIL",
        id: "held",
        about,
        threads: [],
        gil,
        nested: true,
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
 * @param {Process} subject
 * @param {string} name
 * @param {Thread[]} threads
 * @param {Zones} zones
 * @param {Curve[]} curves
 * @param {Gil} [gil]
 */
function processTrack(subject, name, threads, zones, curves, gil) {
    const { id, pid, command } = subject;
    const children = threads.map((thread) =>
        makeTrack({
            name: thread.name || "thread",
            id: String(thread.tid),
            about: `Thread ${thread.tid} of ${name} (pid ${pid})`,
            threads: [thread],
            subject: thread,
            gil,
            nested: true,
            attached: threadZoneTracks(zones, thread),
        }),
    );
    const about = `Process ${pid}: ${command}`;
    const attached = [...processZoneTracks(zones, id), ...curves.map(curveTrack)];
    if (gil) children.push(gilTrack(gil));
    if (threads.length > 1 || (gil && gil.tids.length > 1))
        return makeTrack({ name, id: String(pid), about, threads, subject, children, attached });
    // The kernel cuts a thread's name, which by default is the program's, to 15 bytes.
    const own = threads[0].name;
    const title = name.startsWith(own) || own === "MainThread" ? name : `${own} · ${name}`;
    attached.unshift(...children[0].attached);
    // A build has thousands of small processes.
    const open = attached.some(({ curve }) => !curve || curve.owner.notable);
    return makeTrack({ name: title, id: String(pid), about, threads, subject, attached, open });
}

export class Tracks {
    /** @type {Track[]} Those that are not folded away, from the top. */
    shown = [];
    /** Of all that are shown. */
    height = 0;
    #processes;
    #overview;

    #busiestFirst = false;
    /** Sets each track's totals. */
    weigh = remember(this.#weigh.bind(this));
    /** @type {(measure: Measure, range: Span | null, busiestFirst: boolean) => void} After `weigh`. */
    order = remember((_measure, _range, busiestFirst) => {
        this.#busiestFirst = busiestFirst;
        this.arrange();
    });

    /**
     * @param {Profile} profile
     * @param {State} state
     */
    constructor({ processes, threads, gils, zones, memory }, { measure, range, busiestFirst }) {
        /** @type {Map<number, Thread[]>} */
        const members = new Map(processes.map(({ id }) => [id, []]));
        for (const thread of threads) members.get(thread.process)?.push(thread);
        const titles = titlesOf(processes);
        const gilOf = new Map(gils.map((gil) => [gil.process, gil]));
        this.#processes = processes.map((each, i) =>
            processTrack(
                each,
                titles[i],
                members.get(each.id) ?? [],
                zones,
                memory.get(each.id) ?? [],
                gilOf.get(each.id),
            ),
        );
        const about = `${counted(threads.length, "thread")} with samples${zones.rows.length ? " or zones" : ""}`;
        const name =
            countProcesses(processes) > 1
                ? `All ${counted(countProcesses(processes), "process", "processes")}`
                : `All ${counted(processes.length, "program")}`;
        this.#overview = processes.length > 1 ? [makeTrack({ name, id: "", about, threads })] : [];
        this.names = new Names(() => this.#all.map((track) => track.name));
        this.weigh(measure, range);
        this.order(measure, range, busiestFirst);
    }

    get #all() {
        return [
            ...this.#overview,
            ...this.#processes.flatMap((track) => [track, ...track.children]),
        ];
    }

    /**
     * @param {Measure} measure
     * @param {Span | null} range
     */
    #weigh(measure, range) {
        const threads = this.#processes.flatMap((track) => track.threads);
        const weights = new Map(
            threads.map((thread) => [thread, weightOf(thread, measure, range)]),
        );
        // In wall time, all that live equally long are alike, so only running counts.
        const key = measure.hasWaits && measure.name === "wall" ? "running" : "total";
        for (const track of this.#all) {
            /** @param {"total" | "running"} part */
            const sum = (part) =>
                track.threads.reduce((all, thread) => all + (weights.get(thread)?.[part] ?? 0), 0);
            if (track.threads.length) [track.total, track.busy] = [sum("total"), sum(key)];
            else if (track.gil) track.total = timeHeld(track.gil, range);
        }
    }

    /**
     * Unfolds the process, and gives the track that stands for it or for the thread.
     * @param {Process | Thread} subject
     */
    uncover(subject) {
        const process = this.#processes.find(
            (track) =>
                track.subject === subject || track.threads.some((thread) => thread === subject),
        );
        if (process) process.open = true;
        this.arrange();
        return process?.children.find((track) => track.subject === subject) ?? process;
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
            (this.#busiestFirst ? 0 : a.start - b.start) ||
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
