// The boxes of a flame graph. A box finds its children when first asked, so the work follows what is
// wide enough to see, and the inverted tree, which can be vastly larger, is never built whole.

/** @import { Totals } from "./totals.js" */
import { pathTo } from "./tree.js";

export class Box {
    /** The weight that lies to its left. */
    offset = 0;
    weight = 0;
    /** @type {number[]} What it stands for, in the terms of its `split`. */
    members = [];
    /** @type {Box[] | null} */
    #children = null;

    /**
     * @param {Box | null} parent
     * @param {number} fn
     * @param {(box: Box) => Box[]} split
     */
    constructor(parent, fn, split) {
        this.parent = parent;
        this.fn = fn;
        this.split = split;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
    }

    /** Heaviest first. */
    get children() {
        if (this.#children) return this.#children;
        this.#children = this.split(this).sort((a, b) => b.weight - a.weight || a.fn - b.fn);
        this.members = [];
        let { offset } = this;
        for (const child of this.#children) {
            child.offset = offset;
            offset += child.weight;
        }
        return this.#children;
    }

    /** The functions from the root's child to here, which name this box under any selection. */
    get path() {
        const path = [];
        for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) path.push(box.fn);
        return path.reverse();
    }

    /**
     * The box at that path below this one, or as far along it as there is one.
     * @param {number[]} path
     */
    follow(path) {
        let box = /** @type {Box} */ (this);
        for (const fn of path) {
            const child = box.children.find((each) => each.fn === fn);
            if (!child) break;
            box = child;
        }
        return box;
    }
}

/**
 * Callers above their callees. A box's one member is its node in the tree of calls.
 * @param {Totals} totals
 */
function topDownRoot({ calls, callTotal }) {
    /** @param {Box} box */
    const split = (box) => {
        const [call] = box.members;
        const children = [];
        for (let callee = call + 1; callee < calls.end[call]; callee = calls.end[callee]) {
            if (!callTotal[callee]) continue;
            const child = new Box(box, calls.label[callee], split);
            child.weight = callTotal[callee];
            child.members.push(callee);
            children.push(child);
        }
        return children;
    };
    return Object.assign(new Box(null, 0, split), { weight: callTotal[0], members: [0] });
}

/**
 * Innermost functions above their callers. Members come in pairs: the node where samples ended, and
 * its next ancestor to show.
 * @param {Totals} totals
 */
function invertedRoot({ calls, callSelf, weight }) {
    /** @param {Box} box */
    const split = (box) => {
        /** @type {Map<number, Box>} */
        const children = new Map();
        for (let i = 0; i < box.members.length; i += 2) {
            const [leaf, call] = [box.members[i], box.members[i + 1]];
            const fn = calls.label[call];
            let child = children.get(fn);
            if (!child) children.set(fn, (child = new Box(box, fn, split)));
            child.weight += callSelf[leaf];
            if (calls.parent[call]) child.members.push(leaf, calls.parent[call]);
        }
        return [...children.values()];
    };
    const root = Object.assign(new Box(null, 0, split), { weight });
    for (let call = 1; call < callSelf.length; call++)
        if (callSelf[call]) root.members.push(call, call);
    return root;
}

/**
 * The heaviest node of a function, or 0.
 * @param {Totals} totals
 * @param {number} fn
 */
function heaviestCall({ calls, callTotal }, fn) {
    let [found, most] = [0, 0];
    for (let call = 1; call < callTotal.length; call++)
        if (calls.label[call] === fn && callTotal[call] > most)
            [found, most] = [call, callTotal[call]];
    return found;
}

/**
 * A function that has no weight of its own is found under its heaviest innermost callee.
 * @param {Totals} totals
 * @param {number} fn
 */
function invertedPath(totals, fn) {
    const { calls, callSelf, fnSelf } = totals;
    const call = heaviestCall(totals, fn);
    if (fnSelf[fn] || !call) return call ? [fn] : [];
    let leaf = call;
    for (let each = call; each < calls.end[call]; each++)
        if (callSelf[each] > callSelf[leaf]) leaf = each;
    return pathTo(calls, leaf)
        .slice(pathTo(calls, call).length - 1)
        .reverse();
}

/**
 * Each kind's root, and the path of a wide box of a function, which is empty if it has none.
 * @type {Record<"flame" | "inverted", {root: (totals: Totals) => Box, pathOf: (totals: Totals, fn: number) => number[]}>}
 */
export const GRAPHS = {
    flame: {
        root: topDownRoot,
        pathOf: (totals, fn) => pathTo(totals.calls, heaviestCall(totals, fn)),
    },
    inverted: { root: invertedRoot, pathOf: invertedPath },
};

/** Below the rows that are needed, layout goes on for this many members, to size the scroll bar. */
const SPARE_EFFORT = 100_000;

/**
 * The boxes of each row when `zoomed` fills the width.
 * @param {Box} zoomed
 * @param {number} leastWeight
 * @param {number} rowsNeeded
 */
export function layOut(zoomed, leastWeight, rowsNeeded) {
    /** @type {Box[][]} */
    const rows = [];
    for (let box = zoomed.parent; box; box = box.parent) rows.push([box]);
    rows.reverse();
    let effort = 0;
    for (let row = [zoomed]; row.length && effort < SPARE_EFFORT; ) {
        rows.push(row);
        const next = [];
        for (const box of row) {
            if (rows.length > rowsNeeded) effort += 1 + box.members.length;
            for (const child of box.children) {
                if (child.weight < leastWeight) break;
                next.push(child);
            }
        }
        row = next;
    }
    return rows;
}
