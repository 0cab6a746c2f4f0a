// Draws how busy a track's threads were over time, coloured by the kind of the innermost frame.

/** @import { Profile, Span, Thread } from "./profile.js" */
/** @import { Matches } from "./search.js" */
/** @import { Theme } from "./theme.js" */
import { KINDS, rowAt } from "./profile.js";
import { channelsOf } from "./theme.js";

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
 * A picture with one pixel to a column, to be stretched across the track.
 * @param {Activity} activity
 * @param {number} height In the screen's own pixels.
 * @param {Theme} theme
 * @param {boolean} searching
 */
export function paintActivity({ columns, load, peak }, height, theme, searching) {
    const colours = [theme.match, ...theme.kinds].map((colour, layer) => [
        ...channelsOf(colour),
        searching && layer ? 75 : 230,
    ]);
    const inks = new Uint32Array(Uint8Array.from(colours.flat()).buffer);
    const image = new ImageData(columns, height);
    const pixels = new Uint32Array(image.data.buffer);
    for (let column = 0; column < columns; column++) {
        const sum = columnLoad(load, column);
        // A lone sample in a long recording must still show.
        const scale = sum && Math.max(2, height * Math.min(1, sum / peak)) / sum;
        for (let layer = 0, top = 0, y = 0; layer < LAYERS; layer++) {
            top += load[column * LAYERS + layer] * scale;
            for (; y + 0.5 < top; y++) pixels[(height - 1 - y) * columns + column] = inks[layer];
        }
    }
    const picture = new OffscreenCanvas(columns, height);
    picture.getContext("2d")?.putImageData(image, 0, 0);
    return picture;
}
