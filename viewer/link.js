// The view as the part of a URL after "#". It names things as a user would, or by a hash of that, so
// that a link outlasts a new export. What it names that the page lacks is left out.

/** @import { Profile, Span } from "./profile.js" */
/** @import { State } from "./store.js" */
/** @import { Frames } from "./transform.js" */
import { remember } from "./remember.js";
import { TABS } from "./store.js";
import { hasTab } from "./toolbar.js";

/** @type {Frames[]} */
const FRAMES = ["own", "managed", "mixed", "all"];

/**
 * Keys for things in order, in which those that are alike get a number after them.
 * @param {string[]} wanted
 */
function makeKeys(wanted) {
    /** @type {Map<string, number>} */
    const seen = new Map();
    return wanted.map((key) => {
        const count = seen.get(key) ?? 0;
        seen.set(key, count + 1);
        return count ? `${key}_${count}` : key;
    });
}

/** @param {string} text */
function hashOf(text) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x1000193);
    return (hash >>> 0).toString(36);
}

const functionKeys = remember((/** @type {Profile} */ { functions }) =>
    makeKeys(functions.map(({ kind, place, name }) => hashOf(`${kind} ${place} ${name}`))),
);
const threadKeys = remember((/** @type {Profile} */ { threads }) =>
    makeKeys(threads.map(({ tid }) => String(tid))),
);

/**
 * In seconds. Samples are at whole nanoseconds, so rounding up changes no sum.
 * @param {Span | null} span
 */
function spellSpan(span) {
    return span
        ? [span.from, span.to]
              .map((ns) => (Math.ceil(ns) / 1e9).toFixed(9).replace(/\.?0+$/, ""))
              .join("-")
        : "";
}

/**
 * @param {string | null} text
 * @param {Span} whole
 */
function readSpan(text, whole) {
    const [from, to] = (text ?? "").split("-").map((seconds) => Math.round(Number(seconds) * 1e9));
    return from < to && from < whole.to && to > whole.from && Number.isFinite(to)
        ? { from, to }
        : null;
}

/**
 * @param {Profile} profile
 * @param {State} state
 */
function fieldsOf(profile, state) {
    const { transform, zooms } = state;
    const spell = (/** @type {number[]} */ fns) =>
        fns.map((fn) => functionKeys(profile)[fn]).join(".");
    const zone = profile.zones.groups[state.zone];
    return {
        tab: state.tab,
        measure: state.measure.name,
        range: spellSpan(state.range),
        window: state.window === profile.span ? "" : spellSpan(state.window),
        threads: state.picked.size
            ? threadKeys(profile)
                  .filter((_, i) => state.picked.has(profile.threads[i]))
                  .join(".")
            : "",
        zone: zone ? `${zone.subsystem}/${zone.name}` : "",
        label: profile.labels[state.label],
        search: state.query,
        function: state.fn === null ? "" : spell([state.fn]),
        line: String(state.line),
        zoom: spell(zooms.flame),
        inverted: spell(zooms.inverted),
        frames: transform.frames,
        hide: spell(transform.hidden),
        libraries: transform.hiddenLibraries.join("\n"),
        start: transform.start ? spell([transform.start]) : "",
        inlines: transform.foldsInlines ? "folded" : "",
        recursion: transform.foldsRecursion ? "folded" : "",
        by: state.ranking,
        assembly: state.assembly ? "" : "hidden",
        timeline: state.heat ? "heat" : "",
        order: state.busiestFirst ? "busiest" : "start",
    };
}

/**
 * Only what differs from the first view.
 * @param {Profile} profile
 * @param {State} first
 * @param {State} state
 */
export function spellLink(profile, first, state) {
    const usual = new Map(Object.entries(fieldsOf(profile, first)));
    const changed = Object.entries(fieldsOf(profile, state)).filter(
        ([key, value]) => value !== usual.get(key),
    );
    return String(new URLSearchParams(changed));
}

/**
 * @param {Profile} profile
 * @param {State} first
 * @param {string} link
 * @returns {Omit<State, "dark">}
 */
export function readLink(profile, first, link) {
    const fields = new URLSearchParams(link);
    const { span, threads, zones, measures, labels } = profile;
    /** @param {string} key */
    const functionsOf = (key) =>
        (fields.get(key)?.split(".") ?? [])
            .map((each) => functionKeys(profile).indexOf(each))
            .filter((fn) => fn >= 0);
    const tids = new Set(fields.get("threads")?.split("."));
    const window = readSpan(fields.get("window"), span);
    return {
        tab: TABS.find((tab) => tab === fields.get("tab") && hasTab(profile, tab)) ?? first.tab,
        measure: measures.find(({ name }) => name === fields.get("measure")) ?? first.measure,
        range: readSpan(fields.get("range"), span),
        window: window
            ? { from: Math.max(window.from, span.from), to: Math.min(window.to, span.to) }
            : span,
        picked: new Set(threads.filter((_, i) => tids.size && tids.has(threadKeys(profile)[i]))),
        zone:
            zones.groups.find(
                (group) => group && `${group.subsystem}/${group.name}` === fields.get("zone"),
            )?.id ?? 0,
        label: Math.max(0, labels.indexOf(fields.get("label") ?? "")),
        query: fields.get("search") ?? "",
        fn: functionsOf("function")[0] ?? null,
        line: Math.max(0, parseInt(fields.get("line") ?? "") || 0),
        zooms: { flame: functionsOf("zoom"), inverted: functionsOf("inverted") },
        transform: {
            frames:
                FRAMES.find((frames) => frames === fields.get("frames")) ?? first.transform.frames,
            hidden: functionsOf("hide"),
            hiddenLibraries: fields.get("libraries")?.split("\n").filter(Boolean) ?? [],
            start: functionsOf("start")[0] ?? 0,
            foldsInlines: fields.get("inlines") === "folded",
            foldsRecursion: fields.get("recursion") === "folded",
        },
        ranking: fields.get("by") ?? "",
        assembly: fields.get("assembly") !== "hidden",
        heat: fields.get("timeline") === "heat",
        busiestFirst: fields.has("order") ? fields.get("order") === "busiest" : first.busiestFirst,
    };
}
