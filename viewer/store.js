// What the user has chosen, and what follows from it. Views read the store when they render, and
// change it only through `update`.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Measure } from "./measures.js" */
import { findMatches } from "./search.js";
import { sumSelection } from "./totals.js";

/**
 * @typedef {"flame" | "inverted" | "functions" | "source" | "zones"} Tab
 *
 * @typedef {object} State
 * @property {Span} window The time that the timeline shows.
 * @property {Span | null} range The time that is selected.
 * @property {ReadonlySet<Thread>} picked None means all.
 * @property {Measure} measure
 * @property {number | null} fn The selected function.
 * @property {number} zone The group of zones whose samples alone count, or 0.
 * @property {string} query
 * @property {Tab} tab
 * @property {boolean} dark
 */

/**
 * Remembers the result for the last arguments.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
export function remember(compute) {
    /** @type {{values: Arguments, result: Result} | undefined} */
    let last;
    return (...values) => {
        if (!last || last.values.some((value, i) => value !== values[i]))
            last = { values, result: compute(...values) };
        return last.result;
    };
}

export class Store {
    /** @type {{render(): void}[]} */
    views = [];
    #scheduled = false;
    #matches = remember(findMatches);
    #totals = remember(
        /** @type {(picked: State["picked"], range: Span, measure: Measure, zone: number) => ReturnType<typeof sumSelection>} */
        (picked, range, measure, zone) =>
            sumSelection(
                this.profile,
                picked.size ? picked : this.profile.threads,
                range,
                measure,
                zone,
            ),
    );

    /**
     * @param {Profile} profile
     * @param {boolean} dark
     */
    constructor(profile, dark) {
        this.profile = profile;
        /** @type {Readonly<State>} */
        this.state = {
            window: profile.span,
            range: null,
            picked: new Set(),
            measure: profile.firstMeasure,
            fn: null,
            zone: 0,
            query: "",
            tab: profile.samples || !profile.zones.sums.length ? "flame" : "zones",
            dark,
        };
    }

    get totals() {
        const { picked, range, measure, zone } = this.state;
        return this.#totals(picked, range ?? this.profile.span, measure, zone);
    }

    get matches() {
        return this.state.query ? this.#matches(this.profile, this.state.query) : null;
    }

    /**
     * Renders before the next paint, once however many changes come first.
     * @param {Partial<State>} changes
     */
    update(changes = {}) {
        this.state = { ...this.state, ...changes };
        if (this.#scheduled) return;
        this.#scheduled = true;
        requestAnimationFrame(() => {
            this.#scheduled = false;
            this.render();
        });
    }

    render() {
        for (const view of this.views) view.render();
    }
}
