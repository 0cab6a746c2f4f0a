// Which functions and stacks a query finds.

/** @import { Profile } from "./profile.js" */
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
 * @param {Profile} profile
 * @param {string} query
 * @returns {Matches}
 */
export function findMatches(profile, query) {
    const matches = matcher(query);
    const functions = Uint8Array.from(profile.functions, ({ name, place }, fn) =>
        Number(fn > 0 && matches !== null && (matches(name) || matches(place))),
    );
    const { parent, label } = profile.stacks;
    const stacks = new Uint8Array(parent.length);
    for (let stack = 1; stack < stacks.length; stack++)
        stacks[stack] = stacks[parent[stack]] | functions[profile.frames.fn[label[stack]]];
    return { functions, stacks, valid: matches !== null };
}
