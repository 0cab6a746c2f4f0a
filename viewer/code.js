// The instructions in the page, as src/export/html/code.c writes them. They are numbered from 1.

import { Packed } from "./packed.js";

/**
 * @typedef {{caller: Site | null, name: string, file: string, line: number}} Site A line of a
 *     function, which is inlined at `caller`.
 *
 * @typedef {object} Instruction
 * @property {number} number
 * @property {string} address In hexadecimal.
 * @property {string} text
 * @property {Site | null} site
 * @property {number} target The number of the instruction that it may jump to, or 0.
 * @property {number} above A bit for each lane that comes down to it, with 0 next to the text.
 * @property {number} below For each that goes on below it.
 * @property {number} joined For each that it jumps into or is reached by.
 * @property {boolean} isTarget
 */

const decoder = new TextDecoder();

/** @param {Packed} packed */
function readText(packed) {
    return decoder.decode(new Uint8Array(packed.next()).map(() => packed.next()));
}

/**
 * @param {Packed} packed
 * @param {number} before How many instructions the earlier blocks have.
 */
function readBlock(packed, before) {
    let address = (BigInt(packed.next()) << 32n) + BigInt(packed.next());
    const texts = Array.from({ length: packed.next() }, () => readText(packed));
    /** @type {(Site | null)[]} */
    const sites = [null];
    for (let left = packed.next(); left > 0; left--)
        sites.push({
            caller: sites[packed.next()],
            name: texts[packed.next()],
            file: texts[packed.next()],
            line: packed.next(),
        });
    /** @type {Instruction[]} */
    const block = [];
    for (let left = packed.next(); left > 0; left--) {
        address += BigInt(packed.next());
        const [site, target, below, joined] = [0, 1, 2, 3].map(() => packed.next());
        block.push({
            number: before + block.length + 1,
            address: address.toString(16),
            text: readText(packed),
            site: sites[site],
            target: target && before + target,
            above: block.at(-1)?.below ?? 0,
            below,
            joined: joined >> 1,
            isTarget: (joined & 1) === 1,
        });
    }
    return block;
}

/**
 * @param {string[]} encoded
 * @param {number} count Of blocks, each a function or a split-off part of one.
 */
export async function openCode(encoded, count) {
    const packed = await Packed.open(encoded);
    /** @type {Instruction[][]} */
    const blocks = [];
    let read = 0;
    return {
        count,
        /**
         * The block that holds an instruction. Blocks are read as far as they are asked for.
         * @param {number} number
         */
        blockOf(number) {
            while (read < number) {
                blocks.push(readBlock(packed, read));
                read += blocks[blocks.length - 1].length;
            }
            return /** @type {Instruction[]} */ (
                blocks.findLast((block) => block[0]?.number <= number)
            );
        },
    };
}
