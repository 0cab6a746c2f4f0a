// gaps.c under frames of Node's library. usage: stack.js SECONDS
"use strict";

const { Console } = require("node:console");
const { Transform, Writable } = require("node:stream");
const { inspect } = require("node:util");

const sums = new Float64Array(2);
let lengthMs = 0.001;

function spin() {
    let lastMs = performance.now();
    for (const endMs = lastMs + lengthMs; lastMs < endMs; ) {
        const gapMs = performance.now() - lastMs;
        lastMs += gapMs;
        // No branch, which the compiler would take for one that never happens.
        const countedMs = gapMs * Number(gapMs >= 0.001);
        sums[0] += countedMs * Number(gapMs < 0.2);
        sums[1] += countedMs;
    }
    return "";
}

const log = new Console(new Writable({ write: (text, encoding, done) => done() }));
const orders = new Transform({
    objectMode: true,
    transform(order, encoding, done) {
        log.info("%o", order);
        done();
    },
});
const order = { item: { [inspect.custom]: spin } };

for (let round = 0; round < 10000; round++) orders.write(order);
sums.fill(0);
lengthMs = Number(process.argv[2]) * 1000;
orders.write(order);
console.log("gaps", (sums[0] / 1000).toFixed(9), (sums[1] / 1000).toFixed(9));
