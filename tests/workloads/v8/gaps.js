// gaps.c under distinct optimised JavaScript frames. usage: gaps.js DEPTH SECONDS
"use strict";

const LEAST_GAP_MS = 0.001;
const MOST_GAP_MS = 0.2;
const sums = new Float64Array(2);

/** @param {number} lengthMs */
function spin(lengthMs) {
    let lastMs = performance.now();
    for (const endMs = lastMs + lengthMs; lastMs < endMs; ) {
        const gapMs = performance.now() - lastMs;
        lastMs += gapMs;
        // No branch, which the compiler would take for one that never happens.
        const countedMs = gapMs * Number(gapMs >= LEAST_GAP_MS);
        sums[0] += countedMs * Number(gapMs < MOST_GAP_MS);
        sums[1] += countedMs;
    }
}

let text = "const level0 = spin;";
const depth = Number(process.argv[2]);
for (let level = 1; level < depth; level++) {
    text += `function level${level}(ms) { level${level - 1}(ms); }\n`;
}
const outermost = new Function("spin", `${text} return level${depth - 1};`)(spin);
for (let round = 0; round < 30000; round++) outermost(0.0005);
sums.fill(0);
outermost(Number(process.argv[3]) * 1000);
console.log("gaps", (sums[0] / 1000).toFixed(9), (sums[1] / 1000).toFixed(9));
