// Binary search.

/**
 * The first number below `count` for which `holds`, which must hold for all after it; else `count`.
 * @param {number} count
 * @param {(index: number) => boolean} holds
 */
export function firstWhere(count, holds) {
    let [low, high] = [0, count];
    while (low < high) {
        const middle = (low + high) >>> 1;
        if (holds(middle)) high = middle;
        else low = middle + 1;
    }
    return low;
}
