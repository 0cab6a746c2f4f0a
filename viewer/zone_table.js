// The table of zones. Choosing a row makes the other tabs count only the samples inside that zone.

/** @import { Store } from "./store.js" */
/** @import { ZoneInstances } from "./zone_instances.js" */
/** @import { Sum } from "./zones.js" */
import { button, byId, make } from "./dom.js";
import { clamp, count, duration } from "./format.js";
import { remember } from "./remember.js";
import { List, weightCell } from "./table.js";
import { zoneColour } from "./zone_canvas.js";
import { sumZones } from "./zone_sums.js";

/** @typedef {{column: number, descending: boolean}} Order */

/** @type {{title: string, style: string, key: keyof Sum | "name" | "subsystem"}[]} */
const ZONE_COLUMNS = [
    { title: "Self", style: "weight", key: "self" },
    { title: "Total", style: "weight", key: "total" },
    { title: "Count", style: "figure", key: "count" },
    { title: "Median", style: "figure", key: "median" },
    { title: "p99", style: "figure", key: "p99" },
    { title: "Max", style: "figure", key: "max" },
    { title: "Zone", style: "name", key: "name" },
    { title: "Subsystem", style: "where", key: "subsystem" },
];

export class ZoneTable {
    element = byId("zones");
    #list = new List();
    #remark = make("div", "remark");
    #headings = ZONE_COLUMNS.map(({ title, style }, column) =>
        button(`cell ${style}`, () => this.#sortBy(column), title),
    );
    /** @type {Order} */
    #order = { column: 0, descending: true };
    #sums = remember(sumZones);
    #sorted = remember(this.#sort.bind(this));
    #fillOnce = remember(this.#fill.bind(this));

    /**
     * @param {Store} store
     * @param {ZoneInstances} instances
     */
    constructor(store, instances) {
        this.store = store;
        this.instances = instances;
        const heading = make("div", "row heading", ...this.#headings);
        this.element.append(heading, this.#list.element, this.#remark);
    }

    get #rows() {
        const { profile, state } = this.store;
        return this.#sorted(this.#sums(profile, state.picked, state.range), this.#order);
    }

    render() {
        this.instances.render();
        if (!this.element.hidden) this.#fillOnce(this.#rows, this.store.state.zone);
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        const rows = this.#rows;
        const step = this.#list.stepOf(key);
        if (this.instances.onKey(key)) return true;
        if (key === "Enter") this.store.update({ tab: "flame" });
        if (!step || !rows.length) return key === "Enter";
        const at = rows.findIndex(({ group }) => group === this.store.state.zone);
        const index = clamp(at + step, 0, rows.length - 1);
        this.#list.reveal(index);
        this.store.update({ zone: rows[index].group }, this);
        return true;
    }

    /** @param {number} column */
    #sortBy(column) {
        const isText = ["name", "subsystem"].includes(ZONE_COLUMNS[column].key);
        const descending = column === this.#order.column ? !this.#order.descending : !isText;
        this.#order = { column, descending };
        this.#list.scrollTo(0);
        this.store.update();
    }

    /**
     * @param {Sum[]} sums
     * @param {Order} order
     */
    #sort(sums, { column, descending }) {
        const { groups } = this.store.profile.zones;
        const { key } = ZONE_COLUMNS[column];
        const { compare } = new Intl.Collator("en");
        /** @type {(a: Sum, b: Sum) => number} */
        const order = (a, b) =>
            key === "name" || key === "subsystem"
                ? compare(groups[a.group][key], groups[b.group][key])
                : a[key] - b[key];
        return [...sums].sort((a, b) => (descending ? order(b, a) : order(a, b)));
    }

    /**
     * @param {Sum[]} rows
     * @param {number} chosen
     */
    #fill(rows, chosen) {
        const { profile, state } = this.store;
        const { groups, mergedBelow } = profile.zones;
        this.#headings.forEach((heading, column) => {
            const way = this.#order.descending ? "descending" : "ascending";
            heading.ariaSort = column === this.#order.column ? way : null;
        });
        this.#remark.hidden = !mergedBelow || !(state.range || state.picked.size);
        this.#remark.textContent = `For a selection, zones under ${duration(mergedBelow)} are left out.`;

        const all = rows.reduce((sum, { self }) => sum + self, 0);
        const mostSelf = rows.reduce((most, { self }) => Math.max(most, self), 0);
        this.#list.setRows(rows.length, (index) => {
            const sum = rows[index];
            const { name, subsystem } = groups[sum.group];
            const lengths = [sum.median, sum.p99, sum.max].map((ns) =>
                sum.ended ? duration(ns) : "",
            );
            const row = make(
                "div",
                "row",
                weightCell(duration, sum.self, all, mostSelf),
                weightCell(duration, sum.total, all, all),
                ...[count(sum.count), ...lengths].map((text) => make("span", "cell figure", text)),
                make(
                    "span",
                    "cell name",
                    make("span", "dot"),
                    name,
                    sum.open ? ` (${count(sum.open)} open)` : "",
                ),
                make("span", "cell where", subsystem),
            );
            row.style.setProperty("--kind", zoneColour(groups[sum.group]));
            row.setAttribute("aria-selected", String(sum.group === chosen));
            row.addEventListener("click", ({ detail }) => {
                const zone = sum.group === chosen && detail < 2 ? 0 : sum.group;
                this.store.update(detail > 1 ? { zone, tab: "flame" } : { zone });
            });
            return row;
        });
    }
}
