// The single zones of the chosen name, longest first, as `report --by zone --slowest` has them.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Timeline } from "./timeline.js" */
/** @import { ZoneRow } from "./zones.js" */
import { byId, make } from "./dom.js";
import { clamp, counted, duration, instant } from "./format.js";
import { remember } from "./remember.js";
import { List, weightCell } from "./table.js";
import { zoneColour } from "./zone_canvas.js";
import { BOX, ENDING, MARKS_LANE, SPANS_LANE } from "./zones.js";

/** @typedef {{row: ZoneRow, box: number}} Instance The box in which it ended. */

/**
 * From its beginning to its end, with the time for which it was suspended.
 * @param {Instance} instance
 * @returns {Span}
 */
function spanOf({ row, box }) {
    return row.wholes.get(box) ?? { from: row.start[box], to: row.end[box] };
}

/**
 * @param {Profile} profile
 * @param {ZoneRow} row
 * @returns {Thread | undefined}
 */
function threadOf({ threads }, { lane, owner }) {
    return lane === SPANS_LANE ? undefined : threads.find(({ id }) => id === owner);
}

/**
 * Selects its time and its thread, and brings it into view. One that was suspended may have run on
 * any thread.
 * @param {Store} store
 * @param {Timeline} timeline
 * @param {Instance} instance
 */
export function goToInstance(store, timeline, instance) {
    const [span, thread] = [spanOf(instance), threadOf(store.profile, instance.row)];
    const isOneThreads =
        thread && store.profile.threads.length > 1 && !instance.row.wholes.has(instance.box);
    store.update({
        range: span.to > span.from ? span : null,
        picked: new Set(isOneThreads ? [thread] : []),
        heat: false,
    });
    timeline.frame(span);
    const subject = thread ?? store.profile.processes.find(({ id }) => id === instance.row.owner);
    if (subject) timeline.goTo(subject);
}

/**
 * @param {Profile} profile
 * @param {number} zone
 */
function listInstances({ zones }, zone) {
    /** @type {(Instance & {length: number})[]} */
    const instances = [];
    for (const row of zones.rows.filter(({ lane }) => lane !== MARKS_LANE)) {
        for (let box = 0; box < row.boxes; box++) {
            const flags = row.flags[box];
            if (
                row.group[box] !== zone ||
                flags & BOX.merged ||
                (flags & BOX.ending) === ENDING.suspended
            )
                continue;
            const { from, to } = spanOf({ row, box });
            instances.push({ row, box, length: to - from });
        }
    }
    return instances.sort((a, b) => b.length - a.length);
}

export class ZoneInstances {
    element = byId("instances");
    #title = make("span", "cell name");
    #list = new List();
    #listOnce = remember(listInstances);
    /** @type {(instances: ReturnType<typeof listInstances>, ...selection: unknown[]) => void} */
    #fillOnce = remember(this.#fill.bind(this));

    /**
     * @param {Store} store
     * @param {Timeline} timeline
     */
    constructor(store, timeline) {
        this.store = store;
        this.timeline = timeline;
        const headings = [
            make("span", "cell weight", "Length"),
            make("span", "cell figure", "Start"),
            make("span", "cell where", "Thread"),
        ];
        this.element.append(
            make("div", "row heading", ...headings, this.#title),
            this.#list.element,
        );
    }

    get #instances() {
        return this.#listOnce(this.store.profile, this.store.state.zone);
    }

    /** @param {Instance} instance */
    #isSelected(instance) {
        const [{ range, picked }, { from, to }] = [this.store.state, spanOf(instance)];
        if (range?.from !== from || range.to !== to) return false;
        return !picked.size || [...picked].some(({ id }) => id === instance.row.owner);
    }

    render() {
        const { tab, zone, range, picked } = this.store.state;
        this.element.hidden = tab !== "zones" || !zone;
        if (!this.element.hidden) this.#fillOnce(this.#instances, range, picked);
    }

    /**
     * @param {string} key
     * @returns {boolean} Whether it meant something here.
     */
    onKey(key) {
        const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
        const instances = step && this.store.state.zone ? this.#instances : [];
        if (!step || !instances.length) return false;
        const index = clamp(
            instances.findIndex((each) => this.#isSelected(each)) + step,
            0,
            instances.length - 1,
        );
        this.#list.reveal(index);
        goToInstance(this.store, this.timeline, instances[index]);
        return true;
    }

    /** @param {ReturnType<typeof listInstances>} instances */
    #fill(instances) {
        const { profile, state } = this.store;
        const { groups, texts, mergedBelow } = profile.zones;
        const lack = mergedBelow ? `, but none under ${duration(mergedBelow)}` : "";
        this.#title.textContent = `${counted(instances.length, "instance")} of ${groups[state.zone].name}${lack}`;
        const all = instances.reduce((sum, { length }) => sum + length, 0);
        this.#list.setRows(instances.length, (index) => {
            const instance = instances[index];
            const { row, box, length } = instance;
            const thread = threadOf(profile, row);
            const text =
                row.flags[box] & BOX.hasText ? texts[row.detail[box]].replaceAll("\n", " · ") : "";
            const ending = ["", "", "(open) ", "(its end was lost) "][row.flags[box] & BOX.ending];
            const element = make(
                "div",
                "row choice",
                weightCell(duration, length, all, instances[0].length),
                make("span", "cell figure", instant(spanOf(instance).from, 1e6)),
                make("span", "cell where", thread ? `${thread.name} ${thread.tid}` : ""),
                make("span", "cell name", ending + text),
            );
            element.style.setProperty("--kind", zoneColour(groups[state.zone]));
            element.setAttribute("aria-selected", String(this.#isSelected(instance)));
            element.addEventListener("click", ({ detail }) => {
                goToInstance(this.store, this.timeline, instance);
                if (detail > 1) this.store.update({ tab: "flame" });
            });
            return element;
        });
    }
}
