// The heat map, from which to pick a moment of a long recording. Time runs down each column, and on
// to the next, so that a short burst has a cell of its own and what recurs makes a pattern.

/** @import { Span } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Selection } from "./totals.js" */
import { byId, make } from "./dom.js";
import { clamp, duration, instant } from "./format.js";
import { remember } from "./remember.js";
import { RULER_HEIGHT, drawRuler, tickStep } from "./ruler.js";
import { Surface } from "./surface.js";
import { useTheme } from "./theme.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { eachSelected } from "./totals.js";

const LEFT = 110;
const NARROWEST_COLUMN = 7;
const MOST_ROWS = 30;
/** So that a cell's colour is more than chance. */
const LEAST_PERIODS = 4;

/**
 * Cells and columns have round lengths.
 * @param {Span} window
 * @param {number} least The length of a cell.
 * @param {number} slot What that must be a multiple of, or 0.
 * @param {number} width
 */
function chooseGrid({ from, to }, least, slot, width) {
    const wanted = tickStep(Math.max(((to - from) * NARROWEST_COLUMN) / width, 10 * least));
    const fine = tickStep(Math.max(least, wanted / MOST_ROWS));
    const cell = slot ? Math.ceil(fine / slot) * slot : fine;
    const rows = Math.max(1, Math.round(wanted / cell));
    const start = Math.floor(from / (rows * cell)) * rows * cell;
    return { start, cell, rows, columns: Math.max(1, Math.ceil((to - start) / (rows * cell))) };
}

/**
 * In wall time all moments are alike, so only running counts.
 * @param {Selection} selection
 * @param {ReturnType<typeof chooseGrid>} grid
 * @param {Uint8Array | null} matched By stack, whether it counts.
 */
function sumCells(selection, { start, cell, rows, columns }, matched) {
    const cells = new Float64Array(rows * columns);
    const range = { from: start, to: start + cells.length * cell };
    const onlyRunning = selection.measure.hasWaits && selection.measure.name === "wall";
    eachSelected({ ...selection, range }, ({ time, state, stack, samples }, row, weight) => {
        if ((onlyRunning && state[row]) || matched?.[stack[row]] === 0) return;
        const from = (Math.max(time[row], start) - start) / cell;
        if (!state[row] || samples[row] > 1) cells[Math.floor(from)] += weight;
        else
            for (let at = from, to = from + weight / cell; at < to; at = Math.floor(at) + 1)
                cells[Math.floor(at)] += (Math.min(to, Math.floor(at) + 1) - at) * cell;
    });
    return { cells, most: cells.reduce((most, each) => Math.max(most, each), 0), onlyRunning };
}

