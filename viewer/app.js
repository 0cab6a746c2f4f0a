// Puts the views together over one store, and gives them their keys.

/** @import { Shortcuts } from "./keys.js" */
/** @import { Store, Tab } from "./store.js" */
import { showAbout } from "./about.js";
import { Details } from "./details.js";
import { byId } from "./dom.js";
import { Flame } from "./flame.js";
import { invertedRoot, topDownRoot } from "./flame_nodes.js";
import { FunctionTable } from "./functions.js";
import { MeasureSwitch } from "./measure_switch.js";
import { SearchBox } from "./search_box.js";
import { Source } from "./source.js";
import { Timeline } from "./timeline.js";
import { TABS, Toolbar } from "./toolbar.js";
import { ZoneTable } from "./zone_table.js";

export class App {
    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        const flame = new Flame(byId("flame"), store, topDownRoot);
        const inverted = new Flame(byId("inverted"), store, invertedRoot);
        /** @type {Partial<Record<Tab, Flame>>} */
        this.flames = { flame, inverted };
        this.panes = {
            flame,
            inverted,
            functions: new FunctionTable(store),
            source: new Source(store),
            zones: new ZoneTable(store),
        };
        this.timeline = new Timeline(store);
        this.search = new SearchBox(store);
        this.measures = new MeasureSwitch(store);
        // The toolbar comes first, since it shows and hides the panes.
        store.views.push(new Toolbar(store, this.flames), this.search, this.timeline);
        store.views.push(...Object.values(this.panes), new Details(store), this.measures);
    }

    /** @param {KeyboardEvent} event */
    offerKey(event) {
        const { timeline, panes, store } = this;
        return (event.target === timeline.element ? timeline : panes[store.state.tab]).onKey(event);
    }

    /** Undoes the narrowest choice that is in force. */
    #widen() {
        const { store } = this;
        const { query, range, picked, tab, fn, zone } = store.state;
        if (query) store.update({ query: "" });
        else if (this.flames[tab]?.zoomed.parent) this.flames[tab].zoomOut();
        else if (range) store.update({ range: null });
        else if (picked.size) store.update({ picked: new Set() });
        else if (zone) store.update({ zone: 0 });
        else if (fn !== null) store.update({ fn: null });
        else store.update({ window: store.profile.span });
    }

    /** @param {number} index */
    #showTab(index) {
        if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
        this.store.update({ tab: TABS[index] });
    }

    /** @returns {Shortcuts} */
    get shortcuts() {
        const { store, timeline, search } = this;
        const { span, zones } = store.profile;
        return {
            Everywhere: [
                {
                    keys: ["1", "2", "3", "4", ...(zones.sums.length ? ["5"] : [])],
                    text: "Switch between the tabs",
                    run: (i) => this.#showTab(i),
                },
                {
                    keys: ["/"],
                    text: "Search for text, or a /regex/",
                    run: () => search.input.select(),
                },
                {
                    keys: ["n", "N"],
                    text: "Next and previous match",
                    run: (i) => search.step(i ? -1 : 1),
                },
                {
                    keys: ["Escape"],
                    text: "Undo a search, zoom or filter",
                    run: () => this.#widen(),
                },
                {
                    keys: ["m"],
                    text: "Next measure, if there are several",
                    run: () => this.measures.next(),
                },
                { keys: ["i"], text: "About this recording", run: () => showAbout(store.profile) },
            ],
            "Flame graph": [
                { keys: [], gesture: "Click", text: "Select a function" },
                { keys: [], gesture: "Double-click", text: "Zoom to a box" },
                {
                    keys: ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"],
                    text: "Move between boxes",
                },
                { keys: ["Enter"], text: "Zoom to the selected box" },
                { keys: ["Backspace"], text: "Zoom out by one" },
            ],
            Functions: [
                { keys: ["ArrowUp", "ArrowDown"], text: "Select a function" },
                { keys: ["Enter"], text: "Show its source" },
            ],
            ...(zones.sums.length && {
                Zones: [
                    { keys: [], gesture: "Click a box", text: "Select its time and its thread" },
                    { keys: [], gesture: "Double-click", text: "Zoom to it" },
                    { keys: [], gesture: "Click a row", text: "Count only the samples inside" },
                    { keys: ["Enter"], text: "Show those in the flame graph" },
                ],
            }),
            Timeline: [
                { keys: [], gesture: "Drag", text: "Select a range of time" },
                { keys: [], gesture: "Click", text: "Pick a track; with Ctrl, several" },
                { keys: [], gesture: "Ctrl + wheel", text: "Zoom; with Shift, move" },
                {
                    keys: ["w", "s"],
                    text: "Zoom in and out",
                    run: (i) => timeline.zoom(i ? 0.5 : 2),
                },
                {
                    keys: ["a", "d"],
                    text: "Move left and right",
                    run: (i) => timeline.pan(i ? 0.25 : -0.25),
                },
                {
                    keys: ["z", "0"],
                    text: "Zoom to the range, or to all",
                    run: (i) => timeline.show((!i && store.state.range) || span),
                },
                {
                    keys: ["r"],
                    text: "Select the time in view",
                    run: () => store.update({ range: store.state.window }),
                },
                {
                    keys: ["o"],
                    text: "Order by start or by how busy",
                    run: () => timeline.toggleOrder(),
                },
                {
                    keys: ["g"],
                    text: "Go to the tracks, where:",
                    run: () => timeline.element.focus(),
                },
                {
                    keys: ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"],
                    text: "Move, fold and unfold",
                },
                { keys: ["Enter", " "], text: "Pick one, or several" },
            ],
        };
    }
}
