// The tables of `report --by wait`, `--by lock` and `--by gil`.

/** @import { Account } from "./charges.js" */
/** @import { Report, ReportRow } from "./report_table.js" */
/** @import { Store } from "./store.js" */
import { sumCharges } from "./charges.js";
import { counted, duration, percent } from "./format.js";
import { STATES } from "./states.js";

/** @typedef {Account & {weight: number}} Charged */

/**
 * Those with one key, the heaviest group first.
 * @param {Charged[]} accounts
 * @param {(account: Charged) => unknown} keyOf
 */
function group(accounts, keyOf) {
    /** @type {Map<unknown, {first: Charged, members: Charged[], weight: number}>} */
    const groups = new Map();
    for (const account of accounts) {
        const found = groups.get(keyOf(account)) ?? { first: account, members: [], weight: 0 };
        found.members.push(account);
        found.weight += account.weight;
        groups.set(keyOf(account), found);
    }
    return [...groups.values()].sort((a, b) => b.weight - a.weight);
}

/** @param {{weight: number}[]} parts */
function sum(parts) {
    return parts.reduce((all, { weight }) => all + weight, 0);
}

/**
 * What ended most of the waiting, with its share unless that is nearly all.
 * @param {Charged[]} accounts
 * @param {number} whole
 */
function mostlyEndedBy(accounts, whole) {
    const [most] = group(
        accounts.filter(({ other }) => other),
        ({ other }) => other,
    );
    if (!most) return "unknown";
    return most.weight > 0.95 * whole
        ? most.first.other
        : `${most.first.other} (${percent(most.weight, whole)})`;
}

/**
 * @param {Store} store
 * @param {Account["kind"]} kind
 */
function selected({ profile, selection }, kind) {
    return profile.waits
        ? sumCharges(profile.waits, selection).filter((account) => account.kind === kind)
        : [];
}

/**
 * @param {Store} store
 * @param {string[]} titles
 * @param {ReportRow[]} rows
 * @param {number} whole
 * @param {string} remark
 * @returns {Report}
 */
function makeReport({ profile, state }, titles, rows, whole, remark) {
    const step = state.range && profile.waits?.step;
    const rough = step ? ` The edges of the range count to within ${duration(step)}.` : "";
    return { titles, rows, whole, format: duration, remark: remark + rough };
}

/** @param {Store} store */
export function reportWaits(store) {
    const accounts = selected(store, "wait");
    const groups = group(
        accounts,
        (each) =>
            `${each.state} ${each.isContended} ${each.isIdle} ${each.blocksLoop} ${each.fn} ${each.where}`,
    );
    /** @param {boolean} idle */
    const rowsOf = (idle) =>
        groups
            .filter(({ first }) => first.isIdle === idle)
            .map(({ first, members, weight }) => ({
                cells: [
                    weight,
                    STATES[first.state].name + (first.blocksLoop ? ", blocks the event loop" : ""),
                    mostlyEndedBy(members, weight),
                    first.where,
                ],
                colour: STATES[first.state].key,
                choice: { query: first.where },
            }));
    const [held, idle] = [rowsOf(false), rowsOf(true)];
    const titles = ["Waited", "State", "Ended by", "Where"];
    const idleTitles = ["Idle", "State", "Ended by", "Where there was nothing to do"];
    const rows = [
        ...held,
        ...(held.length && idle.length ? [{ cells: idleTitles, style: "heading" }] : []),
        ...idle,
    ];
    const whole = sum(accounts);
    const remark = `${duration(whole)} off the CPU, of which ${duration(sum(accounts.filter(({ isIdle }) => isIdle)))} with nothing to do.`;
    return makeReport(store, held.length ? titles : idleTitles, rows, whole, remark);
}

/** @param {Store} store */
export function reportLocks(store) {
    const accounts = selected(store, "wait").filter(({ lock }) => lock);
    const locks = group(accounts, ({ lock }) => lock);
    const rows = locks.flatMap(({ first: { lock }, members, weight }) => [
        {
            cells: [
                weight,
                mostlyEndedBy(
                    members.filter(({ byThread }) => byThread),
                    weight,
                ),
                `${lock?.name}${lock?.heldIn && `, held in ${lock.heldIn}`}`,
            ],
            colour: "lock",
            choice: lock?.heldIn ? { query: lock.heldIn } : undefined,
        },
        ...group(members, ({ where }) => where).map((waiter) => ({
            cells: [waiter.weight, "", waiter.first.where],
            colour: "lock",
            style: "nested",
            choice: { query: waiter.first.where },
        })),
    ]);
    const whole = sum(accounts);
    const remark = whole
        ? `${duration(whole)} of waiting for ${counted(locks.length, "lock")}. Where each was held is judged from the whole page.`
        : "No thread contended for a lock in this selection.";
    return makeReport(
        store,
        ["Waited", "Held by", "Lock, then where it was waited for"],
        rows,
        whole,
        remark,
    );
}

/** @param {Store} store */
export function reportGil(store) {
    const threads = new Map(store.profile.threads.map((thread) => [thread.id, thread]));
    /** @param {number} id */
    const nameOf = (id) => `${threads.get(id)?.name || "thread"} ${threads.get(id)?.tid}`;
    const waits = selected(store, "gilWait");
    const blamed = group(waits, (each) =>
        JSON.stringify([each.thread, each.where, each.other, each.heldIn]),
    ).map(({ first, weight }) => ({
        cells: [weight, nameOf(first.thread), first.other, first.heldIn, first.where],
        colour: "gil",
        choice: { query: first.where },
    }));
    const users = group(selected(store, "gilUse"), ({ thread }) => thread)
        .map(({ first, members, weight }) => ({
            cells: [
                ...[0, 1, 2, 3].map((use) => sum(members.filter(({ state }) => state === use))),
                nameOf(first.thread),
            ],
            colour: "gil",
            whole: weight,
        }))
        .sort((a, b) => Number(b.cells[1]) - Number(a.cells[1]));
    const useTitles = ["Holding", "Awaiting", "Running without", "Idle without", "Thread"];
    const whole = sum(waits);
    if (!whole)
        return makeReport(
            store,
            useTitles,
            users,
            0,
            "No thread waited for the GIL in this selection.",
        );
    const rows = [...blamed, { cells: useTitles, style: "heading" }, ...users];
    return makeReport(
        store,
        ["Waited", "Thread", "Held by", "In", "Waiting at"],
        rows,
        whole,
        `${duration(whole)} of waiting for the GIL.`,
    );
}
