// Call chains that change all the time, in code that is made anew again and again.
//
//     node chains.js SECONDS MILLISECONDS_PER_GENERATION
//
// Generation G is the script gG.js. Its function gG_aL or gG_bL starts on line 4 * (2 * L) + 1, or
// four lines later. On its next line it may call gG_a(L+1), and on the one after that gG_b(L+1).
// All generations have the same length and shape, so that they come to lie at each other's
// addresses. It ends with its input.
"use strict";
const vm = require("vm");

const LEVELS = 10;
const [seconds, generationMs] = process.argv.slice(2).map(Number);

// Each passes other numbers of arguments, or goes through other builtins.
const calls = [
    (f) => `${f}(x >> 1)`,
    (f) => `${f}(x >> 1, 1, 2, 3)`,
    (f) => `${f}.call(null, x >> 1)`,
    (f) => `[x >> 1].map(${f})[0]`,
    (f) => `${f}(x >> 1)`,
    (f) => `${f}(...[x >> 1, 0])`,
    (f) => `${f}(x >> 1)`,
    (f) => `Reflect.apply(${f}, null, [x >> 1])`,
    (f) => `${f}(x >> 1)`,
];

function source(name) {
    const lines = [];
    for (let level = 0; level < LEVELS; level++) {
        for (const side of "ab") {
            const call = (to) =>
                level + 1 < LEVELS ? calls[level](`${name}_${to}${level + 1}`) : "x";
            const leaf = "for (let i = x & 7; i--; ) box.last = { x, i, text: 'n' + i };";
            lines.push(
                `function ${name}_${side}${level}(x, unused) { ${level + 1 < LEVELS ? "" : leaf}`,
                `  if (x & 1) return ${call("a")} + box.step;`,
                `  return ${call("b")} + box.step;`,
                "}",
            );
        }
    }
    return `(function (box) { ${lines.join("\n")}\nreturn ${name}_a0; })`;
}

let random = 1;
function drive(first, box, until) {
    for (let round = 0; Date.now() < until; round++) {
        for (let i = 0; i < 200; i++) first((random = (random * 48271) % 2147483647) & 0xfffff);
        // Optimised code has counted on an integer.
        if (round === 300) box.step = 0.5;
    }
}

const end = Date.now() + 1000 * seconds;
let generation = 1000;
function next() {
    const name = `g${generation++}`;
    const box = { step: 1, last: null };
    const first = vm.runInThisContext(source(name), `${name}.js`)(box);
    drive(first, box, Math.min(end, Date.now() + generationMs));
    globalThis.gc?.();
    if (Date.now() < end) setImmediate(next);
    else process.exit();
}
process.stdin.on("end", () => process.exit()).resume();
next();
