// What the mouse and the keyboard do on the timeline.

/** @import { Process, Span, Thread } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Track } from "./tracks.js" */
import { byId, make } from "./dom.js";
import { clamp, duration, instant } from "./format.js";
import { describeCurve } from "./memory_canvas.js";
import { RULER_HEIGHT } from "./ruler.js";
import { followWheel, reveal } from "./surface.js";
import { FOLD_WIDTH, LABEL_WIDTH, TimelineCanvas } from "./timeline_canvas.js";
import { describeHold, describeSamples } from "./timeline_tooltip.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { TRACK_HEIGHT, Tracks } from "./tracks.js";
import { LEVEL_HEIGHT } from "./zone_canvas.js";
import { describeBox, describeValue } from "./zone_tooltip.js";
import { boxNear } from "./zones.js";

const SHORTEST_WINDOW = 1e5;
const SHORTEST_WINDOW_ON_ZONES = 500;
const DRAG_PIXELS = 3;

export class Timeline {
    element = byId("tracks");
    #cursor = -1;
    /** @type {{x: number, anchor: number, moved: boolean} | null} */
    #drag = null;

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        this.tracks = new Tracks(store.profile, store.state);
        this.surface = new TimelineCanvas(this.element, store, this.tracks);
        this.shortest = store.profile.zones.rows.length
            ? SHORTEST_WINDOW_ON_ZONES
            : SHORTEST_WINDOW;

