// Spends two seconds of CPU time in weigh(), which a builtin calls for arrange().
"use strict";

function weigh(value) {
    for (let i = 0; i < 2000; i++) value = (Math.imul(value, 31) + (value >>> 7)) | 0;
    return value;
}

function arrange(values) {
    return values.map(weigh);
}

function main() {
    const start = process.cpuUsage();
    let values = Array.from({ length: 100 }, (_, i) => i);
    while (process.cpuUsage(start).user < 2e6) values = arrange(values);
}

main();
