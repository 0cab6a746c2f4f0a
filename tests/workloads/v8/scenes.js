// Parks a thread under frames of each kind, and prints V8's own account of them.
//
//     node --allow-natives-syntax scenes.js tiers | deep | workers | addon
//
// The account is a list, for each parked thread, of [name, line] from the root on.
"use strict";
const fs = require("fs");
const threads = require("worker_threads");

const isBare = process.execArgv.includes("--jitless");
const hasMaglev = process.config.variables.v8_enable_maglev && !isBare;
const state = { isArmed: false, others: [] };
const natives = (text) => new Function("f", `return ${text}`);
const prepare = natives("%PrepareFunctionForOptimization(f)");
const neverOptimize = natives("%NeverOptimizeFunction(f)");

function account() {
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (_, sites) => sites;
    const sites = new Error().stack
        .slice(1)
        .filter((site) => site.getFileName()?.match(/\.js$|^node:/));
    return sites.map((site) => [site.getFunctionName() ?? "", site.getLineNumber()]).reverse();
}

function wait(frames) {
    if (!threads.isMainThread) {
        threads.parentPort.postMessage(frames);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    }
    fs.writeSync(1, `${JSON.stringify([frames, ...state.others])}\n`);
    fs.readSync(0, Buffer.alloc(1));
    process.exit();
}

function park() {
    if (!state.isArmed) return 0;
    if (!isBare) for (const f of state.deoptimized ?? []) natives("%DeoptimizeFunction(f)")(f);
    return wait(account());
}
neverOptimize(park);

// (import "m" "f" (func (result i32))) (func (export "g") (result i32) call 0)
const WASM =
    "0061736d010000000105016000017f020701016d0166000003020100070501016700010a0601040010000b";
const throughWasm = isBare
    ? park
    : new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(WASM, "hex")), { m: { f: park } })
          .exports.g;

const pattern = /[}"'`/]class Decoy {/;
class Cart {
    constructor() {
        this.sum = "x".replace(/x/, function replacer() {
            return throughWasm();
        });
    }
    static größe() {
        return `${[pattern].map(function callback() {
            return new Cart();
        })}`;
    }
    total() {
        return Cart.größe().length;
    }
}
function Old() {}
Old.prototype.method = function () {
    return new Cart.Shell().total();
};
Cart.Shell = function () {};
Cart.Shell.prototype = Cart.prototype;

function unoptimized() {
    return new Old().method();
}
function inlinedTwice() {
    return unoptimized() + 1;
}
function inlinedOnce() {
    return inlinedTwice() + 1;
}
function turbofan() {
    return inlinedOnce() + 1;
}
function inlinedInMaglev() {
    return turbofan() + 1;
}
function maglev() {
    return inlinedInMaglev() + 1;
}
function barrier() {
    return maglev();
}
function inlinedInDeoptimized() {
    return barrier() + 1;
}
function deoptimized() {
    return inlinedInDeoptimized() + 1;
}
function secondBarrier() {
    return deoptimized();
}
function inlinedInDeoptimizedMaglev() {
    return secondBarrier() + 1;
}
function deoptimizedMaglev() {
    return inlinedInDeoptimizedMaglev() + 1;
}
function baseline(wide) {
    if (wide > 100000) return wide + 70000;
    return deoptimizedMaglev() + 1;
}
const OSR = `(function (baseline, state) { return function osr() {
  for (let i = 0; i < 20; i++) {
    ${isBare ? "" : "if (i === 10) %OptimizeOsr();"}
    state.isArmed = i === 19;
    baseline(1);
  }
} })`;
const replacedOnStack = require("vm").runInThisContext(OSR, "osr.js")(baseline, state);
function interpreted() {
    replacedOnStack();
}

function tiers() {
    const inlined = [inlinedTwice, inlinedOnce, inlinedInMaglev, inlinedInDeoptimized];
    const compiled = [turbofan, maglev, deoptimized, deoptimizedMaglev];
    [unoptimized, barrier, secondBarrier, baseline].forEach(neverOptimize);
    [...inlined, inlinedInDeoptimizedMaglev, ...compiled, replacedOnStack].forEach(prepare);
    for (let i = 0; i < 20; i++) baseline(1);
    if (!isBare) {
        for (const f of compiled) {
            const tier = hasMaglev && /maglev/i.test(f.name) ? "Maglev" : "Function";
            natives(`%Optimize${tier}OnNextCall(f)`)(f);
            f();
        }
        natives("%CompileBaseline(f)")(baseline);
    }
    state.deoptimized = [deoptimized, deoptimizedMaglev];
    interpreted();
}

function descend(depth) {
    return depth ? descend(depth - 1) + 1 : park();
}

function addon() {
    require(`${process.cwd()}/addon.node`)(function calledBack() {
        park();
    });
}

// Their scripts have the same number and length, and differ only in their names.
function workers() {
    for (const name of ["first", "other"]) {
        new threads.Worker(__filename, { workerData: name }).on("message", (frames) => {
            state.isArmed = state.others.push(frames) === 2;
            park();
        });
    }
}

const scene = threads.workerData ?? process.argv[2];
state.isArmed = scene !== "tiers" && scene !== "workers";
if (!threads.isMainThread)
    require("vm").runInThisContext(`(function ${scene}(park) { park(); })`, `${scene}.js`)(park);
else if (scene === "deep") descend(1024);
else ({ tiers, workers, addon })[scene]();
