// The one table behind the keys and their help.

/** @import { App } from "./app.js" */
/** @import { Shortcuts } from "./keys.js" */
import { showAbout } from "./about.js";
import { TABS } from "./store.js";
import { hasTab } from "./toolbar.js";
import { hideSelected } from "./transform_bar.js";

/**
 * @param {App} app
 * @returns {Shortcuts}
 */
export function listShortcuts(app) {
    const { store, timeline, search } = app;
    const { span, zones } = store.profile;
    const tabs = TABS.map((tab, i) => ({ tab, key: "123456789G"[i] })).filter(({ tab }) =>
        hasTab(store.profile, tab),
    );
    return {
        Everywhere: [
            {
                keys: tabs.map(({ key }) => key),
                text: "Switch between the tabs",
                run: (i) => app.showTab(tabs[i].tab),
            },
            {
                keys: ["/"],
                text: "Search for text, or a /regex/",
                run: () => search.input.select(),
            },
            {
                keys: ["n", "N"],
                text: "Next and previous match",
                run: (i) => search.step(i ? -1 : 1),
            },
            {
                keys: ["Escape"],
                text: "Undo a search, zoom or filter",
                run: () => app.widen(),
            },
            {
                keys: ["m"],
                text: "Next measure, if there are several",
                run: () => app.measures.next(),
            },
            { keys: ["l"], text: "Copy the link to this view", run: () => app.history.copy() },
            { keys: ["i"], text: "About this recording", run: () => showAbout(store.profile) },
        ],
        Transforms: [
            {
                keys: ["x"],
                text: "Own, managed, mixed or all frames",
                run: () => app.transforms.nextFrames(),
            },
            {
                keys: ["f"],
                text: "Start at the selected function",
                run: () => store.transform({ start: store.state.fn ?? 0 }),
            },
            {
                keys: ["h", "H"],
                text: "Hide it, or its library",
                run: (i) => hideSelected(store, i ? "library" : "function"),
            },
            {
                keys: ["I", "R"],
                text: "Fold inlined functions, or recursion",
                run: (i) => app.transforms.toggle(i ? "foldsRecursion" : "foldsInlines"),
            },
        ],
        "Flame graph": [
            { keys: [], gesture: "Click", text: "Select a function" },
            { keys: [], gesture: "Double-click", text: "Zoom to a box" },
            {
                keys: ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"],
                text: "Move between boxes",
            },
            { keys: ["Enter"], text: "Zoom to the selected box" },
            { keys: ["Backspace"], text: "Zoom out by one" },
        ],
        Functions: [
            { keys: ["ArrowUp", "ArrowDown"], text: "Select a function" },
            { keys: ["Enter"], text: "Show its source" },
        ],
        "Source and assembly": [
            { keys: [], gesture: "Click", text: "Mark a line in both" },
            { keys: [], gesture: "Double-click", text: "Follow a jump" },
            {
                keys: ["c"],
                text: "Show or hide the assembly",
                run: () => store.update({ assembly: !store.state.assembly }),
            },
        ],
        "Flame chart": [
            { keys: [], gesture: "Double-click", text: "Select the time of a box" },
            { keys: [], gesture: "Ctrl + wheel", text: "Zoom; with Shift, move" },
            { keys: ["ArrowLeft", "ArrowRight", "Backspace"], text: "Move, and zoom out" },
        ],
        ...(zones.sums.length && {
            Zones: [
                { keys: [], gesture: "Click a box", text: "Select its time and its thread" },
                { keys: [], gesture: "Double-click", text: "Zoom to it" },
                { keys: [], gesture: "Click a row", text: "Count only the samples inside" },
                {
                    keys: ["ArrowLeft", "ArrowRight"],
                    text: "Select the next longer or shorter one",
                },
                { keys: ["Enter"], text: "Show those in the flame graph" },
            ],
        }),
        Timeline: [
            { keys: [], gesture: "Drag", text: "Select a range of time" },
            { keys: [], gesture: "Click", text: "Pick a track; with Ctrl, several" },
            { keys: [], gesture: "Ctrl + wheel", text: "Zoom; with Shift, move" },
            {
                keys: ["w", "s"],
                text: "Zoom in and out",
                run: (i) => timeline.zoom(i ? 0.5 : 2),
            },
            {
                keys: ["a", "d"],
                text: "Move left and right",
                run: (i) => timeline.pan(i ? 0.25 : -0.25),
            },
            {
                keys: ["z", "0"],
                text: "Zoom to the range, or to all",
                run: (i) => timeline.show((!i && store.state.range) || span),
            },
            {
                keys: ["r"],
                text: "Select the time in view",
                run: () => store.update({ range: store.state.window }),
            },
            {
                keys: ["o"],
                text: "Order by start or by how busy",
                run: () => timeline.toggleOrder(),
            },
            { keys: ["v"], text: "Tracks or heat map", run: () => app.heatMap.toggle() },
            {
                keys: ["g"],
                text: "Go to the tracks, where:",
                run: () => timeline.element.focus(),
            },
            {
                keys: ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"],
                text: "Move, fold and unfold",
            },
            { keys: ["Enter", " "], text: "Pick one, or several" },
        ],
    };
}
