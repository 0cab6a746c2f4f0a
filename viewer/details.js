// The side panel: the selected function with its callers and callees, or else the busiest ones.

/** @import { Fn } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Totals } from "./totals.js" */
import { button, byId, dot, make, fullPlaceOf, placeBeside } from "./dom.js";
import { count, percent } from "./format.js";
import { remember } from "./remember.js";
import { fitIn, functionNames } from "./shorten.js";
import { heaviestFirst, sumInnermost, sumNeighbours, sumSites } from "./totals.js";
import { libraryOf, ownFunctions } from "./transform.js";
import { hideSelected } from "./transform_bar.js";

const FIRST_ENTRIES = 12;
const MORE_ENTRIES = 200;
const OWN_ENTRIES = 6;
/** What an entry needs beside its name. */
const FIGURES_WIDTH = 150;

/**
 * The kernel and the C library are where every wait ends, so all else goes before them.
 * @param {Fn} fn
 */
function waitRank({ kind, place }) {
    if (kind === "managed") return 4;
    if (kind === "kernel" || kind === "root" || kind === "mark") return 1;
    return /^lib(c|pthread)[.-]/.test(place) ? 2 : 3;
}

export class Details {
    #element = byId("details");
    #width = 0;
    /** @type {(fn: number | null) => void} */
    #scrollOnce = remember(() => this.#element.scrollTo(0, 0));
    #fillOnce = remember(this.#fill.bind(this));

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
    }

    render() {
        this.#width = this.#element.clientWidth;
        this.#scrollOnce(this.store.state.fn);
        if (this.#width) this.#fillOnce(this.store.totals, this.store.state.fn);
    }

    /**
     * @param {Totals} totals
     * @param {number | null} fn
     */
    #fill(totals, fn) {
        if (fn === null) {
            this.#element.replaceChildren(...this.#overview(totals));
            return;
        }
        const { callers, callees } = sumNeighbours(this.store.profile, totals, fn);
        this.#element.replaceChildren(
            this.#summary(totals, fn),
            this.#ranking("callers", "Called by", callers, totals.fnTotal[fn]),
            this.#ranking("callees", "Calls", callees, totals.fnTotal[fn]),
        );
    }

    /** @param {Totals} totals */
    *#overview(totals) {
        const { profile } = this.store;
        const { hasWaits, series, name } = totals.measure;
        const tasks = profile.measures.find((measure) => measure.series.ofTasks);
        if (tasks && hasWaits) {
            const link = button(
                "link",
                () => this.store.update({ measure: tasks }),
                "Show the time of tasks",
            );
            const text = "A suspended task is on no thread, so its waits are not counted here. ";
            yield Object.assign(make("section", "", make("p", "quiet", text, link)), {
                id: "tasks-note",
            });
        }
        const own = sumInnermost(totals, ownFunctions(profile));
        // Where the program's own functions are the innermost, the next list says the same.
        const buried = own.reduce(
            (sum, weight, fn) => sum + Math.max(0, weight - totals.fnSelf[fn]),
            0,
        );
        if (buried > totals.weight / 10)
            yield this.#ranking("own", "Own code, with the libraries it calls", own, totals.weight);

        let [title, weights] = [
            series.type ? `Most self ${name}` : "Most self time",
            totals.fnSelf,
        ];
        if (hasWaits || series.ofTasks)
            [title, weights] = [
                "Most time, outside the system",
                sumInnermost(totals, profile.functions.map(waitRank)),
            ];
        if (series.heap)
            [title, weights] = [
                "Top allocation sites",
                sumSites(profile, this.store.frames, totals),
            ];
        yield this.#ranking("busiest", title, weights, totals.weight);
    }

    /** @param {number} fn */
    #actions(fn) {
        const { store } = this;
        const facts = store.profile.functions[fn];
        /** @type {(label: string, title: string, action: () => void) => HTMLElement} */
        const offer = (label, title, action) =>
            Object.assign(button("action", action, label), { title });
        const library = libraryOf(facts);
        const actions = [
            offer("Start here", "Count only its stacks, from it on (f)", () =>
                store.transform({ start: fn }),
            ),
            offer("Hide", "Leave its frames out (h)", () => hideSelected(store, "function")),
        ];
        if (library)
            actions.push(
                offer(`Hide ${library}`, "Leave out all frames of that (H)", () =>
                    hideSelected(store, "library"),
                ),
            );
        return make("div", "actions", ...(fn && facts.kind !== "root" ? actions : []));
    }

    /**
     * @param {Totals} totals
     * @param {number} fn
     */
    #summary(totals, fn) {
        const { functions, frames } = this.store.profile;
        const facts = functions[fn];
        /** @type {(title: string, weight: number) => HTMLElement} */
        const figure = (title, weight) =>
            make(
                "div",
                "",
                make("h3", "", totals.measure.heading(title)),
                make("b", "", totals.measure.brief(weight)),
                " ",
                make("span", "quiet", percent(weight, totals.weight)),
            );
        const place = make("p", "quiet", fullPlaceOf(facts));
        const hasLines = frames.fn.some((each, frame) => each === fn && frames.line[frame]);
        if (
            hasLines ||
            (facts.kind === "native" && totals.fnSelf[fn] && this.store.profile.code.count)
        )
            place.append(
                " · ",
                button(
                    "link",
                    () => this.store.update({ tab: "source" }),
                    hasLines ? "source" : "assembly",
                ),
            );
        const figures = [figure("Self", totals.fnSelf[fn]), figure("Total", totals.fnTotal[fn])];
        const title = make("h2", "", dot(facts.colour), facts.name);
        return make(
            "section",
            "",
            title,
            place,
            make("div", "figures", ...figures),
            this.#actions(fn),
        );
    }

    /**
     * @param {string} id
     * @param {string} title
     * @param {Float64Array} weights By function.
     * @param {number} whole
     */
    #ranking(id, title, weights, whole) {
        const section = Object.assign(make("section", "", make("h3", "", title)), { id });
        const left = heaviestFirst(weights);
        const most = weights[left[0]];
        if (!left.length) section.append(make("p", "quiet", "Nothing"));
        /** @param {number} entries */
        const extend = (entries) => {
            for (const fn of left.splice(0, entries))
                section.append(this.#entry(fn, weights[fn], whole, most));
            if (!left.length) return;
            const more = make("p", "", make("button", "link", `${count(left.length)} more`));
            more.addEventListener("click", () => {
                more.remove();
                extend(MORE_ENTRIES);
            });
            section.append(more);
        };
        extend({ busiest: 2 * FIRST_ENTRIES, own: OWN_ENTRIES }[id] ?? FIRST_ENTRIES);
        return section;
    }

    /**
     * @param {number} fn
     * @param {number} weight
     * @param {number} whole
     * @param {number} most The weight of a full bar.
     */
    #entry(fn, weight, whole, most) {
        const facts = this.store.profile.functions[fn];
        const name = fitIn(
            facts.name,
            this.#width - FIGURES_WIDTH,
            functionNames(this.store.profile),
        );
        const entry = button(
            `entry ${facts.colour}`,
            () => this.store.update({ fn }),
            make(
                "span",
                "name",
                name,
                make("span", "place", name === facts.name ? placeBeside(facts) : ""),
            ),
            make("span", "", this.store.state.measure.brief(weight)),
            make("span", "share", percent(weight, whole)),
        );
        entry.title = `${facts.name}\n${fullPlaceOf(facts)}`;
        entry.style.setProperty("--part", String(weight / most));
        return entry;
    }
}
