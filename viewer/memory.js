// Each process's RSS and heap over time, as src/export/html/memory.c writes them.

import { Packed } from "./packed.js";

/**
 * @typedef {object} MemoryFacts
 * @property {number} process
 * @property {number} from
 * @property {number} to
 * @property {boolean} notable Whether it is among those that held most.
 * @property {boolean} oomKilled
 * @property {number} rssPoints
 * @property {number} heapPoints
 *
 * @typedef {{processes: MemoryFacts[], points: string[]}} ExportedMemory
 * @typedef {{name: string, colour: "anonymous" | "file" | "swap" | "heap"}} Part
 *
 * @typedef {object} Curve Sizes in bytes. Each point holds until the next.
 * @property {"RSS" | "Heap"} name
 * @property {MemoryFacts} owner
 * @property {Float64Array} time
 * @property {Float64Array} peak The most since the point before. Swap is no part of it.
 * @property {(Part & {size: Float64Array})[]} parts From the bottom.
 * @property {number} highest Of `peak`.
 * @property {number} scale The size at the top of the track.
 */

/** @type {Record<Curve["name"], Part[]>} */
const PARTS = {
    RSS: [
        { name: "Anonymous", colour: "anonymous" },
        { name: "Files and shared memory", colour: "file" },
        { name: "Swapped out", colour: "swap" },
    ],
    Heap: [{ name: "Estimated from the samples", colour: "heap" }],
};

/**
 * @param {Packed} packed
 * @param {MemoryFacts} owner
 * @param {Curve["name"]} name
 * @param {number} points
 * @returns {Curve}
 */
function readCurve(packed, owner, name, points) {
    const [time, peak] = [new Float64Array(points), new Float64Array(points)];
    const parts = PARTS[name].map((part) => ({ ...part, size: new Float64Array(points) }));
    let [highest, scale] = [0, 0];
    for (let i = 0; i < points; i++) {
        time[i] = (i ? time[i - 1] : 0) + packed.next() * 1000;
        peak[i] = packed.next() * 1024;
        const sum = parts.reduce((below, { size }) => below + (size[i] = packed.next() * 1024), 0);
        highest = Math.max(highest, peak[i]);
        scale = Math.max(scale, highest, sum);
    }
    return { name, owner, time, peak, parts, highest, scale };
}

/**
 * The curves of each process that has any. They share a scale, so that the gap between them shows.
 * @param {ExportedMemory} exported
 */
export async function readMemory({ processes, points }) {
    const packed = await Packed.open(points);
    /** @type {Map<number, Curve[]>} */
    const memory = new Map();
    for (const owner of processes) {
        const curves = [
            readCurve(packed, owner, "RSS", owner.rssPoints),
            readCurve(packed, owner, "Heap", owner.heapPoints),
        ].filter(({ highest }) => highest);
        const scale = Math.max(...curves.map((curve) => curve.scale));
        for (const curve of curves) curve.scale = scale;
        if (curves.length) memory.set(owner.process, curves);
    }
    return memory;
}