        const { canvas } = this.surface;
        canvas.addEventListener("pointerdown", (event) => this.#onPress(event));
        canvas.addEventListener("pointermove", (event) => this.#onMove(event));
        canvas.addEventListener("pointerup", (event) => this.#onRelease(event));
        canvas.addEventListener("dblclick", (event) => this.#zoomToBox(event));
        canvas.addEventListener("pointercancel", () => (this.#drag = null));
        canvas.addEventListener("pointerleave", hideTooltip);
        canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
        this.element.addEventListener("blur", () => store.update());
        this.element.addEventListener("focus", () => {
            if (this.element.matches(":focus-visible")) this.#moveCursor(0);
        });
        byId("order").addEventListener("click", () => this.toggleOrder());
        this.#allowResizing();
    }

    render() {
        const { measure, range, busiestFirst, heat } = this.store.state;
        this.element.hidden = byId("order").hidden = heat;
        if (heat) return;
        this.tracks.weigh(measure, range);
        // Tracks must not move under the pointer.
        if (!this.#drag?.moved) this.tracks.order(measure, range, busiestFirst);
        byId("order").textContent = busiestFirst ? "Busiest first ↓" : "By start ↓";
        const focused = document.activeElement === this.element;
        this.surface.draw(focused ? this.#cursor : -1);
    }

    toggleOrder() {
        this.store.update({ busiestFirst: !this.store.state.busiestFirst });
    }

    /**
     * Unfolds its track, and scrolls to it.
     * @param {Process | Thread} subject
     */
    goTo(subject) {
        const track = this.tracks.uncover(subject);
        this.surface.draw(-1);
        if (track)
            reveal(
                this.element,
                track.top,
                track.top + RULER_HEIGHT + track.height + (track.attached[0]?.height ?? 0),
            );
    }

    /**
     * Shows that time with a margin.
     * @param {Span} span
     */
    frame({ from, to }) {
        const margin = Math.max(to - from, this.shortest) / 10;
        this.show({ from: from - margin, to: to + margin });
    }

    /**
     * Shows that time, or what is nearest to it within the recording.
     * @param {Span} wanted
     * @param {unknown} [gesture]
     */
    show(wanted, gesture) {
        const { span } = this.store.profile;
        const whole = span.to - span.from;
        const length = Math.min(whole, Math.max(this.shortest, wanted.to - wanted.from));
        const from = clamp(wanted.from, span.from, span.to - length);
        this.store.update(
            { window: length === whole ? span : { from, to: from + length } },
            gesture,
        );
    }

    /**
     * @param {number} factor Above 1 zooms in.
     * @param {number} [pivot] The time that stays where it is.
     */
    zoom(factor, pivot) {
        const { from, to } = this.store.state.window;
        const at = pivot ?? (from + to) / 2;
        const by = Math.min(factor, (to - from) / this.shortest);
        this.show({ from: at - (at - from) / by, to: at + (to - at) / by }, this);
    }

    /** @param {number} part Of the window's length. */
    pan(part) {
        const { from, to } = this.store.state.window;
        this.show({ from: from + (to - from) * part, to: to + (to - from) * part }, this);
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        const track = this.tracks.shown[this.#cursor];
        if (key === "ArrowUp" || key === "ArrowDown") this.#moveCursor(key === "ArrowUp" ? -1 : 1);
        else if (!track) return false;
        else if (key === "ArrowLeft" || key === "ArrowRight")
            this.#fold(track, key === "ArrowRight");
        else if (key === " " || key === "Enter") this.#pick(track, key === " ");
        else return false;
        return true;
    }

    /** @param {number} by */
    #moveCursor(by) {
        this.#cursor = clamp(this.#cursor + by, 0, this.tracks.shown.length - 1);
        const { top, height } = this.tracks.shown[this.#cursor];
        reveal(this.element, top, top + RULER_HEIGHT + height);
        this.store.update();
    }

    /**
     * @param {Track} track
     * @param {boolean} open
     */
    #fold(track, open) {
        track.open = open;
        this.tracks.arrange();
        this.store.update();
    }

    /**
     * Picks the track's threads, or if they are what is picked, lets them go.
     * @param {Track} track
     * @param {boolean} keepOthers
     */
    #pick({ threads }, keepOthers) {
        const before = this.store.state.picked;
        const had = threads.every((thread) => before.has(thread));
        const picked = new Set(keepOthers ? before : []);
        for (const thread of threads) {
            if (had && (keepOthers || before.size === threads.length)) picked.delete(thread);
            else picked.add(thread);
        }
        this.store.update({ picked });
    }

    /**
     * If an edge of the range is at `x`, the time of its other edge.
     * @param {number} x
     */
    #oppositeEdge(x) {
        const { range } = this.store.state;
        const near = (/** @type {number} */ time) => Math.abs(this.surface.xOf(time) - x) <= 4;
        if (!range) return undefined;
        return near(range.to) ? range.from : near(range.from) ? range.to : undefined;
    }

    /** @param {PointerEvent} event */
    #onPress(event) {
        if (event.button !== 0) return;
        const { x } = this.surface.locate(event);
        this.#drag = { x, anchor: this.#oppositeEdge(x) ?? this.#timeNear(x), moved: false };
        this.surface.canvas.setPointerCapture(event.pointerId);
    }

    /** @param {number} x */
    #timeNear(x) {
        const { window, measure } = this.store.state;
        const { slot } = measure.series;
        const time = clamp(this.surface.timeAt(x), window.from, window.to);
        // A slot's samples cannot be told apart, so a range holds whole slots.
        if (!slot) return time;
        return (time === window.to ? Math.ceil : Math.round)(time / slot) * slot;
    }

    /** @param {PointerEvent} event */
    #onMove(event) {
        const { x, y } = this.surface.locate(event);
        const drag = this.#drag;
        if (drag && Math.max(x, drag.x) >= LABEL_WIDTH)
            drag.moved ||= Math.abs(x - drag.x) >= DRAG_PIXELS;
        if (drag?.moved) {
            const [from, to] = [drag.anchor, this.#timeNear(x)].sort((a, b) => a - b);
            this.store.update({ range: to > from ? { from, to } : null }, drag);
            showTooltip(event, [[duration(to - from)]]);
            return;
        }
        const track = this.tracks.shown[this.surface.trackAt(y)];
        const overTime = this.#oppositeEdge(x) === undefined ? "text" : "ew-resize";
        this.surface.canvas.style.cursor = x < LABEL_WIDTH ? "pointer" : overTime;
        if (track) showTooltip(event, this.#describe(track, x, y));
        else hideTooltip();
    }

    /** @param {PointerEvent} event */
    #onRelease(event) {
        const drag = this.#drag;
        this.#drag = null;
        if (!drag) return;
        hideTooltip();
        if (drag.moved) {
            this.store.update();
            return;
        }
        const { x, y } = this.surface.locate(event);
        const track = this.tracks.shown[this.surface.trackAt(y)];
        const box = this.#boxAt(x, y);
        if (track && x < FOLD_WIDTH && (track.children.length || track.attached.length))
            this.#fold(track, !track.open);
        else if (box && box.to > box.from) this.#selectBox(box, track.owner);
        else if (track) this.#pick(track, event.ctrlKey || event.metaKey || event.shiftKey);
        else this.store.update({ range: null });
    }

    /**
     * The zone or mark at that point.
     * @param {number} x
     * @param {number} y
     */
    #boxAt(x, y) {
        const { surface } = this;
        const track = this.tracks.shown[surface.trackAt(y)];
        const row = track?.zoneRows?.[Math.floor((y - surface.yOf(track) - 2) / LEVEL_HEIGHT)];
        const index =
            row && x >= LABEL_WIDTH ? boxNear(row, surface.timeAt(x), 3 * surface.scale) : -1;
        return row && index >= 0
            ? { row, index, from: row.start[index], to: row.end[index] }
            : null;
    }

    /**
     * @param {Span} box
     * @param {Thread} [owner]
     */
    #selectBox({ from, to }, owner) {
        const alone = !owner || this.store.profile.threads.length === 1;
        this.store.update({ range: { from, to }, picked: new Set(alone ? [] : [owner]) });
    }

    /** @param {MouseEvent} event */
    #zoomToBox(event) {
        const { x, y } = this.surface.locate(event);
        const box = this.#boxAt(x, y);
        if (box) this.frame(box);
    }

