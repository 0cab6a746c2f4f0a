// Draws what a track's threads did over time: running, coloured by the innermost frame, and above
// that, paler, waiting. Instants are bars, as high as their weight.

/** @import { Gil, Profile, Span } from "./profile.js" */
/** @import { Rows } from "./series.js" */
/** @import { Shape } from "./transform.js" */
/** @import { Measure } from "./measures.js" */
/** @import { Theme } from "./theme.js" */
import { COLOURS } from "./categories.js";
import { rowAt, rowLength } from "./series.js";
import { STATES, STATE_ORDER } from "./states.js";
import { HOLDER_COLOURS, channelsOf } from "./theme.js";

/** Samples that the search finds are a layer of their own, at the bottom. Categories follow, then the waits. */
const LAYERS = COLOURS.length + STATES.length;
const WAIT_LAYERS = STATES.map((_, state) => COLOURS.length + STATE_ORDER.indexOf(state));

/** @typedef {{columns: number, load: Float32Array, peak: number}} Activity */

/**
 * The layer of each stack.
 * @param {Profile} profile
 * @param {Shape} calls
 * @param {Uint8Array | null} matchedCalls
 */
export function stackLayers({ functions }, { tree, nodeOf }, matchedCalls) {
    const byFunction = Uint8Array.from(functions, ({ colour }) => COLOURS.indexOf(colour) + 1);
    const layers = new Uint8Array(nodeOf.length);
    for (let stack = 0; stack < layers.length; stack++)
        layers[stack] = matchedCalls?.[nodeOf[stack]] ? 0 : byFunction[tree.label[nodeOf[stack]]];
    return layers;
}

/**
 * The colour of a thread among the holders of a GIL; -1 if it never held it.
 * @param {Gil} gil
 * @param {number} tid
 */
export function holderLayer({ tids }, tid) {
    return Math.min(HOLDER_COLOURS - 1, tids.indexOf(tid));
}

/**
 * Red, green, blue and opacity by layer. What the measure or the search leaves out is faint.
 * @param {Theme} theme
 * @param {Measure} measure
 * @param {boolean} searching
 */
export function layerColours(theme, measure, searching) {
    const { counted } = measure;
    /** @type {(colour: string, state: number) => number[]} */
    const shade = (colour, state) => [
        ...channelsOf(colour),
        searching || !counted[state] ? 75 : 230,
    ];
    return [
        [...channelsOf(theme.match), 230],
        ...theme.categories.map((colour) => shade(colour, 0)),
        ...STATE_ORDER.slice(1).map((state) => shade(theme.states[state], state)),
    ];
}

/**
 * The most weight to a nanosecond that any one thread has in a column, for tracks of instants to
 * share a scale.
 * @param {Rows[]} threads
 * @param {Span} window
 * @param {number} columns
 */
export function highestRate(threads, window, columns) {
    const scale = columns / (window.to - window.from);
    let most = 0;
    for (const thread of threads) {
        const end = rowAt(thread, window.to);
        for (let row = rowAt(thread, window.from), last = -1, sum = 0; row < end; row++) {
            const column = Math.floor((thread.time[row] - window.from) * scale);
            sum = (column === last ? sum : 0) + thread.weight[row];
            last = column;
            most = Math.max(most, sum * Math.min(scale, 1 / thread.longest));
        }
    }
    return most;
}

/**
 * For each column and layer, the weight to a nanosecond: of time, how many threads were busy on
 * average. A track is full at `full`, or at its peak if that is more.
 * @param {{threads: Rows[], window: Span, columns: number, layers: Uint8Array, slot: number, full: number}} _
 * @returns {Activity}
 */
export function measureActivity({ threads, window, columns, layers, slot, full }) {
    const load = new Float32Array(columns * LAYERS);
    const scale = columns / (window.to - window.from);
    const origin = window.from;
    for (const thread of threads) {
        const { time, weight, stack, state } = thread;
        const end = rowAt(thread, window.to);
        for (let row = rowAt(thread, origin - thread.longest); row < end; row++) {
            // A row is spread over the time that it stands for, or columns would beat with samples.
            const length = state[row]
                ? Math.max(slot, weight[row])
                : slot || rowLength(thread, row);
            const density = weight[row] / length;
            const left = (time[row] - origin) * scale;
            const right = Math.min(columns, left + length * scale);
            const own = layers[stack[row]];
            const layer = own && state[row] ? WAIT_LAYERS[state[row]] : own;
            for (let at = Math.max(0, left), column = at | 0; at < right; at = ++column)
                load[column * LAYERS + layer] += (Math.min(right, column + 1) - at) * density;
        }
    }
    let peak = full;
    for (let column = 0; column < columns; column++)
        peak = Math.max(peak, columnLoad(load, column));
    return { columns, load, peak: threads[0].instants ? peak : Math.min(peak, threads.length) };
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
 * @param {number[][]} colours
 */
export function paintActivity({ columns, load, peak }, height, colours) {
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
