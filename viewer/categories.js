// What frames are coloured by: their kind, and for a runtime's frames their language.

/**
 * @typedef {"managed" | "native" | "kernel" | "jit" | "mark" | "root"} Kind
 * @typedef {{kind: Kind, language: string, colour: number}} ExportedCategory
 *
 * @typedef {object} Category
 * @property {Kind} kind
 * @property {string} colour One of COLOURS.
 * @property {string} legend The entry that it counts for.
 */

/** As in src/export/common/categories.h. */
const LANGUAGE_COLOURS = 5;

/** Each names a class and a colour of the style sheet. The timeline stacks them in this order. */
export const COLOURS = [
    ...Array.from({ length: LANGUAGE_COLOURS }, (_, i) => `language-${i}`),
    ...["native", "jit", "kernel", "mark", "root"],
];

const LEGENDS = { native: "Native", jit: "JIT", kernel: "Kernel", mark: "Other", root: "Other" };

/**
 * @param {ExportedCategory} exported
 * @returns {Category}
 */
export function readCategory({ kind, language, colour }) {
    if (kind === "managed") return { kind, colour: `language-${colour}`, legend: language };
    return { kind, colour: kind, legend: LEGENDS[kind] };
}
