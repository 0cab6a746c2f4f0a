// Trees in typed arrays. Nodes are numbered in depth-first order from the root, 0, so that a node's
// descendants are the numbers that follow it, up to its `end`. Nothing here recurses.

/**
 * @typedef {object} Tree
 * @property {Uint32Array} parent
 * @property {Uint32Array} end
 * @property {Uint32Array} label
 */

/**
 * Orders a tree whose parents have lower numbers than their children.
 * @param {Uint32Array} parents
 * @param {Uint32Array} labels
 * @returns {{tree: Tree, nodeOf: Uint32Array}} `nodeOf` has the new number for each old one.
 */
export function orderTree(parents, labels) {
    const count = parents.length;
    const size = new Uint32Array(count).fill(1);
    for (let old = count - 1; old > 0; old--) size[parents[old]] += size[old];

    const nodeOf = new Uint32Array(count);
    const parent = new Uint32Array(count);
    const label = new Uint32Array(count);
    const end = new Uint32Array(count); // Grows as a node gets its children.
    end[0] = 1;
    for (let old = 1; old < count; old++) {
        const above = nodeOf[parents[old]];
        const node = end[above];
        end[above] += size[old];
        nodeOf[old] = node;
        parent[node] = above;
        label[node] = labels[old];
        end[node] = node + 1;
    }
    return { tree: { parent, end, label }, nodeOf };
}

/** Builds a tree in which siblings have different labels. */
export class TreeBuilder {
    #used = 1;

    /** @param {number} most Nodes, with the root. */
    constructor(most) {
        this.parents = new Uint32Array(most);
        this.labels = new Uint32Array(most);
        this.firstChildren = new Uint32Array(most);
        this.slots = new Uint32Array(2 ** Math.ceil(Math.log2(most * 1.25)));
    }

    /**
     * Most nodes have one child, which is found without a hash.
     * @param {number} parent
     * @param {number} label
     */
    child(parent, label) {
        const { parents, labels, firstChildren, slots } = this;
        const first = (firstChildren[parent] ||= this.#add(parent, label));
        if (labels[first] === label) return first;
        const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(label, 0x85ebca6b);
        let slot = (hash ^ (hash >>> 15)) & (slots.length - 1);
        while (slots[slot] && (parents[slots[slot]] !== parent || labels[slots[slot]] !== label))
            slot = (slot + 1) & (slots.length - 1);
        return (slots[slot] ||= this.#add(parent, label));
    }

    /**
     * @param {number} parent
     * @param {number} label
     */
    #add(parent, label) {
        this.parents[this.#used] = parent;
        this.labels[this.#used] = label;
        return this.#used++;
    }

    finish() {
        return orderTree(this.parents.subarray(0, this.#used), this.labels.subarray(0, this.#used));
    }
}

/**
 * The labels from the root's child to that node.
 * @param {Tree} tree
 * @param {number} node
 */
export function pathTo({ parent, label }, node) {
    const path = [];
    for (; node; node = parent[node]) path.push(label[node]);
    return path.reverse();
}

/**
 * Each node's own weight plus that of its descendants.
 * @param {Tree} tree
 * @param {Float64Array} self
 */
export function accumulate(tree, self) {
    const total = self.slice();
    for (let node = total.length - 1; node > 0; node--) total[tree.parent[node]] += total[node];
    return total;
}

/**
 * Sums the nodes' totals by a key. A node below another with its key is in that one's total
 * already, so recursion counts once.
 * @param {Tree} tree
 * @param {Float64Array} total
 * @param {number} keyCount
 * @param {(node: number) => number} keyOf 0 for none.
 */
export function sumOutermost(tree, total, keyCount, keyOf) {
    const sums = new Float64Array(keyCount);
    const coveredUntil = new Uint32Array(keyCount);
    for (let node = 1; node < total.length; node = total[node] ? node + 1 : tree.end[node]) {
        const key = keyOf(node);
        if (!key || node < coveredUntil[key]) continue;
        coveredUntil[key] = tree.end[node];
        sums[key] += total[node];
    }
    return sums;
}
