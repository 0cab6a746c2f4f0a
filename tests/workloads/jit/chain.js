// Spends its time in inner(), which only middle() calls, which only outer() calls.

/** @param {number} value */
function inner(value) {
    for (let i = 0; i < 20000; i++) value = (Math.imul(value, 31) + (value >>> 7)) | 0;
    return value;
}

/** @param {number} value */
function middle(value) {
    return inner(value) ^ 1;
}

/** @param {number} value */
function outer(value) {
    return middle(value) ^ 2;
}

for (let i = 0; i < 20000; i++) outer(i);
