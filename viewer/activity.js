// Draws how busy a track's threads were over time, coloured by the kind of the innermost frame.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Matches } from "./search.js" */
/** @import { Theme } from "./theme.js" */
import { KINDS, rowAt } from "./profile.js";

/** Samples that the search finds are a layer of their own, at the bottom. The kinds follow. */
const LAYERS = KINDS.length + 1;

/** @typedef {{columns: number, load: Float32Array, peak: number}} Activity */

/**
 * The layer of each stack.
 * @param {Profile} profile
 * @param {Matches | null} matches
 */
export function stackLayers({ functions, frames, stacks }, matches) {
    const byFunction = Uint8Array.from(functions, ({ kind }) => KINDS.indexOf(kind) + 1);
    const layers = new Uint8Array(stacks.label.length);
    for (let stack = 0; stack < layers.length; stack++)
        layers[stack] = matches?.stacks[stack] ? 0 : byFunction[frames.fn[stacks.label[stack]]];
    return layers;
}

/**
 * For each column and layer, how many threads were busy on average.
 * @param {{threads: Thread[], window: Span, columns: number, layers: Uint8Array, slot: number}} _
 * @returns {Activity}
 */
export function measureActivity({ threads, window, columns, layers, slot }) {
    const load = new Float32Array(columns * LAYERS);
    const scale = columns / (window.to - window.from);
    const origin = window.from;
    for (const thread of threads) {
        const { time, weight, stack } = thread;
        const end = rowAt(thread, window.to);
        for (let row = rowAt(thread, origin - thread.longest); row < end; row++) {
            // A row is spread over the time that it stands for, or columns would beat with samples.
            const length = slot || weight[row];
            const density = slot ? weight[row] / slot : 1;
            const left = (time[row] - origin) * scale;
            const right = Math.min(columns, left + length * scale);
            const layer = layers[stack[row]];
            for (let at = Math.max(0, left), column = at | 0; at < right; at = ++column)
                load[column * LAYERS + layer] += (Math.min(right, column + 1) - at) * density;
        }
    }
    let peak = 1;
    for (let column = 0; column < columns; column++)
        peak = Math.max(peak, columnLoad(load, column));
    return { columns, load, peak: Math.min(peak, threads.length) };
}

/**
 * @param {Float32Array} load
 * @param {number} column
 */
function columnLoad(load, column) {
    let sum = 0;
    for (let layer = 0; layer < LAYERS; layer++) sum += load[column * LAYERS + layer];
    return sum;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Activity} activity
 * @param {{x: number, y: number, step: number, height: number}} area `step` is a column's width.
 * @param {Theme} theme
 * @param {boolean} searching
 */
export function drawActivity(pen, { columns, load, peak }, area, theme, searching) {
    const paths = Array.from({ length: LAYERS }, () => new Path2D());
    for (let column = 0; column < columns; column++) {
        const sum = columnLoad(load, column);
        if (!sum) continue;
        // A lone sample in a long recording must still show.
        const scale = Math.max(1.5, area.height * Math.min(1, sum / peak)) / sum;
        let below = 0;
        let bottom = 0;
        for (let layer = 0; layer < LAYERS; layer++) {
            below += load[column * LAYERS + layer] * scale;
            const top = Math.round(below * devicePixelRatio) / devicePixelRatio;
            const x = area.x + column * area.step;
            if (top > bottom)
                paths[layer].rect(x, area.y + area.height - top, area.step, top - bottom);
            bottom = top;
        }
    }
    paths.forEach((path, layer) => {
        pen.fillStyle = layer ? theme.kinds[layer - 1] : theme.match;
        pen.globalAlpha = searching && layer ? 0.3 : 0.9;
        pen.fill(path);
    });
    pen.globalAlpha = 1;
}
