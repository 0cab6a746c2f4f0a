// Loads a Chrome trace with the engine of DevTools' Performance panel, and prints its threads.
// usage: devtools.mjs NODE_MODULES TRACE
const [modules, tracePath] = process.argv.slice(2);
const { analyzeTrace } = await import(`${modules}/@paulirish/trace_engine/analyze-trace.mjs`);
const { data } = (await analyzeTrace(tracePath)).parsedTrace;

/**
 * Each slice under `nodes`, as its stack and its own time in microseconds.
 * @type {(nodes: Iterable<any>, callers: string[]) => [string[], number][]}
 */
function slices(nodes, callers) {
    return [...nodes].flatMap((node) => {
        const stack = [...callers, node.entry.name];
        return [[stack, node.selfTime], ...slices(node.children, stack)];
    });
}

const threads = [...data.Renderer.processes].flatMap(([pid, { threads: members }]) =>
    [...members].map(([tid, thread]) => ({
        process: data.Meta.processNames.get(pid).args.name,
        pid,
        name: thread.name,
        tid,
        slices: slices(thread.tree.roots, []),
    })),
);
console.log(JSON.stringify(threads));
