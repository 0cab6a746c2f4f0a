// A flame graph, growing downwards.

/** @import { Box } from "./flame_nodes.js" */
/** @import { Store } from "./store.js" */
/** @import { Theme } from "./theme.js" */
import { BOX_HEIGHT, drawBox, titleLine } from "./box.js";
import { byId, make } from "./dom.js";
import { GRAPHS, layOut } from "./flame_nodes.js";
import { percent } from "./format.js";
import { remember } from "./remember.js";
import { Surface, reveal } from "./surface.js";
import { useTheme } from "./theme.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const MARGIN = 6;
const NARROWEST_BOX = 0.75;

export class Flame {
    /** @type {number[]} Boxes are kept as paths, which outlast a change of selection. */
    #cursorPath = [];
    /** @type {Box[][]} */
    #rows = [];
    /** As of the last render: asking the page for each box would be slow. */
    #width = 0;
    #top = 0;
    #layOut = remember(layOut);
    #mustReveal = false;

    /**
     * @param {keyof typeof GRAPHS} kind
     * @param {Store} store
     */
    constructor(kind, store) {
        this.kind = kind;
        this.element = byId(kind);
        this.store = store;
        this.makeRoot = remember(GRAPHS[kind].root);
        this.pathOf = remember(GRAPHS[kind].pathOf);
        this.surface = new Surface(this.element, () => store.update());

        const { canvas } = this.surface;
        canvas.addEventListener("mousemove", (event) => this.#onHover(event));
        canvas.addEventListener("mouseleave", hideTooltip);
        canvas.addEventListener("click", (event) => this.#select(this.#boxAt(event) ?? this.#root));
        canvas.addEventListener("dblclick", (event) =>
            this.#zoom(this.#boxAt(event) ?? this.#root),
        );
    }

    get #root() {
        return this.makeRoot(this.store.totals);
    }

    get zoomed() {
        return this.#root.follow(this.store.state.zooms[this.kind]);
    }

    /** A box of the selected function, wherever that was selected. */
    get #cursor() {
        const { fn } = this.store.state;
        const cursor = this.#root.follow(this.#cursorPath);
        if (fn === null || cursor.fn === fn) return cursor;
        return this.#root.follow(this.pathOf(this.store.totals, fn));
    }

    /** Brings the selected function's widest box into view. */
    goToSelected() {
        this.#cursorPath = [];
        const [zoom, path] = [this.zoomed.path, this.#cursor.path];
        if (path.some((fn, depth) => depth < zoom.length && zoom[depth] !== fn)) this.zoomOut();
        this.#mustReveal = true;
    }

    zoomOut() {
        this.#zoom(this.#root);
    }

    render() {
        if (this.element.hidden) return;
        const { surface, zoomed } = this;
        this.#width = surface.width - 2 * MARGIN;
        const cursor = this.#cursor;
        const screens = Math.ceil(surface.top / Math.max(1, surface.height)) + 2;
        const rowsNeeded =
            Math.max(zoomed.depth, cursor.depth) + (screens * surface.height) / BOX_HEIGHT;
        this.#rows = this.#layOut(
            zoomed,
            (zoomed.weight * NARROWEST_BOX) / this.#width,
            rowsNeeded,
        );

        const theme = useTheme(this.store.state.dark);
        const pen = surface.begin(this.#rows.length * BOX_HEIGHT + 2 * MARGIN);
        if (this.#mustReveal) this.#reveal(cursor);
        this.#mustReveal = false;
        this.#top = Math.round(surface.top);
        pen.font = `11.5px ${theme.font}`;
        if (!zoomed.weight) return;
        const first = Math.max(0, this.#rowAt(0));
        for (const row of this.#rows.slice(first, this.#rowAt(surface.height) + 1))
            for (const box of row) this.#drawBox(box, zoomed, theme);

        if (cursor.fn === this.store.state.fn && this.#rows[cursor.depth]?.includes(cursor)) {
            const { x, y, width } = this.#place(cursor, zoomed);
            Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 2, globalAlpha: 1 });
            pen.strokeRect(x, y, Math.max(1, width - 1), BOX_HEIGHT - 1);
        }
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        const { zoomed } = this;
        const cursor = this.#cursor;
        const row = this.#rows[cursor.depth] ?? [];
        const below = cursor.depth < zoomed.depth ? this.#rows[cursor.depth + 1] : cursor.children;
        /** @type {Record<string, Box | null | undefined>} */
        const moves = {
            ArrowUp: cursor.parent,
            ArrowDown: below?.[0],
            ArrowLeft: row[row.indexOf(cursor) - 1],
            ArrowRight: row[row.indexOf(cursor) + 1],
        };
        if (key === "Enter") this.#zoom(cursor);
        else if (key === "Backspace") this.#zoom(zoomed.parent ?? zoomed);
        else if (key in moves) this.#moveTo(moves[key] ?? cursor);
        else return false;
        return true;
    }

    /** @param {Box} box */
    #moveTo(box) {
        this.#select(box, this);
        this.#reveal(box);
    }

    /** @param {Box} box */
    #reveal(box) {
        reveal(this.element, box.depth * BOX_HEIGHT, (box.depth + 2) * BOX_HEIGHT + MARGIN);
    }

    /**
     * @param {Box} box
     * @param {unknown} [gesture]
     */
    #select(box, gesture) {
        this.#cursorPath = box.path;
        this.store.update({ fn: box.parent ? box.fn : null }, gesture);
    }

    /** @param {Box} box */
    #zoom(box) {
        hideTooltip();
        this.store.update({ zooms: { ...this.store.state.zooms, [this.kind]: box.path } });
    }

    /** @param {number} y */
    #rowAt(y) {
        return Math.floor((y + this.#top - MARGIN) / BOX_HEIGHT);
    }

    /**
     * @param {Box} box
     * @param {Box} zoomed
     */
    #place(box, zoomed) {
        const y = MARGIN + box.depth * BOX_HEIGHT - this.#top;
        if (box.depth <= zoomed.depth) return { x: MARGIN, y, width: this.#width };
        const scale = this.#width / zoomed.weight;
        return { x: MARGIN + (box.offset - zoomed.offset) * scale, y, width: box.weight * scale };
    }

    /** @param {MouseEvent} event */
    #boxAt(event) {
        const at = this.surface.locate(event);
        const { zoomed } = this;
        return this.#rows[this.#rowAt(at.y)]?.find((box) => {
            const { x, width } = this.#place(box, zoomed);
            return at.x >= x && at.x < x + width;
        });
    }

    /**
     * @param {Box} box
     * @param {Box} zoomed
     * @param {Theme} theme
     */
    #drawBox(box, zoomed, theme) {
        const fn = box.parent ? box.fn : null;
        const isAbove = box.depth < zoomed.depth;
        drawBox(this.surface, this.store, theme, { ...this.#place(box, zoomed), fn, isAbove });
    }

    /** @param {MouseEvent} event */
    #onHover(event) {
        const box = this.#boxAt(event);
        this.surface.canvas.style.cursor = box ? "pointer" : "";
        if (!box?.parent) {
            hideTooltip();
            return;
        }
        const share = percent(box.weight, this.store.totals.weight);
        const ofParent = `${percent(box.weight, box.parent.weight)} of the box above`;
        showTooltip(event, [
            titleLine(this.store.profile.functions[box.fn]),
            [
                `${this.store.state.measure.full(box.weight)} · ${share}`,
                make("span", "place", ofParent),
            ],
        ]);
    }
}
