// Has one function deoptimised again and again, until its input ends.
//
//     node --allow-natives-syntax deoptimizing.js SECONDS
"use strict";

const natives = (text) => new Function("f", `return ${text}`);
const prepare = natives("%PrepareFunctionForOptimization(f)");
const optimize = natives("%OptimizeFunctionOnNextCall(f)");
const victim = new Function("return function victim(x) { %DeoptimizeNow(); return x + 1; }")();

function caller() {
    prepare(victim);
    optimize(victim);
    return victim(1, 2, 3);
}
natives("%NeverOptimizeFunction(f)")(caller);

const end = Date.now() + 1000 * Number(process.argv[2]);
function turn() {
    for (let i = 0; i < 100; i++) caller();
    if (Date.now() < end) setImmediate(turn);
    else process.exit();
}
process.stdin.on("end", () => process.exit()).resume();
turn();
