// The tables of `report --by line`, `module`, `thread`, `process` and `label`, and that of own code.

/** @import { Profile, Thread } from "./profile.js" */
/** @import { Report, ReportRow } from "./report_table.js" */
/** @import { Store } from "./store.js" */
import { byId, fillSwitch, placeOf } from "./dom.js";
import { ReportTable } from "./report_table.js";
import { eachSelected, heaviestFirst, sumByKey, sumInnermost } from "./totals.js";
import { libraryOf, ownFunctions } from "./transform.js";

/** @typedef {Pick<Report, "titles" | "rows">} Table */

/**
 * @param {Store} store
 * @returns {Table}
 */
function rankOwnCode({ profile, totals }) {
    const own = ownFunctions(profile);
    const self = sumInnermost(totals, own);
    const rows = heaviestFirst(totals.fnTotal)
        .filter((fn) => own[fn])
        .sort((a, b) => self[b] - self[a])
        .map((fn) => {
            const facts = profile.functions[fn];
            return {
                cells: [self[fn], totals.fnTotal[fn], placeOf(facts), facts.name],
                colour: facts.colour,
                choice: { fn },
            };
        });
    return { titles: ["With libraries", "Total", "File", "Own function"], rows };
}

/**
 * @param {Store} store
 * @param {(frame: number) => string} keyOf Empty for a frame that has no row.
 * @param {(frame: number) => Pick<ReportRow, "cells" | "choice">} describe
 */
function rankFrames({ profile, frames, totals }, keyOf, describe) {
    const [numbers, examples] = [new Map([["", 0]]), [0]];
    const keys = profile.frames.fn.map((fn, frame) => {
        const key = fn && profile.functions[fn].kind !== "root" ? keyOf(frame) : "";
        if (!numbers.has(key)) numbers.set(key, examples.push(frame) - 1);
        return numbers.get(key) ?? 0;
    });
    const { self, total } = sumByKey(frames, totals, keys, examples.length);
    return heaviestFirst(total)
        .sort((a, b) => self[b] - self[a])
        .map((key) => {
            const { cells, choice } = describe(examples[key]);
            const { colour } = profile.functions[profile.frames.fn[examples[key]]];
            return { cells: [self[key], total[key], ...cells], colour, choice };
        });
}

/**
 * @param {Store} store
 * @returns {Table}
 */
function rankLines(store) {
    const { frames, files, functions } = store.profile;
    const rows = rankFrames(
        store,
        (frame) => `${frames.fn[frame]} ${frames.file[frame]} ${frames.line[frame]}`,
        (frame) => {
            const [fn, line] = [frames.fn[frame], frames.line[frame]];
            const file = files[frames.file[frame]].path.replace(/^.*\//, "");
            return {
                cells: [line ? `${file}:${line}` : functions[fn].place, functions[fn].name],
                choice: { fn, line, tab: "source" },
            };
        },
    );
    return { titles: ["Self", "Total", "Line", "Function"], rows };
}

/**
 * @param {Store} store
 * @returns {Table}
 */
function rankLibraries(store) {
    const { frames, functions } = store.profile;
    const nameOf = (/** @type {number} */ frame) => libraryOf(functions[frames.fn[frame]]);
    const rows = rankFrames(store, nameOf, (frame) => ({ cells: [nameOf(frame)] }));
    return { titles: ["Self", "Total", "Library, package or file"], rows };
}

/**
 * @param {Store} store
 * @param {(thread: Thread) => number} keyOf
 */
function groupThreads({ selection }, keyOf) {
    /** @type {Map<number, {weight: number, threads: Set<Thread>}>} */
    const groups = new Map();
    for (const thread of selection.threads) {
        const group = groups.get(keyOf(thread)) ?? { weight: 0, threads: new Set() };
        eachSelected(
            { ...selection, threads: [thread] },
            (_samples, _row, weight) => (group.weight += weight),
        );
        group.threads.add(thread);
        groups.set(keyOf(thread), group);
    }
    return [...groups]
        .filter(([, { weight }]) => weight)
        .sort(([, a], [, b]) => b.weight - a.weight);
}

/**
 * @param {Store} store
 * @returns {Table}
 */
function rankThreads(store) {
    const rows = groupThreads(store, ({ id }) => id).map(([, { weight, threads }]) => {
        const [{ name, tid }] = threads;
        return { cells: [weight, String(tid), name || "thread"], choice: { picked: threads } };
    });
    return { titles: ["Total", "TID", "Thread"], rows };
}

/**
 * @param {Store} store
 * @returns {Table}
 */
function rankProcesses(store) {
    const processes = new Map(store.profile.processes.map((process) => [process.id, process]));
    const rows = groupThreads(store, ({ process }) => process).map(([id, { weight, threads }]) => {
        const { pid = 0, command = "", name = "" } = processes.get(id) ?? {};
        return { cells: [weight, String(pid), command || name], choice: { picked: threads } };
    });
    return { titles: ["Total", "PID", "Command"], rows };
}

/**
 * @param {Store} store
 * @returns {Table}
 */
function rankLabels({ profile, selection }) {
    const [byContext, byLabel] = [profile.contexts, profile.labels].map(
        ({ length }) => new Float64Array(length),
    );
    eachSelected(selection, ({ context }, row, weight) => (byContext[context[row]] += weight));
    profile.contexts.forEach(({ labels }, context) =>
        labels.forEach((label) => (byLabel[label] += byContext[context])),
    );
    const rows = heaviestFirst(byLabel).map((label) => ({
        cells: [byLabel[label], profile.labels[label]],
        choice: { label },
    }));
    return { titles: ["Total", "Label"], rows };
}

/** @param {Profile} profile */
function listRankings(profile) {
    /** @type {[boolean, string, string, (store: Store) => Table][]} */
    const all = [
        [ownFunctions(profile).includes(1), "own", "Own code", rankOwnCode],
        [true, "line", "Lines", rankLines],
        [true, "module", "Libraries", rankLibraries],
        [true, "thread", "Threads", rankThreads],
        [profile.processes.length > 1, "process", "Processes", rankProcesses],
        [profile.labels.length > 1, "label", "Labels", rankLabels],
    ];
    return all
        .filter(([isThere]) => isThere)
        .map(([, value, label, rank]) => ({ value, label, title: "", rank }));
}

export class Rankings extends ReportTable {
    /** @param {Store} store */
    constructor(store) {
        const choices = listRankings(store.profile);
        const chosen = () =>
            choices.find(({ value }) => value === store.state.ranking) ?? choices[0];
        super("rankings", store, () => {
            const { weight, measure } = store.totals;
            return { ...chosen().rank(store), whole: weight, format: measure.brief, remark: "" };
        });
        const show = fillSwitch(byId("ranked-by"), choices, (ranking) => store.update({ ranking }));
        this.showChosen = () => show(chosen().value);
    }

    /** @override */
    render() {
        this.showChosen();
        super.render();
    }
}
