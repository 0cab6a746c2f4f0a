// Makes a name fit, and keeps the part that tells it from others.

/** @import { Profile } from "./profile.js" */
import { firstWhere } from "./bisect.js";
import { remember } from "./remember.js";

/** With fewer letters, pieces say less than the start does. */
const LEAST_PIECED = 10;
/** With fewer, a method says more than a piece of its class does. */
const LEAST_MIDDLE = 22;

/** @param {string} text */
function reversed(text) {
    return text.split("").reverse().join("");
}

/**
 * How many letters the name has in common, at most, with the start of another.
 * @param {string[]} sorted
 * @param {string} name
 */
function sharedStart(sorted, name) {
    const at = firstWhere(sorted.length, (i) => sorted[i] >= name);
    const others = [sorted[at - 1], sorted[sorted[at] === name ? at + 1 : at]];
    let length = 0;
    while (
        length < name.length &&
        others.some((other) => other?.startsWith(name.slice(0, length + 1)))
    )
        length++;
    return length;
}

/**
 * Where each part of a name like a::b<c::d>::e(f) or a.b.c starts, but for the first.
 * @param {string} name
 */
function partsOf(name) {
    const starts = [];
    let depth = 0;
    for (const { 0: token, index } of name.matchAll(/::|[.<>()[\]]/g)) {
        if ("<([".includes(token)) depth++;
        else if (">)]".includes(token)) depth = Math.max(0, depth - 1);
        else if (!depth) starts.push(index + token.length);
    }
    // Not the ".cold" or ".isra.0" of a compiler's copy.
    return starts.filter(
        (start) => !/^(\d|(cold|part|isra|constprop|lto_priv)\b)/.test(name.slice(start)),
    );
}

export class Names {
    #sorted = remember(() => {
        const names = [...new Set(this.list())];
        return { forwards: names.sort(), backwards: names.map(reversed).sort() };
    });
    /** @type {Map<string, {start: number, end: number, parts: number[]}>} */
    #known = new Map();

    /**
     * @param {() => string[]} list Called when a name first has to be shortened.
     * @param {boolean} [areQualified] Whether their ends say most, as after a package or a class.
     */
    constructor(list, areQualified = false) {
        this.list = list;
        this.areQualified = areQualified;
    }

    /**
     * How much of its start, and of its end, is that of some other name.
     * @param {string} name
     */
    #study(name) {
        let facts = this.#known.get(name);
        if (!facts) {
            const { forwards, backwards } = this.#sorted();
            const [start, end] = [
                sharedStart(forwards, name),
                sharedStart(backwards, reversed(name)),
            ];
            this.#known.set(
                name,
                (facts = { start, end, parts: this.areQualified ? partsOf(name) : [] }),
            );
        }
        return facts;
    }

    /**
     * @param {string} name Longer than that.
     * @param {number} letters
     */
    shorten(name, letters) {
        /** @type {(from: number, room: number) => string} */
        const take = (from, room) =>
            name.length - from > room ? `${name.slice(from, from + room - 1)}…` : name.slice(from);
        if (letters < LEAST_PIECED)
            return take((this.areQualified && partsOf(name).at(-1)) || 0, letters);
        const { start, end, parts } = this.#study(name);
        const part = parts.find((at) => name.length - at < letters);
        if (part && name.length - part > end) return `…${name.slice(part)}`;
        if (part && end < letters - 1) return `…${name.slice(1 - letters)}`;
        const last = parts.at(-1) ?? 0;
        const showsFork = start >= last && start < last + letters - 2;
        if (last && (showsFork || letters < LEAST_MIDDLE)) return `…${take(last, letters - 1)}`;
        if (start < letters - 1) return take(0, letters);
        const head = Math.floor(letters / 3);
        const rest = letters - head - 1;
        if (end < rest) {
            const tail = Math.min(
                rest,
                Math.max(end + 1, name.length - start + 2, Math.floor(letters / 3)),
            );
            return `${name.slice(0, letters - tail - 1)}…${name.slice(-tail)}`;
        }
        // It differs only in the middle: from the start of that word on.
        const word = name.slice(0, start).search(/[A-Za-z\d]*$/);
        return `${name.slice(0, head)}…${take(Math.max(head, word, start - Math.floor(rest / 2)), rest)}`;
    }
}

export const functionNames = remember(
    (/** @type {Profile} */ { functions }) =>
        new Names(() => functions.map(({ name }) => name), true),
);

/**
 * As much of the text as fits in `room`, in the pen's font.
 * @param {CanvasText} pen
 * @param {string} text
 * @param {number} room
 * @param {Names} [among]
 */
export function fit(pen, text, room, among) {
    let shown = text.slice(0, Math.max(0, room / 2));
    let { width } = pen.measureText(shown);
    for (let letters = shown.length; width > room || shown.length < text.length; ) {
        letters = Math.min(letters - 1, Math.floor((letters * room) / width));
        if (!(letters > 1)) return { shown: "", width: 0 };
        shown = among?.shorten(text, letters) ?? `${text.slice(0, letters - 1)}…`;
        width = pen.measureText(shown).width;
        if (width <= room) break;
    }
    return { shown, width };
}

const pagePen = remember(() => {
    const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
        new OffscreenCanvas(1, 1).getContext("2d")
    );
    const { fontSize, fontFamily } = getComputedStyle(document.body);
    pen.font = `${fontSize} ${fontFamily}`;
    return pen;
});

/**
 * The same for text in the page's own font.
 * @param {string} text
 * @param {number} room
 * @param {Names} among
 */
export function fitIn(text, room, among) {
    return fit(pagePen(), text, room, among).shown || text;
}
