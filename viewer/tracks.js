// The rows of the timeline, and their order.

/** @import { Process, Profile, Thread } from "./profile.js" */
import { counted } from "./format.js";

/** With more than about fit on a screen, the busiest come first. */
const THREADS_IN_VIEW = 10;

/**
 * @typedef {object} Track
 * @property {string} name
 * @property {string} id Shown after the name.
 * @property {string} about For the tooltip.
 * @property {Thread[]} threads What it draws, and what a click on it picks.
 * @property {number} total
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
        total: facts.threads.reduce((sum, thread) => sum + thread.total, 0),
        start: facts.threads.reduce((first, thread) => Math.min(first, thread.from), Infinity),
        children: [],
        nested: false,
        open: true,
        ...facts,
    };
}

/**
 * A process with one thread is one track.
 * @param {Process} process
 * @param {Thread[]} threads
 */
function processTrack({ name, pid, command }, threads) {
    const children = threads.map((thread) =>
        makeTrack({
            name: thread.name || "thread",
            id: String(thread.tid),
            about: `Thread ${thread.tid} of ${name} (pid ${pid})`,
            threads: [thread],
            nested: true,
        }),
    );
    const about = `Process ${pid}: ${command}`;
    if (threads.length > 1) return makeTrack({ name, id: String(pid), about, threads, children });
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
    constructor({ processes, threads }) {
        /** @type {Map<number, Thread[]>} */
        const members = new Map(processes.map(({ id }) => [id, []]));
        for (const thread of threads) members.get(thread.process)?.push(thread);
        this.#processes = processes.map((each) => processTrack(each, members.get(each.id) ?? []));
        const about = `${counted(threads.length, "thread")} with samples`;
        const name = `All ${counted(processes.length, "process", "processes")}`;
        this.#overview = processes.length > 1 ? [makeTrack({ name, id: "", about, threads })] : [];
        this.busiestFirst = threads.length > THREADS_IN_VIEW;
        this.arrange();
    }

    /** Call it after changing the order, or whether a track is open. */
    arrange() {
        /** @type {(a: Track, b: Track) => number} */
        const order = (a, b) =>
            (this.busiestFirst ? 0 : a.start - b.start) ||
            b.total - a.total ||
            Number(a.id) - Number(b.id);
        const rows = this.#processes
            .sort(order)
            .flatMap((track) => [track, ...(track.open ? track.children.sort(order) : [])]);
        this.shown = [...this.#overview, ...rows];
    }
}
