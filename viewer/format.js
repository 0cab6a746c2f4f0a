// Numbers as people read them.

/**
 * Three figures, in the largest unit that the value reaches, or nearly.
 * @param {number} value
 * @param {number} step From one unit to the next.
 * @param {string[]} units From the least.
 */
function scaled(value, step, units) {
    let unit = 0;
    for (; unit + 1 < units.length && value >= step * 0.9995; unit++) value /= step;
    const digits =
        value >= 99.95 ? count(Math.round(value)) : value.toFixed(value >= 9.995 ? 1 : 2);
    return `${digits} ${units[unit]}`;
}

/**
 * Like "1.50 s" and "230 ms".
 * @param {number} ns
 */
export function duration(ns) {
    return ns ? scaled(ns, 1000, ["ns", "µs", "ms", "s"]) : "0 ms";
}

/**
 * Like "512 B" and "1.50 MiB".
 * @param {number} bytes
 */
export function byteSize(bytes) {
    if (bytes < 1024) return `${count(bytes)} B`;
    return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

/**
 * Exact while it fits a column, and then like "1.50 G".
 * @param {number} value
 */
export function roundedCount(value) {
    return value < 1e7 ? count(value) : scaled(value, 1000, ["", "k", "M", "G", "T", "P"]);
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
