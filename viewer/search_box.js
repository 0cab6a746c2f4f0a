// The search box, and the count of what it finds.

/** @import { Matches } from "./search.js" */
/** @import { Store } from "./store.js" */
/** @import { Totals } from "./totals.js" */
import { byId } from "./dom.js";
import { counted, percent } from "./format.js";
import { remember } from "./store.js";
import { heaviestFirst } from "./totals.js";

/**
 * @param {Totals} totals
 * @param {Matches | null} matches
 * @returns {{functions: number[], summary: string}}
 */
function sumMatches(totals, matches) {
    if (!matches) return { functions: [], summary: "" };
    if (!matches.valid) return { functions: [], summary: "Not a regular expression" };
    const functions = heaviestFirst(totals.fnTotal).filter((fn) => matches.functions[fn]);
    if (!functions.length) return { functions, summary: "No match" };
    const weight = totals.stackSelf.reduce(
        (sum, self, stack) => sum + self * matches.stacks[stack],
        0,
    );
    const parts = [
        counted(functions.length, "function"),
        totals.measure.full(weight),
        percent(weight, totals.weight),
    ];
    return { functions, summary: parts.join(" · ") };
}

export class SearchBox {
    input = /** @type {HTMLInputElement} */ (byId("search"));
    #sum = remember(sumMatches);

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        this.input.addEventListener("input", () => store.update({ query: this.input.value }));
        this.input.addEventListener("keydown", (event) => {
            if (event.key === "Enter") this.step(1);
            else if (event.key === "Escape") store.update({ query: "" });
            else return;
            this.input.blur();
        });
    }

    render() {
        const { state, totals, matches } = this.store;
        if (this.input.value !== state.query) this.input.value = state.query;
        byId("matches").textContent = this.#sum(totals, matches).summary;
    }

    /**
     * Selects the next function that matches, from the heaviest down.
     * @param {1 | -1} by
     */
    step(by) {
        const { functions } = this.#sum(this.store.totals, this.store.matches);
        const at = functions.indexOf(this.store.state.fn ?? -1);
        const fn = functions.at(at < 0 ? Math.min(by, 0) : (at + by) % functions.length);
        if (fn !== undefined) this.store.update({ fn });
    }
}
