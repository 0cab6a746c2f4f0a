// The controls that choose which frames are shown.

/** @import { Profile } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Frames } from "./transform.js" */
import { byId, fillSwitch } from "./dom.js";
import { TRAIT, libraryOf, ownFunctions } from "./transform.js";

/**
 * Those that differ in this page.
 * @param {Profile} profile
 * @returns {{value: Frames, label: string, title: string}[]}
 */
function listFrames(profile) {
    const { frames, functions, session } = profile;
    const languages = new Set(
        functions.filter(({ kind }) => kind === "managed").map(({ legend }) => legend),
    );
    const hasMore = frames.traits.some((traits) => traits & (TRAIT.plumbing | TRAIT.importer));
    const language = languages.size === 1 ? [...languages][0] : "Managed";
    /** @type {[boolean, Frames, string, string][]} */
    const all = [
        [ownFunctions(profile).includes(1), "own", "Own", "Only the program's own code"],
        [languages.size > 0, "managed", language, "No native or kernel frames"],
        [
            hasMore || !session.allFrames,
            "mixed",
            hasMore ? "Mixed" : "All",
            hasMore ? "All but the interpreter's plumbing" : "Every frame in this page",
        ],
        [hasMore || session.allFrames, "all", "All", "Every frame"],
    ];
    return all
        .filter(([isThere]) => isThere)
        .map(([, value, label, title]) => ({ value, label, title: `${title} (x)` }));
}

/**
 * @param {Store} store
 * @param {"function" | "library"} what
 */
export function hideSelected(store, what) {
    const { fn, transform } = store.state;
    const library = libraryOf(store.profile.functions[fn ?? 0]);
    if (!fn || (what === "library" && !library)) return;
    if (what === "library")
        store.transform({ hiddenLibraries: [...new Set([...transform.hiddenLibraries, library])] });
    else store.transform({ hidden: [...new Set([...transform.hidden, fn])] });
    store.update({ fn: null });
}

/** @type {[string, "foldsInlines" | "foldsRecursion"][]} */
const FOLDS = [
    ["fold-inlines", "foldsInlines"],
    ["fold-recursion", "foldsRecursion"],
];

export class TransformBar {
    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        this.choices = listFrames(store.profile);
        this.show = fillSwitch(byId("frames"), this.choices, (frames) =>
            store.transform({ frames }),
        );
        byId("fold-inlines").hidden = !store.profile.frames.traits.some(
            (traits) => traits & TRAIT.inlined,
        );
        for (const [id, key] of FOLDS) {
            byId(id).addEventListener("click", () => {
                byId(id).blur();
                this.toggle(key);
            });
        }
    }

    /** @param {"foldsInlines" | "foldsRecursion"} key */
    toggle(key) {
        this.store.transform({ [key]: !this.store.state.transform[key] });
    }

    nextFrames() {
        const { choices, store } = this;
        const at = choices.findIndex(({ value }) => value === store.state.transform.frames);
        store.transform({ frames: choices[(at + 1) % choices.length].value });
    }

    render() {
        const { transform } = this.store.state;
        this.show(transform.frames);
        for (const [id, key] of FOLDS)
            byId(id).setAttribute("aria-pressed", String(transform[key]));
    }
}
