// Puts the views together over one store.

/** @import { Store, Tab } from "./store.js" */
import { Chart } from "./chart.js";
import { Details } from "./details.js";
import { Flame } from "./flame.js";
import { FunctionTable } from "./functions.js";
import { HeatMap } from "./heat_map.js";
import { History } from "./history.js";
import { MeasureSwitch } from "./measure_switch.js";
import { Rankings } from "./rankings.js";
import { ReportTable } from "./report_table.js";
import { SearchBox } from "./search_box.js";
import { Source } from "./source.js";
import { Timeline } from "./timeline.js";
import { Toolbar, hasTab } from "./toolbar.js";
import { TransformBar } from "./transform_bar.js";
import { reportGil, reportLocks, reportWaits } from "./wait_reports.js";
import { ZoneInstances } from "./zone_instances.js";
import { ZoneTable } from "./zone_table.js";

export class App {
    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        this.history = new History(store);
        this.timeline = new Timeline(store);
        this.heatMap = new HeatMap(store);
        const [flame, inverted] = [new Flame("flame", store), new Flame("inverted", store)];
        /** @type {Partial<Record<Tab, Flame>>} */
        this.flames = { flame, inverted };
        this.panes = {
            flame,
            inverted,
            functions: new FunctionTable(store),
            source: new Source(store),
            zones: new ZoneTable(store, new ZoneInstances(store, this.timeline)),
            chart: new Chart(store),
            rankings: new Rankings(store),
            waits: new ReportTable("waits", store, () => reportWaits(store)),
            locks: new ReportTable("locks", store, () => reportLocks(store)),
            gil: new ReportTable("gil", store, () => reportGil(store)),
        };
        this.search = new SearchBox(store, this);
        this.measures = new MeasureSwitch(store);
        this.transforms = new TransformBar(store);
        // Those that show and hide others come first.
        store.views.push(
            new Toolbar(store, this.flames),
            this.transforms,
            this.search,
            this.heatMap,
            this.timeline,
        );
        store.views.push(
            ...Object.values(this.panes),
            new Details(store),
            this.measures,
            this.history,
        );
    }

    /**
     * Selects it, in a pane that shows functions.
     * @param {number} fn
     */
    goToFunction(fn) {
        const { store } = this;
        const showsIt = ["flame", "inverted", "functions", "source", "chart"].includes(
            store.state.tab,
        );
        store.update(showsIt ? { fn } : { fn, tab: "flame" });
        this.flames[store.state.tab]?.goToSelected();
    }

    /** @param {KeyboardEvent} event */
    offerKey(event) {
        const { timeline, panes, store } = this;
        return (event.target === timeline.element ? timeline : panes[store.state.tab]).onKey(event);
    }

    /** Undoes the narrowest choice that is in force. */
    widen() {
        const { store } = this;
        const { query, range, picked, tab, fn, zone, label, transform } = store.state;
        if (query) store.update({ query: "" });
        else if (this.flames[tab]?.zoomed.parent) this.flames[tab].zoomOut();
        else if (range) store.update({ range: null });
        else if (picked.size) store.update({ picked: new Set() });
        else if (zone) store.update({ zone: 0 });
        else if (label) store.update({ label: 0 });
        else if (transform.start) store.transform({ start: 0 });
        else if (fn !== null) store.update({ fn: null });
        else if (transform.hidden.length || transform.hiddenLibraries.length)
            store.transform({ hidden: [], hiddenLibraries: [] });
        else store.update({ window: store.profile.span });
    }

    /** @param {Tab} tab */
    showTab(tab) {
        if (document.activeElement instanceof HTMLElement) document.activeElement.blur();
        if (hasTab(this.store.profile, tab)) this.store.update({ tab });
    }
}
