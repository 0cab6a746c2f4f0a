// What the page makes of its stacks. The rules are those of --frames, --hide, --start-at and
// --no-inline, in src/analysis/stack_filter.c.

/** @import { Fn, Profile } from "./profile.js" */
/** @import { Tree } from "./tree.js" */
import { remember } from "./remember.js";
import { TreeBuilder } from "./tree.js";

/**
 * @typedef {"own" | "managed" | "mixed" | "all"} Frames
 *
 * @typedef {object} Transform
 * @property {Frames} frames
 * @property {number[]} hidden Functions.
 * @property {string[]} hiddenLibraries
 * @property {number} start The function that stacks start at, or 0. Those without it do not count.
 * @property {boolean} foldsInlines
 * @property {boolean} foldsRecursion Only that of a function which calls itself.
 *
 * @typedef {object} Shape
 * @property {Tree} tree
 * @property {Uint32Array} nodeOf By stack of the page.
 * @property {Uint8Array | null} kept Likewise, whether it counts; null if all do.
 */

/** The bits of a frame's traits, as src/export/html/tables.c sets them. */
export const TRAIT = { inlined: 1, own: 2, plumbing: 4, importer: 8 };

// What a transform makes of a frame.
const UNSEEN = 1;
const PLUMBING = 2;
const START = 4;
const DROPPED = 8;
const IMPORTER = 16;
const MANAGED = 32;
const MODULE_BODY = 64;

/**
 * @param {Profile} profile
 * @returns {Transform}
 */
export function firstTransform({ session }) {
    const frames = session.allFrames ? "all" : "mixed";
    return {
        frames,
        hidden: [],
        hiddenLibraries: [],
        start: 0,
        foldsInlines: false,
        foldsRecursion: false,
    };
}

/**
 * What "hide the library" means for a function.
 * @param {Fn} fn
 */
export function libraryOf(fn) {
    return fn.kind === "root" ? "" : (fn.package ?? fn.place);
}

/** By function, 1 if it is the program's own. */
export const ownFunctions = remember((/** @type {Profile} */ { frames, functions }) => {
    const own = new Uint8Array(functions.length);
    frames.fn.forEach((fn, frame) => {
        if (frames.traits[frame] & TRAIT.own && functions[fn].kind !== "mark") own[fn] = 1;
    });
    return own;
});

/**
 * @param {Profile} profile
 * @param {Transform} transform
 */
function actionsOf({ frames, functions }, transform) {
    const { frames: shown, hidden, hiddenLibraries, start, foldsInlines } = transform;
    const byFunction = Uint8Array.from(functions, (facts, fn) => {
        const { kind, name, plain } = facts;
        const isUnseen =
            shown === "managed" && kind !== "managed" && kind !== "mark" && kind !== "root";
        const isHidden = hidden.includes(fn) || hiddenLibraries.includes(libraryOf(facts));
        const ofManaged = MANAGED | ((plain ?? name) === "<module>" ? MODULE_BODY : 0);
        return (
            (isUnseen ? UNSEEN : 0) |
            (isHidden ? DROPPED : 0) |
            (fn === start ? START : 0) |
            (kind === "managed" ? ofManaged : 0)
        );
    });
    return frames.traits.map((traits, frame) => {
        const fn = frames.fn[frame];
        const isForeign = shown === "own" && !(traits & TRAIT.own) && functions[fn].kind !== "root";
        return (
            byFunction[fn] |
            (isForeign || (foldsInlines && traits & TRAIT.inlined) ? UNSEEN : 0) |
            (shown === "mixed" && traits & TRAIT.plumbing ? PLUMBING : 0) |
            (shown !== "all" && traits & TRAIT.importer ? IMPORTER : 0)
        );
    });
}

/** One walk over the page's stacks, each of which goes on from what its caller's has become. */
class Walk {
    /**
     * @param {Profile} profile
     * @param {Transform} transform
     * @param {"function" | "frame"} labelledBy
     */
    constructor(profile, transform, labelledBy) {
        const { length } = profile.stacks.label;
        this.stacks = profile.stacks;
        this.actions = actionsOf(profile, transform);
        this.used = this.actions.reduce((all, each) => all | each, 0);
        this.labels =
            labelledBy === "function"
                ? profile.frames.fn
                : profile.frames.fn.map((_, frame) => frame);
        this.folds = transform.foldsRecursion && labelledBy === "function";
        this.builder = new TreeBuilder(length * (this.used & PLUMBING ? 2 : 1));
        this.nodeOf = new Uint32Array(length);
        this.started = transform.start ? new Uint8Array(length) : null;
        // As struct import_state in src/analysis/imports.h.
        const imports = this.used & IMPORTER ? length : 0;
        this.importer = new Uint32Array(imports);
        this.importing = new Uint32Array(imports);
        this.hasManaged = new Uint8Array(imports);
    }

    /**
     * @param {number} unseen The actions of frames that are left out.
     * @param {number} skipped Those of frames at which the walk turns back.
     */
    run(unseen, skipped) {
        const {
            actions,
            labels,
            folds,
            builder,
            nodeOf,
            started,
            importer,
            importing,
            hasManaged,
        } = this;
        const { parent, label, end } = this.stacks;
        const hasImports = importer.length > 0;
        for (let stack = 1; stack < label.length; stack++) {
            const action = actions[label[stack]];
            if (action & skipped) {
                stack = end[stack] - 1;
                continue;
            }
            const above = parent[stack];
            const node = (nodeOf[stack] = nodeOf[above]);
            if (started)
                started[stack] = started[above] || Number((action & (START | unseen)) === START);
            if (hasImports) {
                importer[stack] = importer[above];
                importing[stack] = importing[above];
                hasManaged[stack] = hasManaged[above];
            }
            if (action & (unseen | DROPPED) || (started && !started[stack])) continue;
            const own = labels[label[stack]];
            if (hasImports) nodeOf[stack] = this.#addAmongImports(stack, node, own, action);
            else if (!folds || builder.labels[node] !== own)
                nodeOf[stack] = builder.child(node, own);
        }
    }

    /**
     * The import machinery's first frame stands for all of it, until the module's body takes its place.
     * @param {number} stack
     * @param {number} node
     * @param {number} own
     * @param {number} action
     */
    #addAmongImports(stack, node, own, action) {
        const { builder, importer, importing, hasManaged } = this;
        if (action & IMPORTER) return (importing[stack] ||= builder.child(importer[stack], own));
        if (importing[stack] && action & MODULE_BODY) node = importer[stack];
        if (!this.folds || builder.labels[node] !== own) node = builder.child(node, own);
        if (action & MANAGED) [importing[stack], hasManaged[stack]] = [0, 1];
        if (action & MANAGED || !(importing[stack] || hasManaged[stack])) importer[stack] = node;
        return node;
    }
}

/**
 * @param {Profile} profile
 * @param {Transform} transform
 * @param {"function" | "frame"} labelledBy
 * @returns {Shape}
 */
export function reshape(profile, transform, labelledBy) {
    const walk = new Walk(profile, transform, labelledBy);
    walk.run(UNSEEN | PLUMBING, 0);
    // In a stack without managed frames, the interpreter's plumbing is all there is to show.
    if (walk.used & PLUMBING) walk.run(UNSEEN, MANAGED);
    const { nodeOf } = walk;
    const ordered = walk.builder.finish();
    for (let stack = 0; stack < nodeOf.length; stack++)
        nodeOf[stack] = ordered.nodeOf[nodeOf[stack]];
    return { tree: ordered.tree, nodeOf, kept: walk.started };
}