    /** @param {WheelEvent} event */
    #onWheel(event) {
        const { surface } = this;
        const pivot = surface.timeAt(Math.max(LABEL_WIDTH, surface.locate(event).x));
        followWheel(
            event,
            TRACK_HEIGHT,
            (factor) => this.zoom(factor, pivot),
            (pixels) => this.pan(pixels / surface.width),
        );
    }

    /**
     * The track, and for one thread the innermost frames of the sample at `x`.
     * @param {Track} track
     * @param {number} x
     * @param {number} y
     */
    #describe(track, x, y) {
        const { zones } = this.store.profile;
        const box = this.#boxAt(x, y);
        if (box) return describeBox(zones, box.row, box.index);
        const time = this.surface.timeAt(x);
        const { scale } = this.surface;
        const { measure } = this.store.state;
        const format = track.threads.length ? measure.full : duration;
        const total = track.zoneRows || track.counter || track.curve ? "" : format(track.total);
        const detail = x < LABEL_WIDTH ? total : `at ${instant(time, scale)}`;
        /** @type {(Node | string)[][]} */
        const lines = [[make("b", "", track.name), make("span", "place", detail)]];
        if (x < LABEL_WIDTH) return [...lines, [make("span", "quiet", track.about)]];

        if (track.counter) return [...lines, describeValue(track.counter, time)];
        if (track.curve) return [...lines, ...describeCurve(track.curve, { time, scale })];
        if (track.zoneRows) return lines;
        if (track.gil && !track.threads.length)
            return [...lines, describeHold(track.gil, { time, scale })];
        return [...lines, ...describeSamples(this.store, track.threads, { time, scale })];
    }

    #allowResizing() {
        const [section, divider] = [byId("timeline"), byId("divider")];
        const needed = RULER_HEIGHT + this.tracks.height;
        section.style.height = `min(${needed}px, ${this.store.profile.zones.rows.length ? 40 : 30}vh)`;
        divider.addEventListener("pointerdown", (event) => {
            event.preventDefault();
            divider.setPointerCapture(event.pointerId);
        });
        divider.addEventListener("pointermove", (event) => {
            if (!divider.hasPointerCapture(event.pointerId)) return;
            section.style.height = `${event.clientY - section.getBoundingClientRect().top}px`;
        });
    }
}
