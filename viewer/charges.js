// The time of waits and of the GIL's users, as src/export/html/waits.c charges it to accounts.

/** @import { Selection } from "./totals.js" */
import { Packed } from "./packed.js";

/**
 * @typedef {object} ExportedWaits
 * @property {{name: number, heldIn: number}[]} locks Both are texts.
 * @property {string[]} charges
 * @property {number} chargeCount
 * @property {number} step The time within which charges are merged, or 0.
 * @property {string[]} accounts
 * @property {number} accountCount
 * @property {string[]} texts
 *
 * @typedef {object} Account
 * @property {"wait" | "gilWait" | "gilUse"} kind
 * @property {number} thread Its id.
 * @property {number} context
 * @property {number} state An index into STATES; for "gilUse", an `enum gil_use`.
 * @property {boolean} isContended
 * @property {boolean} isIdle
 * @property {boolean} blocksLoop
 * @property {boolean} byThread Whether `other` is a thread.
 * @property {string} where
 * @property {number} fn Tells apart places that read alike. It is no number of the page's functions.
 * @property {{name: string, heldIn: string} | undefined} lock
 * @property {string} other What ended the wait, or who held the GIL.
 * @property {string} heldIn The function that held the GIL.
 *
 * @typedef {Awaited<ReturnType<typeof readCharges>>} Waits
 */

/** @type {Account["kind"][]} */
const KINDS = ["wait", "gilWait", "gilUse"];

/** @param {ExportedWaits} exported */
export async function readCharges({ texts, step, chargeCount, ...exported }) {
    const [rows, packed] = await Promise.all(
        [exported.accounts, exported.charges].map(Packed.open),
    );
    const locks = exported.locks.map(({ name, heldIn }) => ({
        name: texts[name],
        heldIn: texts[heldIn],
    }));
    /** @type {Account[]} */
    const accounts = Array.from({ length: exported.accountCount }, () => {
        const [kind, thread, context, state, traits, where, fn, lock, other, heldIn] = Array.from(
            { length: 10 },
            () => rows.next(),
        );
        return {
            kind: KINDS[kind],
            thread,
            context,
            state,
            isContended: (traits & 3) === 1,
            isIdle: (traits & 3) === 2,
            blocksLoop: (traits & 4) > 0,
            byThread: (traits & 8) > 0,
            where: texts[where],
            fn,
            lock: locks[lock - 1],
            other: texts[other],
            heldIn: texts[heldIn],
        };
    });
    const account = new Uint32Array(chargeCount);
    const [start, length, weight] = [0, 1, 2].map(() => new Float64Array(chargeCount));
    for (let i = 0; i < chargeCount; i++) {
        account[i] = packed.next();
        start[i] = (i ? start[i - 1] : 0) + packed.nextSigned() * 1000;
        length[i] = packed.next() * 1000;
        weight[i] = packed.next() || length[i];
    }
    return { accounts, step, account, start, length, weight };
}

/**
 * The accounts of the selected threads and contexts, each with its weight in the selected time.
 * @param {Waits} waits
 * @param {Selection} selection
 */
export function sumCharges(
    { accounts, account, start, length, weight },
    { threads, range, contexts },
) {
    const { from, to } = range;
    const sums = new Float64Array(accounts.length);
    for (let i = 0; i < account.length; i++) {
        const inside = Math.min(to, start[i] + length[i]) - Math.max(from, start[i]);
        if (inside > 0) sums[account[i]] += (weight[i] * inside) / length[i];
        else if (!length[i] && start[i] >= from && start[i] < to) sums[account[i]] += weight[i];
    }
    const ids = new Set([...threads].map(({ id }) => id));
    return accounts
        .map((each, i) => ({ ...each, weight: sums[i] }))
        .filter(
            (each) => each.weight && ids.has(each.thread) && (!contexts || contexts[each.context]),
        );
}
