// Numbers as people read them.

/** @import { Measure } from "./states.js" */

/** @type {Record<Measure, string>} */
export const MEASURE_NAMES = {
    cpu: "CPU time",
    wall: "wall time",
    "off-cpu": "time off the CPU",
    "gil-wait": "time waiting for the GIL",
    task: "time of asyncio tasks",
};

/** @type {[number, string][]} */
const UNITS = [
    [1e9, "s"],
    [1e6, "ms"],
    [1e3, "µs"],
];

/**
 * Three figures, like "1.50 s" and "230 ms".
 * @param {number} ns
 */
export function duration(ns) {
    if (!ns) return "0 ms";
    const [size, unit] = UNITS.find(([least]) => ns >= least * 0.9995) ?? [1, "ns"];
    const value = ns / size;
    const digits =
        value >= 99.95 ? count(Math.round(value)) : value.toFixed(value >= 9.995 ? 1 : 2);
    return `${digits} ${unit}`;
}

/**
 * A time since the start, as exactly as `step` calls for: "1.25 s", or from a minute on "1:01.25".
 * @param {number} ns
 * @param {number} step
 */
export function instant(ns, step) {
    const decimals = Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(step) - 1e-9)));
    const seconds = Number((ns / 1e9).toFixed(decimals));
    if (seconds < 60) return `${seconds.toFixed(decimals)} s`;
    const minutes = Math.floor(seconds / 60);
    const rest = (seconds % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
    if (minutes < 60) return `${minutes}:${rest}`;
    return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
    const value = whole ? (100 * part) / whole : 0;
    if (value > 0 && value < 0.05) return "<0.1%";
    return value === 100 ? "100%" : `${value.toFixed(1)}%`;
}

/** @param {number} value */
export function count(value) {
    return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

/**
 * @param {number} value
 * @param {string} one
 */
export function counted(value, one, many = `${one}s`) {
    return `${count(value)} ${value === 1 ? one : many}`;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
    return Math.max(least, Math.min(most, value));
}
