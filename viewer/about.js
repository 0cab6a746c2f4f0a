// What the page says about the recording as a whole: its facts, its losses, or why it is empty.

/** @import { Measure, Series } from "./measures.js" */
/** @import { Profile } from "./profile.js" */
import { byId, definitions, make, showDialog } from "./dom.js";
import { byteSize, count, counted, duration, percent } from "./format.js";
import { isDerived } from "./measures.js";
import { countProcesses } from "./profile.js";

/**
 * @param {Profile} profile
 * @param {boolean} withReasons
 */
function lossesOf({ losses, samples: all }, withReasons) {
    const lines = [];
    if (losses.samples) lines.push(`${counted(losses.samples, "sample")} lost`);
    if (losses.zones) lines.push(`${counted(losses.zones, "zone")} lost`);
    if (losses.events) lines.push(`${counted(losses.events, "process event")} lost`);
    const cut = losses.stacks.reduce((sum, { samples }) => sum + samples, 0);
    if (cut) {
        const reasons = losses.stacks.map(({ reason, samples }) => `${count(samples)} ${reason}`);
        const line = `${counted(cut, "stack")} incomplete (${percent(cut, all)})`;
        lines.push(withReasons ? `${line}: ${reasons.join("; ")}` : line);
    }
    if (losses.symbols) lines.push(`${counted(losses.symbols, "frame")} with a lost name`);
    return [...lines, ...losses.notes.map(({ text }) => text)];
}

/**
 * @param {Profile} profile
 * @param {Series} series
 */
function measureOf({ measures }, series) {
    const measure = /** @type {Measure} */ (measures.find((each) => each.series === series));
    const { type, period, waits } = series;
    return {
        title: waits ? "on and off the CPU" : measure.title,
        every: type && period > 1 ? `one every ${measure.brief(period)}` : "",
    };
}

/**
 * Like "CPU time at 999 Hz" or "page-faults".
 * @param {Profile} profile
 * @param {Series} series
 */
function headlineOf(profile, series) {
    const { title } = measureOf(profile, series);
    return series.type ? title : `${title} at ${profile.session.rate} Hz`;
}

/**
 * @param {Profile} profile
 * @param {Series} series
 * @returns {[string, string][]}
 */
function factsOf(profile, series) {
    const { rate, engine } = profile.session;
    const { title, every } = measureOf(profile, series);
    const taken = count(series.samples) + (series.type ? "" : ` at ${rate} Hz`);
    return [
        ["Measure", title],
        ["Samples", [taken, every, `by the ${engine} engine`].filter(Boolean).join(", ")],
    ];
}

/** @param {Profile} profile */
function longestSlot({ series }) {
    return Math.max(...series.map(({ slot }) => slot));
}

/**
 * The highest of any one process.
 * @param {Profile} profile
 */
function peakRss({ memory }) {
    const curves = [...memory.values()].flat().filter(({ name }) => name === "RSS");
    return curves.reduce((most, { highest }) => Math.max(most, highest), 0);
}

/** @param {string[]} items */
function bullets(items) {
    const list = make("ul");
    for (const item of items) list.append(make("li", "", item));
    return list;
}

/** @param {Profile} profile */
export function showAbout(profile) {
    const { session, span, series, processes, threads, files, zones } = profile;
    const slot = longestSlot(profile);
    const firsts = new Map(processes.map(({ id, first }) => [id, first]));
    const threadCount = new Set(threads.map(({ process, tid }) => `${firsts.get(process)} ${tid}`))
        .size;
    /** @type {[string, string][]} */
    const facts = [
        ["Command", session.command],
        ["Started", new Date(session.startUnixMs).toLocaleString()],
        ["Length", duration(span.to - span.from)],
        ...series.flatMap((each) => (isDerived(each) ? [] : factsOf(profile, each))),
        [
            "Sampled",
            `${counted(threadCount, "thread")} in ${counted(countProcesses(processes), "process", "processes")}`,
        ],
    ];
    if (peakRss(profile)) facts.push(["Peak RSS", byteSize(peakRss(profile))]);
    if (session.recordings > 1)
        facts.push(["Merged from", counted(session.recordings, "recording")]);
    if (session.filtered) facts.push(["Filtered", "This page holds a selection of the recording."]);
    if (slot) facts.push(["Resolution", `${duration(slot)}; export with --from and --to for more`]);
    const more = "export with --from and --to for more";
    const zoneCount = zones.sums.reduce((sum, each) => sum + each.count, 0);
    if (zoneCount) facts.push(["Zones", count(zoneCount)]);
    if (zones.mergedBelow)
        facts.push(["Short zones", `Merged below ${duration(zones.mergedBelow)}; ${more}`]);
    if (zones.lacksTexts) facts.push(["Texts of zones", `Only the first are here; ${more}`]);

    if (profile.code.count)
        facts.push([
            "Machine code",
            `Of ${counted(profile.code.count, "function")}, inside this page`,
        ]);

    const losses = lossesOf(profile, true);
    const sources = files
        .filter(({ text }) => text !== undefined)
        .map(({ path, ranges }) => `${path} (${ranges ? "sampled code only" : "whole"})`);
    showDialog("about", "About this recording", [
        definitions(facts),
        make("h3", "", "Losses and warnings"),
        losses.length ? bullets(losses) : make("div", "", "None"),
        make("h3", "", "Source files inside this page"),
        sources.length ? bullets(sources.sort()) : make("div", "", "None"),
    ]);
}

/** @param {Profile} profile */
export function fillHeader(profile) {
    const { session, span, series } = profile;
    const slot = longestSlot(profile);
    const title = session.command || "Recording";
    document.title = `${title} · stackline`;
    Object.assign(byId("command"), { textContent: title, title });
    const facts = [
        duration(span.to - span.from),
        ...(peakRss(profile) ? [`peak RSS ${byteSize(peakRss(profile))}`] : []),
        ...series.filter((each) => !isDerived(each)).map((each) => headlineOf(profile, each)),
    ];
    if (slot) facts.push(`in steps of ${duration(slot)}`);
    if (session.filtered) facts.push("filtered");
    byId("facts").textContent = facts.join(" · ");

    const losses = lossesOf(profile, false);
    Object.assign(byId("losses"), { textContent: losses.join(" · "), hidden: !losses.length });
    for (const id of ["facts", "losses"])
        byId(id).addEventListener("click", () => showAbout(profile));
}

/** @param {Profile} profile */
export function explainEmpty({ session, firstMeasure }) {
    const ofTime = [
        "If the program was waiting, it used no CPU. Record with --idle to see where it waits.",
        `If it ended quickly, run it for longer, or sample faster than ${session.rate} Hz with --rate.`,
    ];
    const unfiltered = session.type ? [`No sample of ${firstMeasure.name} was taken.`] : ofTime;
    const filtered =
        "The options that select samples, like --focus and --from, may have left none.";
    byId("message").replaceChildren(
        make("h2", "", "This profile has no samples"),
        bullets(session.filtered ? [filtered, ...unfiltered] : unfiltered),
    );
}
