// Makes a name fit, and keeps the words that tell it from others.

/** @import { Profile } from "./profile.js" */
import { remember } from "./remember.js";
import { firstWhere } from "./zones.js";

/** With fewer letters, pieces say less than the start does. */
const LEAST_PIECED = 10;
const MOST_NEIGHBOURS = 2000;
const WORD = /[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^A-Za-z\d]/gu;

/**
 * @param {string} a
 * @param {string} b
 */
function sharedLength(a, b) {
    let length = 0;
    while (length < a.length && a[length] === b[length]) length++;
    return length;
}

export class Names {
    /** @type {string[] | undefined} */
    #sorted;
    /** @type {Map<string, number[]>} */
    #forks = new Map();

    /** @param {() => string[]} list Called when a name first has to be shortened. */
    constructor(list) {
        this.list = list;
    }

    /**
     * The places at which others that begin as the name does part from it, the last one first.
     * @param {string} name
     */
    #forksOf(name) {
        const known = this.#forks.get(name);
        if (known) return known;
        const sorted = (this.#sorted ??= [...new Set(this.list())].sort());
        const at = firstWhere(sorted.length, (i) => sorted[i] >= name);
        const places = new Set();
        for (const step of [-1, 1]) {
            for (let i = at + step, left = MOST_NEIGHBOURS; sorted[i] && left--; i += step) {
                const shared = sharedLength(name, sorted[i]);
                if (!shared) break;
                places.add(Math.min(shared, name.length - 1));
            }
        }
        const forks = [...places].sort((a, b) => b - a);
        this.#forks.set(name, forks);
        return forks;
    }

    /**
     * @param {string} name Longer than that.
     * @param {number} letters
     */
    shorten(name, letters) {
        const forks = letters < LEAST_PIECED ? [] : this.#forksOf(name);
        if (!(forks[0] >= letters - 1)) return `${name.slice(0, letters - 1)}…`;
        const words = [...name.matchAll(WORD)].map(({ index, 0: text }) => ({
            index,
            text,
            kept: false,
        }));
        /** @type {(word: typeof words[0], i: number) => string} */
        const spell = ({ text, kept }, i) => (kept ? text : !i || words[i - 1].kept ? "…" : "");
        let length = 1;
        /** @param {number} i */
        const keep = (i) => {
            if (!words[i] || words[i].kept) return words[i] !== undefined;
            const gaps = [i - 1, i + 1].filter((beside) => words[beside]?.kept === false).length;
            if (length + words[i].text.length + gaps - 1 > letters) return false;
            length += words[i].text.length + gaps - 1;
            return (words[i].kept = true);
        };
        const telling = forks.map(
            (fork) => firstWhere(words.length, (i) => words[i].index > fork) - 1,
        );
        if (!keep(telling[0])) return `…${name.slice(forks[0] - 2, forks[0] + letters - 4)}…`;
        keep(0);
        telling.forEach(keep);
        // The word that differs gets those around it, and what room is left goes to the start.
        for (let i = 1; i <= 4 && keep(telling[0] + i); i++);
        for (let i = 1; i <= 3 && keep(telling[0] - i); i++);
        for (let i = 1; keep(i); i++);
        for (let i = telling[0]; keep(i); i++);
        return words.map(spell).join("");
    }
}

export const functionNames = remember(
    (/** @type {Profile} */ { functions }) => new Names(() => functions.map(({ name }) => name)),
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
