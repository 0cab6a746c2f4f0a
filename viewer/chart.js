// The flame chart: the selected threads' stacks in order of time, one thread below the other.

/** @import { ChartBox } from "./chart_layout.js" */
/** @import { Span, Thread } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Selection } from "./totals.js" */
/** @import { Shape } from "./transform.js" */
import { firstWhere } from "./bisect.js";
import { BOX_HEIGHT, drawBox, titleLine } from "./box.js";
import { layOutChart } from "./chart_layout.js";
import { byId, make } from "./dom.js";
import { clamp, counted, duration, instant } from "./format.js";
import { remember } from "./remember.js";
import { RULER_HEIGHT, drawRuler } from "./ruler.js";
import { rowsIn } from "./series.js";
import { followWheel, Surface } from "./surface.js";
import { useTheme } from "./theme.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const MARGIN = 6;
const TITLE_HEIGHT = 24;
const MOST_THREADS = 24;
const SHORTEST_RANGE = 1e4;

/** @typedef {{thread: Thread, top: number, levels: ChartBox[][]}} Lane Its title is at `top`. */

/**
 * The busiest threads come first.
 * @param {Selection} selection
 * @param {Shape} calls
 * @param {Span} window
 * @param {number} scale
 */
function layOutLanes(selection, calls, window, scale) {
    const { index, slot } = selection.measure.drawn;
    const busy = [...(slot ? [] : selection.threads)]
        .map((thread) => ({
            thread,
            rows: rowsIn(thread.bySeries[index], window).reduce((first, end) => end - first),
        }))
        .filter(({ rows }) => rows)
        .sort((a, b) => b.rows - a.rows);
    /** @type {Lane[]} */
    const lanes = [];
    let [height, tried] = [RULER_HEIGHT, 0];
    for (; tried < busy.length && lanes.length < MOST_THREADS; tried++) {
        const { thread } = busy[tried];
        const levels = layOutChart(thread.bySeries[index], calls, selection, window, scale);
        if (!levels.length) continue;
        lanes.push({ thread, top: height, levels });
        height += TITLE_HEIGHT + levels.length * BOX_HEIGHT + MARGIN;
    }
    return { lanes, height, leftOut: busy.length - tried };
}

export class Chart {
    element = byId("chart");
    #layOut = remember(layOutLanes);

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        this.surface = new Surface(this.element, () => store.update());
        const { canvas } = this.surface;
        canvas.addEventListener("mousemove", (event) => this.#onHover(event));
        canvas.addEventListener("mouseleave", hideTooltip);
        canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
        canvas.addEventListener("click", (event) => {
            const box = this.#boxAt(event);
            store.update({ fn: box ? store.calls.tree.label[box.call] : null });
        });
        canvas.addEventListener("dblclick", (event) => {
            const box = this.#boxAt(event);
            if (box) store.update({ range: { from: box.from, to: box.to } });
        });
    }

    get #window() {
        return this.store.state.range ?? this.store.state.window;
    }

    get #scale() {
        return (this.#window.to - this.#window.from) / Math.max(1, this.surface.width - 2 * MARGIN);
    }

    get #layout() {
        return this.#layOut(this.store.selection, this.store.calls, this.#window, this.#scale);
    }

    render() {
        if (this.element.hidden) return;
        const { surface, store } = this;
        const [{ lanes, height, leftOut }, window, scale] = [
            this.#layout,
            this.#window,
            this.#scale,
        ];
        const theme = useTheme(store.state.dark);
        const pen = surface.begin(height + TITLE_HEIGHT);
        const [scrolled, bottom, { label }] = [
            Math.round(surface.top),
            surface.height,
            store.calls.tree,
        ];
        pen.font = `11.5px ${theme.font}`;
        /** @type {(text: string, y: number) => void} */
        const say = (text, y) => {
            Object.assign(pen, { globalAlpha: 1, fillStyle: theme.faint });
            pen.fillText(text, MARGIN + 2, y - scrolled + TITLE_HEIGHT / 2 + 1);
        };
        for (const { thread, top, levels } of lanes) {
            say(`${thread.name || "thread"}  ${thread.tid}`, top);
            const start = top + TITLE_HEIGHT - scrolled;
            const first = Math.max(0, Math.floor(-start / BOX_HEIGHT));
            for (
                let depth = first;
                depth < levels.length && start + depth * BOX_HEIGHT < bottom;
                depth++
            ) {
                for (const { call, from, to } of levels[depth]) {
                    const [x, y] = [
                        MARGIN + (from - window.from) / scale,
                        start + depth * BOX_HEIGHT,
                    ];
                    drawBox(surface, store, theme, {
                        x,
                        y,
                        width: (to - from) / scale,
                        fn: label[call],
                    });
                }
            }
        }
        if (leftOut)
            say(
                `${counted(leftOut, "more thread")}: pick some on the timeline to see them.`,
                height,
            );
        if (store.state.measure.drawn.slot)
            say(
                "This page has merged its samples into steps. For their order, export a part with --from and --to.",
                height,
            );
        drawRuler(surface, window, MARGIN, scale, theme);
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        const [{ from, to }, rows] = [this.#window, { ArrowUp: -3, ArrowDown: 3 }[key]];
        const step = { ArrowLeft: (from - to) / 4, ArrowRight: (to - from) / 4 }[key];
        if (rows) this.element.scrollTop += rows * BOX_HEIGHT;
        else if (step) this.#select(from + step, to - from);
        else if (key === "Backspace") this.#select(from - (to - from) / 2, 2 * (to - from));
        else return false;
        return true;
    }

    /**
     * @param {number} start
     * @param {number} wanted Its length.
     */
    #select(start, wanted) {
        const { span } = this.store.profile;
        const length = Math.min(span.to - span.from, Math.max(SHORTEST_RANGE, wanted));
        const from = clamp(start, span.from, span.to - length);
        this.store.update(
            { range: length < span.to - span.from ? { from, to: from + length } : null },
            this,
        );
    }

    /** @param {WheelEvent} event */
    #onWheel(event) {
        const { from, to } = this.#window;
        const pivot = (this.surface.locate(event).x - MARGIN) * this.#scale;
        followWheel(
            event,
            BOX_HEIGHT,
            (factor) => this.#select(from + pivot * (1 - 1 / factor), (to - from) / factor),
            (pixels) => this.#select(from + pixels * this.#scale, to - from),
        );
    }

    /** @param {MouseEvent} event */
    #boxAt(event) {
        const { x, y } = this.surface.locate(event);
        const [time, down] = [this.#window.from + (x - MARGIN) * this.#scale, y + this.surface.top];
        const lane =
            y < RULER_HEIGHT ? undefined : this.#layout.lanes.findLast(({ top }) => top <= down);
        const boxes = lane?.levels[Math.floor((down - lane.top - TITLE_HEIGHT) / BOX_HEIGHT)] ?? [];
        const box = boxes.at(firstWhere(boxes.length, (i) => boxes[i].to > time));
        return box && box.from <= time ? box : undefined;
    }

    /** @param {MouseEvent} event */
    #onHover(event) {
        const box = this.#boxAt(event);
        this.surface.canvas.style.cursor = box ? "pointer" : "";
        if (!box) {
            hideTooltip();
            return;
        }
        const { profile, calls } = this.store;
        showTooltip(event, [
            titleLine(profile.functions[calls.tree.label[box.call]]),
            [
                duration(box.to - box.from),
                make("span", "place", `from ${instant(box.from, this.#scale)}, by its samples`),
            ],
        ]);
    }
}
