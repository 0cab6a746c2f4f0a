// The instructions of one function, with the weight of each.

/** @import { Instruction, Site } from "./code.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Selection } from "./totals.js" */
import { eachSelected } from "./totals.js";
import { TRAIT } from "./transform.js";

/**
 * @typedef {object} AssemblyRow
 * @property {Instruction} instruction
 * @property {"instruction" | "site" | "gap"} kind The last two go before their instruction.
 * @property {number} line The line of the function itself that it belongs to, or 0.
 * @property {number} weight
 */

const [OUTSIDE, INLINED, OWN_CODE] = [0, 1, 2];

/**
 * By stack, whether its innermost frames are in the function, and in whose code.
 * @param {Profile} profile
 * @param {number} fn
 */
function placesOf({ stacks, frames }, fn) {
    const places = new Uint8Array(stacks.label.length);
    for (let stack = 1; stack < places.length; stack++) {
        const frame = stacks.label[stack];
        const here = frames.fn[frame] === fn;
        if (frames.traits[frame] & TRAIT.inlined)
            places[stack] = places[stacks.parent[stack]] || (here ? INLINED : OUTSIDE);
        else places[stack] = here ? OWN_CODE : OUTSIDE;
    }
    return places;
}

/**
 * The outermost part of a site that is in the function of that name.
 * @param {Site | null} site
 * @param {string | null} name Null for the function whose code it is.
 */
function siteIn(site, name) {
    let found = null;
    for (; site; site = site.caller) if (name === null || site.name === name) found = site;
    return found;
}

/**
 * The function's own weight includes what was inlined into it. Where it is inlined itself, only its
 * own instructions are listed.
 * @param {Profile} profile
 * @param {Selection} selection
 * @param {number} fn
 */
export function listInstructions(profile, selection, fn) {
    const places = placesOf(profile, fn);
    /** @type {Map<number, number>} */
    const weights = new Map();
    const inOwnCode = new Set();
    let whole = 0;
    eachSelected(selection, ({ stack, instruction }, row, weight) => {
        if (!places[stack[row]]) return;
        const number = instruction[row] ?? 0;
        whole += weight;
        weights.set(number, (weights.get(number) ?? 0) + weight);
        if (places[stack[row]] === OWN_CODE) inOwnCode.add(number);
    });

    const { name, plain } = profile.functions[fn];
    const numbers = [...weights.keys()].filter(Boolean).sort((a, b) => a - b);
    /** @type {AssemblyRow[]} */
    const rows = [];
    for (const block of new Set(numbers.map(profile.code.blockOf))) {
        const only = block.some(({ number }) => inOwnCode.has(number)) ? null : (plain ?? name);
        for (const instruction of block) {
            const [own, weight] = [
                siteIn(instruction.site, only),
                weights.get(instruction.number) ?? 0,
            ];
            if (only !== null && !own && !weight) continue;
            const row = { instruction, line: own?.line ?? 0, weight: 0 };
            const last = rows.at(-1)?.instruction;
            const follows = last?.number === instruction.number - 1 && instruction !== block[0];
            if (last && !follows) rows.push({ ...row, kind: "gap" });
            if (instruction.site && (!follows || last.site !== instruction.site))
                rows.push({ ...row, kind: "site" });
            rows.push({ ...row, kind: "instruction", weight });
        }
    }
    const heaviest = rows.reduce((most, { weight }) => Math.max(most, weight), 0);
    return { rows, whole, heaviest, missing: weights.get(0) ?? 0 };
}
