// The rows of the timeline, and their order.

/** @import { Gil, Process, Profile, Thread } from "./profile.js" */
/** @import { Measure } from "./states.js" */
import { counted } from "./format.js";
import { countedStates } from "./states.js";

/** With more than about fit on a screen, the busiest come first. */
const THREADS_IN_VIEW = 10;

/**
 * @typedef {object} Track
 * @property {string} name
 * @property {string} id Shown after the name.
 * @property {string} about For the tooltip.
 * @property {Thread[]} threads What it draws, and what a click on it picks.
 * @property {Gil} [gil] That of its process. A track with no threads draws it.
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
        nested: false,
        open: true,
        ...facts,
    };
}

/**
 * @param {Thread[]} threads
 * @param {Measure} measure
 */
function timeOf(threads, measure) {
    const counts = countedStates(measure);
    let sum = 0;
    for (const { byState } of threads)
        byState.forEach((time, state) => (sum += counts[state] ? time : 0));
    return sum;
}

/** @param {Gil} gil */
function gilTrack(gil) {
    const about = "Which thread held Python's global interpreter lock";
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
 * A process with one thread is one track, unless others held its GIL.
 * @param {Process} process
 * @param {Thread[]} threads
 * @param {Gil} [gil]
 */
function processTrack({ name, pid, command }, threads, gil) {
    const children = threads.map((thread) =>
        makeTrack({
            name: thread.name || "thread",
            id: String(thread.tid),
            about: `Thread ${thread.tid} of ${name} (pid ${pid})`,
            threads: [thread],
            gil,
            nested: true,
        }),
    );
    const about = `Process ${pid}: ${command}`;
    if (gil) children.push(gilTrack(gil));
    if (threads.length > 1 || (gil && gil.tids.length > 1))
        return makeTrack({ name, id: String(pid), about, threads, children });
    // The kernel cuts a thread's name, which by default is the program's, to 15 bytes.
    const own = threads[0].name;
    const title = name.startsWith(own) || own === "MainThread" ? name : `${own} · ${name}`;
    return makeTrack({ name: title, id: String(pid), about, threads });
}

export class Tracks {
    /** @type {Track[]} Those that are not folded away, from the top. */
    shown = [];
    #processes;
    #overview;

    /** @param {Profile} profile */
    constructor({ processes, threads, gils, session }) {
        /** @type {Map<number, Thread[]>} */
        const members = new Map(processes.map(({ id }) => [id, []]));
        for (const thread of threads) members.get(thread.process)?.push(thread);
        const gilOf = new Map(gils.map((gil) => [gil.process, gil]));
        this.#processes = processes.map((each) =>
            processTrack(each, members.get(each.id) ?? [], gilOf.get(each.id)),
        );
        const about = `${counted(threads.length, "thread")} with samples`;
        const name = `All ${counted(processes.length, "process", "processes")}`;
        this.#overview = processes.length > 1 ? [makeTrack({ name, id: "", about, threads })] : [];
        this.busiestFirst = threads.length > THREADS_IN_VIEW;
        this.measure = session.measure;
        this.weigh(this.measure);
    }

    /** @param {Measure} measure */
    weigh(measure) {
        this.measure = measure;
        const all = this.#processes.flatMap((track) => [track, ...track.children]);
        for (const track of [...this.#overview, ...all].filter(({ threads }) => threads.length)) {
            track.total = timeOf(track.threads, measure);
            // In wall time, all that live equally long are alike.
            track.busy = measure === "wall" ? timeOf(track.threads, "cpu") : track.total;
        }
        this.arrange();
    }

    /** Call it after changing the order, or whether a track is open. */
    arrange() {
        /** @type {(a: Track, b: Track) => number} */
        const order = (a, b) =>
            (this.busiestFirst ? 0 : a.start - b.start) ||
            b.busy - a.busy ||
            Number(a.id) - Number(b.id);
        const rows = this.#processes
            .sort(order)
            .flatMap((track) => [track, ...(track.open ? track.children.sort(order) : [])]);
        this.shown = [...this.#overview, ...rows];
    }
}
