// The table of functions.

/** @import { Matches } from "./search.js" */
/** @import { Store } from "./store.js" */
/** @import { Totals } from "./totals.js" */
import { button, byId, dot, fullPlaceOf, make, placeOf } from "./dom.js";
import { clamp } from "./format.js";
import { remember } from "./remember.js";
import { fitIn, functionNames } from "./shorten.js";
import { List, weightCell } from "./table.js";
import { heaviestFirst } from "./totals.js";

/** @typedef {{title: string, style: string, descending: boolean}} Column */

/** @type {Column[]} */
const COLUMNS = [
    { title: "Self", style: "weight", descending: true },
    { title: "Total", style: "weight", descending: true },
    { title: "Function", style: "name", descending: false },
    { title: "File or library", style: "where", descending: false },
];

export class FunctionTable {
    element = byId("functions");
    #list = new List();
    #headings = COLUMNS.map(({ title, style }, column) =>
        button(`cell ${style}`, () => this.#sortBy(column), title),
    );
    #order = { column: 0, descending: true };
    #sorted = remember(this.#sort.bind(this));
    #fillOnce = remember(this.#fill.bind(this));
    #revealOnce = remember((/** @type {number | null} */ fn) => {
        const index = fn === null ? -1 : this.#rows.indexOf(fn);
        if (index >= 0) this.#list.reveal(index);
    });

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        new ResizeObserver(() => store.update()).observe(this.element);
        this.element.append(make("div", "row heading", ...this.#headings), this.#list.element);
    }

    get #rows() {
        return this.#sorted(this.store.totals, this.store.matches, this.#order);
    }

    render() {
        if (this.element.hidden) return;
        this.#fillOnce(this.#rows, this.store.state.fn, this.#headings[2].clientWidth);
        this.#revealOnce(this.store.state.fn);
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        const rows = this.#rows;
        const step = this.#list.stepOf(key);
        const at = rows.indexOf(this.store.state.fn ?? -1);
        if (key === "Enter") this.store.update({ tab: "source" });
        else if (step)
            this.store.update({ fn: rows[clamp(at + step, 0, rows.length - 1)] ?? null }, this);
        else return false;
        return true;
    }

    /** @param {number} column */
    #sortBy(column) {
        const again = column === this.#order.column;
        const descending = again ? !this.#order.descending : COLUMNS[column].descending;
        this.#order = { column, descending };
        this.#list.scrollTo(0);
        this.store.update();
    }

    /**
     * @param {Totals} totals
     * @param {Matches | null} matches
     * @param {{column: number, descending: boolean}} order
     */
    #sort({ fnSelf, fnTotal }, matches, { column, descending }) {
        const { functions } = this.store.profile;
        const { compare } = new Intl.Collator("en");
        /** @type {((a: number, b: number) => number)[]} */
        const orders = [
            (a, b) => fnSelf[a] - fnSelf[b],
            (a, b) => fnTotal[a] - fnTotal[b],
            (a, b) => compare(functions[a].name, functions[b].name),
            (a, b) => compare(placeOf(functions[a]), placeOf(functions[b])),
        ];
        return heaviestFirst(fnTotal)
            .filter((fn) => !matches || matches.functions[fn])
            .sort((a, b) => (descending ? orders[column](b, a) : orders[column](a, b)));
    }

    /**
     * @param {number[]} rows
     * @param {number | null} selected
     * @param {number} nameWidth
     */
    #fill(rows, selected, nameWidth) {
        const { column, descending } = this.#order;
        for (const heading of this.#headings) heading.removeAttribute("aria-sort");
        this.#headings[column].setAttribute("aria-sort", descending ? "descending" : "ascending");

        const { fnSelf, fnTotal, weight, measure } = this.store.totals;
        COLUMNS.forEach(({ title, style }, i) => {
            if (style === "weight") this.#headings[i].textContent = measure.heading(title);
        });
        const mostSelf = fnSelf.reduce((most, each) => Math.max(most, each));
        this.#list.setRows(rows.length, (index) => {
            const fn = rows[index];
            const facts = this.store.profile.functions[fn];
            const row = make(
                "div",
                `row ${facts.colour}`,
                weightCell(measure.brief, fnSelf[fn], weight, mostSelf),
                weightCell(measure.brief, fnTotal[fn], weight, weight),
                make(
                    "span",
                    "cell name",
                    dot(facts.colour),
                    fitIn(facts.name, nameWidth - 36, functionNames(this.store.profile)),
                ),
                make("span", "cell where", placeOf(facts)),
            );
            row.title = `${facts.name}\n${fullPlaceOf(facts)}`;
            row.setAttribute("aria-selected", String(fn === selected));
            // Not dblclick: the first click replaces this element.
            row.addEventListener("click", ({ detail }) =>
                this.store.update(detail > 1 ? { fn, tab: "source" } : { fn }),
            );
            return row;
        });
    }
}
