// Which functions and stacks a query finds.

/** @import { Fn, Profile } from "./profile.js" */
/** @typedef {{functions: Uint8Array, stacks: Uint8Array, valid: boolean}} Matches */

/**
 * Plain text, since names are full of brackets and stars; between slashes, a regular expression.
 * @param {string} query
 * @returns {((text: string) => boolean) | null}
 */
function matcher(query) {
    const source = /^\/(.+)\/$/.exec(query)?.[1] ?? query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    try {
        const pattern = new RegExp(source, "i");
        return (text) => pattern.test(text);
    } catch {
        return null;
    }
}

/**
 * The name less what tells it from its namesakes is among them, so that /^work$/ finds all.
 * @param {Fn} fn
 */
function textsOf({ name, plain, place }) {
    return plain ? [name, plain, place] : [name, place];
}

/**
 * Whether the query is a report's row of the function, with or without a line.
 * @param {Fn} fn
 * @param {string} query
 */
function isRow({ name, plain, place, kind }, query) {
    const row = query.trim();
    if (kind === "kernel") return row.replace("_[k]", "") === name;
    const [, start, file] = /^(.*) \((.*?)(?::\d+)?\)$/.exec(row) ?? [];
    if (start === name) return kind !== "managed" || file === place;
    return plain !== undefined && name.startsWith(`${start} (${file}`);
}

/**
 * @param {Profile} profile
 * @param {string} query
 * @returns {Matches}
 */
export function findMatches(profile, query) {
    const matches = matcher(query);
    const find = (/** @type {(facts: Fn) => boolean} */ test) =>
        Uint8Array.from(profile.functions, (facts, fn) => Number(fn > 0 && test(facts)));
    let functions = find((facts) => matches !== null && textsOf(facts).some(matches));
    if (!functions.includes(1)) functions = find((facts) => isRow(facts, query));
    const { parent, label } = profile.stacks;
    const stacks = new Uint8Array(parent.length);
    for (let stack = 1; stack < stacks.length; stack++)
        stacks[stack] = stacks[parent[stack]] | functions[profile.frames.fn[label[stack]]];
    return { functions, stacks, valid: matches !== null };
}
