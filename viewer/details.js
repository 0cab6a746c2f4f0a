// The side panel: the selected function with its callers and callees, or else the busiest ones.

/** @import { Store } from "./store.js" */
/** @import { Totals } from "./totals.js" */
import { button, byId, dot, make, placeBeside, placeOf } from "./dom.js";
import { count, percent } from "./format.js";
import { remember } from "./store.js";
import { heaviestFirst, sumNeighbours, sumOwnCode, sumSites } from "./totals.js";

const FIRST_ENTRIES = 12;
const MORE_ENTRIES = 200;

export class Details {
    #element = byId("details");
    #fillOnce = remember(this.#fill.bind(this));

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
    }

    render() {
        this.#fillOnce(this.store.totals, this.store.state.fn);
    }

    /**
     * @param {Totals} totals
     * @param {number | null} fn
     */
    #fill(totals, fn) {
        if (fn === null) {
            const { hasWaits, series, name } = totals.measure;
            const ofSelf = series.type ? `Most self ${name}` : "Most self time";
            const { profile } = this.store;
            let [title, weights] = [ofSelf, totals.fnSelf];
            if (hasWaits)
                [title, weights] = ["Most time, outside the system", sumOwnCode(profile, totals)];
            if (series.heap) [title, weights] = ["Top allocation sites", sumSites(profile, totals)];
            const busiest = this.#ranking("busiest", title, weights, totals.weight);
            this.#element.replaceChildren(busiest);
            return;
        }
        const { callers, callees } = sumNeighbours(this.store.profile, totals, fn);
        this.#element.replaceChildren(
            this.#summary(totals, fn),
            this.#ranking("callers", "Called by", callers, totals.fnTotal[fn]),
            this.#ranking("callees", "Calls", callees, totals.fnTotal[fn]),
        );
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
        const place = make("p", "quiet", placeOf(facts));
        if (frames.fn.some((each, frame) => each === fn && frames.line[frame]))
            place.append(
                " · ",
                button("link", () => this.store.update({ tab: "source" }), "source"),
            );
        const figures = [figure("Self", totals.fnSelf[fn]), figure("Total", totals.fnTotal[fn])];
        const title = make("h2", "", dot(facts.colour), facts.name);
        return make("section", "", title, place, make("div", "figures", ...figures));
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
        extend(id === "busiest" ? 2 * FIRST_ENTRIES : FIRST_ENTRIES);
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
        const entry = button(
            `entry ${facts.colour}`,
            () => this.store.update({ fn }),
            make("span", "name", facts.name, make("span", "place", placeBeside(facts))),
            make("span", "", this.store.state.measure.brief(weight)),
            make("span", "share", percent(weight, whole)),
        );
        entry.title = `${facts.name}\n${placeOf(facts)}`;
        entry.style.setProperty("--part", String(weight / most));
        return entry;
    }
}
