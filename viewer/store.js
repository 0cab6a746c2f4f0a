// What the user has chosen, and what follows from it. Views read the store when they render, and
// change it only through `update`.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Measure } from "./states.js" */
import { findMatches } from "./search.js";
import { sumSelection } from "./totals.js";

/**
 * @typedef {"flame" | "inverted" | "functions" | "source"} Tab
 *
 * @typedef {object} State
 * @property {Span} window The time that the timeline shows.
 * @property {Span | null} range The time that is selected.
 * @property {ReadonlySet<Thread>} picked None means all.
 * @property {Measure} measure
 * @property {number | null} fn The selected function.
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
        /** @type {(picked: State["picked"], range: Span, measure: Measure) => ReturnType<typeof sumSelection>} */
        (picked, range, measure) =>
            sumSelection(this.profile, picked.size ? picked : this.profile.threads, range, measure),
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
            measure: profile.session.measure,
            fn: null,
            query: "",
            tab: "flame",
            dark,
        };
    }

    get totals() {
        const { picked, range, measure } = this.state;
        return this.#totals(picked, range ?? this.profile.span, measure);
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
