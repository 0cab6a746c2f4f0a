// The bars between the timeline and the panes: tabs, the filters in force, and what they select.

/** @import { Flame } from "./flame.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Store, Tab } from "./store.js" */
/** @import { Totals } from "./totals.js" */
import { COLOURS } from "./categories.js";
import { button, byId, dot, make } from "./dom.js";
import { counted, duration, instant, percent } from "./format.js";
import { heldWhen } from "./measures.js";
import { remember } from "./remember.js";
import { STATES, STATE_ORDER } from "./states.js";
import { TABS } from "./store.js";

/** @type {Tab[]} Neither the measure nor a transform applies to these. */
const OWN_SUMS = ["zones", "waits", "locks", "gil"];

/**
 * @param {Profile} profile
 * @param {Tab} tab
 */
export function hasTab({ zones, waits }, tab) {
    if (tab === "zones") return zones.sums.length > 0;
    if (tab === "waits") return waits?.accounts.some(({ kind }) => kind === "wait") ?? false;
    if (tab === "locks") return waits?.accounts.some(({ lock }) => lock) ?? false;
    return tab !== "gil" || (waits?.accounts.some(({ kind }) => kind === "gilUse") ?? false);
}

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
        for (const tab of TABS) {
            byId(`tab-${tab}`).hidden = !hasTab(store.profile, tab);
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
        byId("nothing").hidden = totals.samples > 0 || OWN_SUMS.includes(state.tab);
        byId("transforms").hidden = OWN_SUMS.includes(state.tab);
        byId("details").hidden = OWN_SUMS.includes(state.tab) && state.tab !== "zones";
        this.#sumOnce(totals);
        const { range, picked, window, zone, label, transform } = state;
        this.#chipsOnce(
            range,
            picked,
            window,
            zone,
            label,
            transform,
            this.flames[state.tab]?.zoomed,
        );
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
        const { range, picked, window, tab, zone, label, transform } = store.state;
        const { span, functions, zones, labels } = store.profile;
        if (range) {
            const [from, to] = [range.from, range.to].map((time) =>
                instant(time, (range.to - range.from) / 50),
            );
            yield button("chip whole", () => store.update({ range: null }), `${from} – ${to}`);
        }
        if (picked.size) {
            const [{ name, tid }] = picked;
            const text = picked.size > 1 ? counted(picked.size, "thread") : name || `thread ${tid}`;
            yield button("chip", () => store.update({ picked: new Set() }), text);
        }
        if (zone)
            yield button("chip", () => store.update({ zone: 0 }), `In ${zones.groups[zone].name}`);
        if (label) yield button("chip", () => store.update({ label: 0 }), labels[label]);
        const { start, hidden, hiddenLibraries } = transform;
        if (start)
            yield button(
                "chip",
                () => store.transform({ start: 0 }),
                `From ${functions[start].name}`,
            );
        for (const fn of hidden) {
            const undo = () => store.transform({ hidden: hidden.filter((each) => each !== fn) });
            yield button("chip", undo, `Without ${functions[fn].name}`);
        }
        for (const library of hiddenLibraries) {
            const undo = () =>
                store.transform({
                    hiddenLibraries: hiddenLibraries.filter((each) => each !== library),
                });
            yield button("chip", undo, `Without ${library}`);
        }
        if (window !== span) {
            const text = `Showing ${duration(window.to - window.from)}`;
            yield button("chip", () => store.update({ window: span }), text);
        }
        const flame = this.flames[tab];
        if (flame?.zoomed.parent)
            yield button("chip", () => flame.zoomOut(), `Zoom: ${functions[flame.zoomed.fn].name}`);
    }
}
