// What the user has chosen, and what follows from it. Views read the store when they render, and
// change it only through `update`.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Selection } from "./totals.js" */
/** @import { Transform } from "./transform.js" */
import { remember } from "./remember.js";
import { findMatches, matchCalls } from "./search.js";
import { sumCalls, sumStacks } from "./totals.js";
import { firstTransform, reshape } from "./transform.js";

export const TABS = /** @type {const} */ ([
    "flame",
    "inverted",
    "functions",
    "source",
    "zones",
    "chart",
    "rankings",
    "waits",
    "locks",
    "gil",
]);

/**
 * @typedef {typeof TABS[number]} Tab
 *
 * @typedef {object} State
 * @property {Span} window The time that the timeline shows.
 * @property {Span | null} range The time that is selected.
 * @property {ReadonlySet<Thread>} picked None means all.
 * @property {Measure} measure
 * @property {Transform} transform
 * @property {number | null} fn The selected function.
 * @property {number} line The selected one of its lines, or 0.
 * @property {number} zone The group of zones whose samples alone count, or 0.
 * @property {number} label The label whose samples alone count, or 0.
 * @property {string} query
 * @property {Tab} tab
 * @property {Record<"flame" | "inverted", number[]>} zooms The functions on the way to each zoomed box.
 * @property {string} ranking What the tab of rankings ranks.
 * @property {boolean} assembly Whether it is shown beside the source.
 * @property {boolean} heat Whether the heat map takes the place of the tracks.
 * @property {boolean} busiestFirst
 * @property {boolean} dark
 */

/** With more than about fit on a screen, the busiest come first. */
const THREADS_IN_VIEW = 10;

const NO_ZOOMS = { flame: [], inverted: [] };

/**
 * @param {Profile} profile
 * @param {boolean} dark
 * @returns {State}
 */
function firstState(profile, dark) {
    return {
        window: profile.span,
        range: null,
        picked: new Set(),
        measure: profile.firstMeasure,
        transform: firstTransform(profile),
        fn: null,
        line: 0,
        zone: 0,
        label: 0,
        query: "",
        tab: profile.samples || !profile.zones.sums.length ? "flame" : "zones",
        zooms: NO_ZOOMS,
        ranking: "",
        assembly: true,
        heat: false,
        busiestFirst: profile.threads.length > THREADS_IN_VIEW,
        dark,
    };
}

/**
 * @param {Profile} profile
 * @param {State["picked"]} picked
 * @param {Span} range
 * @param {Measure} measure
 * @param {number} zone
 * @param {number} label
 * @param {Uint8Array | null} stacks
 * @returns {Selection}
 */
function select({ threads, contexts }, picked, range, measure, zone, label, stacks) {
    /** @param {Profile["contexts"][0]} context */
    const fits = ({ zones, labels }) =>
        (!zone || zones.includes(zone)) && (!label || labels.includes(label));
    const chosen = zone || label ? contexts.map(fits) : null;
    return { threads: picked.size ? picked : threads, range, measure, contexts: chosen, stacks };
}

export class Store {
    /** @type {{render(): void}[]} */
    views = [];
    /** @type {unknown} What the latest change of the state was a step of, such as a drag; or null. */
    gesture = null;
    #scheduled = false;
    #calls = remember(reshape);
    #frames = remember(reshape);
    #select = remember(select);
    #sumStacks = remember(sumStacks);
    #sumCalls = remember(sumCalls);
    #matches = remember(findMatches);
    #matchedCalls = remember(matchCalls);

    /**
     * @param {Profile} profile
     * @param {boolean} dark
     */
    constructor(profile, dark) {
        this.profile = profile;
        /** @type {Readonly<State>} */
        this.first = firstState(profile, dark);
        this.state = this.first;
    }

    /** The transformed stacks, labelled by function. */
    get calls() {
        return this.#calls(this.profile, this.state.transform, "function");
    }

    /** The same, labelled by frame. */
    get frames() {
        return this.#frames(this.profile, this.state.transform, "frame");
    }

    get selection() {
        const { profile, calls } = this;
        const { picked, range, measure, zone, label } = this.state;
        return this.#select(
            profile,
            picked,
            range ?? profile.span,
            measure,
            zone,
            label,
            calls.kept,
        );
    }

    get totals() {
        const { profile } = this;
        return this.#sumCalls(profile, this.calls, this.#sumStacks(profile, this.selection));
    }

    get matches() {
        return this.state.query ? this.#matches(this.profile, this.state.query) : null;
    }

    /** By node of `calls`, whether it or a caller matches; null without a search. */
    get matchedCalls() {
        const { matches } = this;
        return matches && this.#matchedCalls(this.calls.tree, matches);
    }

    /**
     * Renders before the next paint, once however many changes come first.
     * @param {Partial<State>} [changes]
     * @param {unknown} [gesture] The steps of one gesture are one step in the browser's history.
     */
    update(changes, gesture = null) {
        if (changes) {
            const line = "fn" in changes && changes.fn !== this.state.fn ? 0 : this.state.line;
            this.state = { ...this.state, line, ...changes };
            this.gesture = gesture;
        }
        if (this.#scheduled) return;
        this.#scheduled = true;
        requestAnimationFrame(() => {
            this.#scheduled = false;
            this.render();
        });
    }

    /**
     * A zoom is to a box that may no longer be there.
     * @param {Partial<Transform>} changes
     */
    transform(changes) {
        this.update({ transform: { ...this.state.transform, ...changes }, zooms: NO_ZOOMS });
    }

    render() {
        for (const view of this.views) view.render();
    }
}
