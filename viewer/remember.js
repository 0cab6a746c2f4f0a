// Spares work whose inputs have not changed.

/**
 * Remembers the result for the last arguments.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
export function remember(compute) {
    /** @type {{values: Arguments, result: Result} | undefined} */
    let last;
    return (...values) => {
        if (!last || last.values.some((value, i) => value !== values[i]))
            last = { values, result: compute(...values) };
        return last.result;
    };
}
