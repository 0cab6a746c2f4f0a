// The style sheet's colours, in the form that a canvas needs.

/** @import { Fn } from "./profile.js" */
import { COLOURS } from "./categories.js";
import { STATES } from "./states.js";
import { remember } from "./remember.js";

/** @typedef {ReturnType<typeof readTheme>} Theme */

const SHADES = 5;
export const HOLDER_COLOURS = 6;

/** @param {string} colour Like "#rrggbb". */
export function channelsOf(colour) {
    return [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
}

/**
 * @param {string} colour
 * @param {string} paper
 * @param {number} strength
 */
function tint(colour, paper, strength) {
    const own = channelsOf(colour);
    const mixed = channelsOf(paper).map((under, i) => under + (own[i] - under) * strength);
    return `rgb(${mixed.map(Math.round).join(" ")})`;
}

/** @param {boolean} dark */
function readTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    const style = getComputedStyle(document.documentElement);
    const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
    const paper = read("paper");
    // Boxes are light in both themes, since orange turns brown on a dark page.
    /** @type {(name: string, strength: number) => string} */
    const boxTint = (name, strength) =>
        dark ? tint(read(name), "#d8d8d8", strength + 0.2) : tint(read(name), paper, strength);
    /** @param {string} name */
    const shades = (name) =>
        Array.from({ length: SHADES }, (_, i) => boxTint(name, 0.42 + i * 0.055));
    return {
        paper,
        panel: read("panel"),
        rule: read("rule"),
        ink: read("ink"),
        faint: read("faint"),
        accent: read("accent"),
        picked: read("picked"),
        veil: read("veil"),
        match: read("match"),
        heat: read("heat"),
        matchBox: boxTint("match", 0.6),
        boxInk: read("box-ink"),
        font: read("sans"),
        /** In the order of COLOURS. */
        categories: COLOURS.map(read),
        /** In the order of STATES. */
        states: STATES.map(({ key }) => read(key)),
        /** For the threads that held a GIL longest; the last is for all the others. */
        holders: Array.from({ length: HOLDER_COLOURS }, (_, i) => read(`holder-${i}`)),
        /** @type {Record<string, string>} */
        memory: Object.fromEntries(
            ["anonymous", "file", "swap", "heap", "killed"].map((key) => [
                key,
                read(`memory-${key}`),
            ]),
        ),
        boxes: Object.fromEntries(COLOURS.map((colour) => [colour, shades(colour)])),
    };
}

/** Also puts the page in that theme. */
export const useTheme = remember(readTheme);

/**
 * The hue is the category of the frame, and the shade tells one file or library from the next.
 * @param {Theme} theme
 * @param {Fn} fn
 */
export function boxColour(theme, { colour, place }) {
    let hash = 0;
    for (let i = 0; i < place.length; i++) hash = (hash * 31 + place.charCodeAt(i)) % 65521;
    return theme.boxes[colour][hash % SHADES];
}

/** The user's last choice, or else the system's. */
export function prefersDark() {
    const system = matchMedia("(prefers-color-scheme: dark)").matches;
    try {
        return (localStorage.getItem("stackline-theme") ?? (system ? "dark" : "light")) === "dark";
    } catch {
        return system;
    }
}

/** @param {boolean} dark */
export function keepPreference(dark) {
    try {
        localStorage.setItem("stackline-theme", dark ? "dark" : "light");
    } catch {
        // Some browsers give a local file no storage; the choice then lasts as long as the page.
    }
}