export class HeatMap {
    element = byId("heat");
    /** @type {{anchor: number} | null} */
    #drag = null;
    #chooseGrid = remember(chooseGrid);
    /** @type {(grid: ReturnType<typeof chooseGrid>, ...inputs: unknown[]) => ReturnType<typeof sumCells>} */
    #sum = remember((grid) => {
        const { selection, calls, matchedCalls, matches } = this.store;
        const matched = matches?.hasFunctions
            ? Uint8Array.from(calls.nodeOf, (call) => matchedCalls?.[call] ?? 0)
            : null;
        return sumCells(selection, grid, matched);
    });

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        this.surface = new Surface(this.element, () => store.update());
        const { canvas } = this.surface;
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button !== 0 || this.surface.locate(event).x < LEFT) return;
            this.#drag = { anchor: this.#cellAt(event) };
            canvas.setPointerCapture(event.pointerId);
            this.#onMove(event);
        });
        canvas.addEventListener("pointermove", (event) => this.#onMove(event));
        canvas.addEventListener("lostpointercapture", () => (this.#drag = null));
        canvas.addEventListener("pointerleave", hideTooltip);
        byId("show-heat").addEventListener("click", () => this.toggle());
    }

    toggle() {
        byId("show-heat").blur();
        this.store.update({ heat: !this.store.state.heat });
    }

    get #grid() {
        const { profile, state } = this.store;
        const { slot, type } = state.measure.series;
        const least = (LEAST_PERIODS * 1e9) / (type ? 1000 : profile.session.rate || 1000);
        return this.#chooseGrid(
            state.window,
            Math.max(least, slot),
            slot,
            Math.max(100, this.surface.width - LEFT),
        );
    }

    get #sums() {
        const { state, matches } = this.store;
        return this.#sum(
            this.#grid,
            state.picked,
            state.measure,
            state.zone,
            state.label,
            state.transform,
            matches,
        );
    }

    /** Of a cell, in pixels. */
    get #size() {
        const { rows, columns } = this.#grid;
        return [
            (this.surface.width - LEFT - 4) / columns,
            (this.surface.height - RULER_HEIGHT - 6) / rows,
        ];
    }

    render() {
        const { heat, range, dark } = this.store.state;
        this.element.hidden = !heat;
        byId("timeline").classList.toggle("heated", heat);
        byId("show-heat").textContent = heat ? "Tracks" : "Heat map";
        if (!heat) return;
        const [{ start, cell, rows, columns }, { cells, most }, [width, height]] = [
            this.#grid,
            this.#sums,
            this.#size,
        ];
        const [theme, pen] = [useTheme(dark), this.surface.begin(0)];
        const colour = this.store.matches?.hasFunctions ? theme.match : theme.heat;
        const top = RULER_HEIGHT + 3;
        cells.forEach((weight, i) => {
            const [x, y] = [LEFT + Math.floor(i / rows) * width, top + (i % rows) * height];
            const isOutside =
                range && (start + (i + 1) * cell <= range.from || start + i * cell >= range.to);
            pen.fillStyle = weight
                ? range && !isOutside
                    ? theme.accent
                    : colour
                : range && !isOutside
                  ? theme.picked
                  : theme.panel;
            pen.globalAlpha = weight ? 0.12 + (0.88 * weight) / most : 1;
            pen.fillRect(
                Math.round(x),
                Math.round(y),
                Math.round(x + width) - Math.round(x) - 1,
                Math.max(1, Math.round(y + height) - Math.round(y) - 1),
            );
        });
        drawRuler(
            this.surface,
            { from: start, to: start + columns * rows * cell },
            LEFT,
            (rows * cell) / width,
            theme,
        );
        pen.fillStyle = theme.faint;
        pen.textAlign = "right";
        for (let row = 0; row < rows; row += Math.ceil(rows / 5))
            pen.fillText(`+${instant(row * cell, cell)}`, LEFT - 8, top + row * height + 6);
        pen.textAlign = "left";
    }

    /** @param {MouseEvent} event */
    #cellAt(event) {
        const [{ x, y }, [width, height], { rows, columns }] = [
            this.surface.locate(event),
            this.#size,
            this.#grid,
        ];
        const column = clamp(Math.floor((x - LEFT) / width), 0, columns - 1);
        return column * rows + clamp(Math.floor((y - RULER_HEIGHT - 3) / height), 0, rows - 1);
    }

    /** @param {PointerEvent} event */
    #onMove(event) {
        const [{ start, cell }, at, drag] = [this.#grid, this.#cellAt(event), this.#drag];
        if (drag) {
            const [first, last] = [drag.anchor, at].sort((a, b) => a - b);
            this.store.update(
                { range: { from: start + first * cell, to: start + (last + 1) * cell } },
                drag,
            );
        }
        const { profile, state } = this.store;
        const { cells, onlyRunning } = this.#sums;
        const time = start + at * cell;
        const clock = new Date(profile.session.startUnixMs + time / 1e6).toLocaleString();
        showTooltip(event, [
            [make("b", "", instant(time, cell)), make("span", "place", clock)],
            [
                `${state.measure.full(Math.round(cells[at]))}${onlyRunning ? " running" : ""} in ${duration(cell)}`,
            ],
        ]);
    }
}
