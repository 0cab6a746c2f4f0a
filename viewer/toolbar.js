// The bar between the timeline and the panes: tabs, the filters in force, and what they select.

/** @import { Flame } from "./flame.js" */
/** @import { Store, Tab } from "./store.js" */
/** @import { Totals } from "./totals.js" */
import { COLOURS } from "./categories.js";
import { button, byId, dot, make } from "./dom.js";
import { counted, duration, instant, percent } from "./format.js";
import { heldWhen } from "./measures.js";
import { STATES, STATE_ORDER } from "./states.js";
import { remember } from "./store.js";

/** @type {Tab[]} */
export const TABS = ["flame", "inverted", "functions", "source", "zones"];

/** @param {Totals} totals */
function stateLegend({ byState }) {
    const all = byState.reduce((sum, time) => sum + time, 0);
    return STATE_ORDER.filter((state) => byState[state]).map((state) => {
        const { key, name } = STATES[state];
        const entry = make("span", "", dot(key), `${name} ${percent(byState[state], all)}`);
        entry.title = `${duration(byState[state])} of the threads' wall time`;
        return entry;
    });
}

export class Toolbar {
    #sumOnce = remember(this.#showSums.bind(this));
    /** @type {(...inputs: unknown[]) => void} */
    #chipsOnce = remember(() => byId("chips").replaceChildren(...this.#chips()));

    /**
     * @param {Store} store
     * @param {Partial<Record<Tab, Flame>>} flames
     */
    constructor(store, flames) {
        this.store = store;
        this.flames = flames;
        byId("tab-zones").hidden = !store.profile.zones.sums.length;
        for (const tab of TABS) {
            byId(`tab-${tab}`).addEventListener("click", () => {
                store.update({ tab });
                byId(`tab-${tab}`).blur(); // So that Enter goes to the pane.
            });
        }
    }

    render() {
        const { state, totals } = this.store;
        for (const tab of TABS) {
            byId(`tab-${tab}`).setAttribute("aria-selected", String(tab === state.tab));
            byId(tab).hidden = tab !== state.tab;
        }
        byId("nothing").hidden = totals.samples > 0 || state.tab === "zones";
        this.#sumOnce(totals);
        const { range, picked, window, zone } = state;
        this.#chipsOnce(range, picked, window, zone, this.flames[state.tab]?.zoomed);
    }

    /** @param {Totals} totals */
    #showSums(totals) {
        const { name, series, brief, full, hasWaits } = totals.measure;
        // Waits differ in length, so their number says little.
        const samples = series.type || name === "cpu" ? [counted(totals.samples, "sample")] : [];
        const held = this.store.state.range && heldWhen(series);
        const sum = held
            ? `${brief(totals.weight)} allocated then and still held ${held}`
            : full(totals.weight);
        const error =
            totals.error > totals.weight / 2000 ? [`±${percent(totals.error, totals.weight)}`] : [];
        byId("selected").textContent = [sum, ...error, ...samples].join(" · ");
        byId("selected").title = error.length ? "± is one standard error of the sampling" : "";
        byId("legend").replaceChildren(
            ...(hasWaits ? stateLegend(totals) : this.#categoryLegend(totals)),
        );
    }

    /** @param {Totals} totals */
    #categoryLegend({ fnSelf, weight, measure }) {
        /** @type {Map<string, {colour: string, sum: number}>} */
        const entries = new Map();
        this.store.profile.functions.forEach(({ legend, colour }, fn) => {
            if (!fnSelf[fn]) return;
            const sum = (entries.get(legend)?.sum ?? 0) + fnSelf[fn];
            entries.set(legend, { colour: colour === "root" ? "mark" : colour, sum });
        });
        return [...entries]
            .sort(([, a], [, b]) => COLOURS.indexOf(a.colour) - COLOURS.indexOf(b.colour))
            .map(([legend, { colour, sum }]) => {
                const entry = make("span", "", dot(colour), `${legend} ${percent(sum, weight)}`);
                entry.title = `${measure.full(sum)} with this kind of frame innermost`;
                return entry;
            });
    }

    /** One for each filter and zoom in force, which a click undoes. */
    *#chips() {
        const { store } = this;
        const { range, picked, window, tab, zone } = store.state;
        const { span, functions, zones } = store.profile;
        if (range) {
            const [from, to] = [range.from, range.to].map((time) =>
                instant(time, (range.to - range.from) / 50),
            );
            yield button("chip", () => store.update({ range: null }), `${from} – ${to}`);
        }
        if (picked.size) {
            const [{ name, tid }] = picked;
            const text = picked.size > 1 ? counted(picked.size, "thread") : name || `thread ${tid}`;
            yield button("chip", () => store.update({ picked: new Set() }), text);
        }
        if (zone)
            yield button("chip", () => store.update({ zone: 0 }), `In ${zones.groups[zone].name}`);
        if (window !== span) {
            const text = `Showing ${duration(window.to - window.from)}`;
            yield button("chip", () => store.update({ window: span }), text);
        }
        const flame = this.flames[tab];
        if (flame?.zoomed.parent)
            yield button("chip", () => flame.zoomOut(), `Zoom: ${functions[flame.zoomed.fn].name}`);
    }
}
