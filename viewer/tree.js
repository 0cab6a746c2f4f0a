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

/**
 * Labels a tree anew, and merges the siblings that then have one label.
 * @param {Tree} tree
 * @param {Uint32Array} newLabels By old label.
 * @returns {{tree: Tree, nodeOf: Uint32Array}}
 */
export function mergeTree(tree, newLabels) {
    const count = tree.parent.length;
    const merged = new Uint32Array(count);
    const parents = new Uint32Array(count);
    const labels = new Uint32Array(count);
    const slots = new Uint32Array(2 ** Math.ceil(Math.log2(count * 2)));
    const mask = slots.length - 1;
    let used = 1;
    for (let node = 1; node < count; node++) {
        const parent = merged[tree.parent[node]];
        const label = newLabels[tree.label[node]];
        const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(label, 0x85ebca6b);
        let slot = (hash ^ (hash >>> 15)) & mask;
        while (slots[slot] && (parents[slots[slot]] !== parent || labels[slots[slot]] !== label))
            slot = (slot + 1) & mask;
        if (!slots[slot]) {
            parents[used] = parent;
            labels[used] = label;
            slots[slot] = used++;
        }
        merged[node] = slots[slot];
    }
    const ordered = orderTree(parents.subarray(0, used), labels.subarray(0, used));
    return { tree: ordered.tree, nodeOf: merged.map((node) => ordered.nodeOf[node]) };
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
