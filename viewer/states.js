// What a thread can be doing.

/** In the order of `enum activity` in src/recording/model.h. A key names a class and a colour. */
export const STATES = [
    { key: "running", name: "Running" },
    { key: "runnable", name: "Runnable" },
    { key: "sleeping", name: "Sleeping" },
    { key: "io", name: "I/O" },
    { key: "lock", name: "Lock" },
    { key: "blocked", name: "Blocked" },
    { key: "gil", name: "GIL wait" },
];

/** The states from the most telling to the least, as the timeline stacks them. */
export const STATE_ORDER = [0, 6, 1, 3, 4, 5, 2];

/**
 * @param {number} waker As src/export/html/samples.c packs it.
 * @param {{name: string, tid: number}[]} threads
 */
export function wakerName(waker, threads) {
    const tid = Math.floor(waker / 4);
    const thread = threads.find((each) => each.tid === tid)?.name || `thread ${tid}`;
    return ["", thread, "a timer or device", "another process"][waker % 4];
}
