// A flame graph, growing downwards.

/** @import { Box } from "./flame_nodes.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Theme } from "./theme.js" */
/** @import { Totals } from "./totals.js" */
import { dot, make, placeBeside, placeOf } from "./dom.js";
import { layOut } from "./flame_nodes.js";
import { percent } from "./format.js";
import { remember } from "./store.js";
import { Surface, reveal } from "./surface.js";
import { boxColour, useTheme } from "./theme.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

const ROW_HEIGHT = 20;
const MARGIN = 6;
const NARROWEST_BOX = 0.75;
const NARROWEST_ROUNDED = 8;
const NARROWEST_LABEL = 26;

export class Flame {
    /** @type {number[]} Boxes are kept as paths, which outlast a change of selection. */
    #zoomPath = [];
    /** @type {number[]} */
    #cursorPath = [];
    /** @type {Box[][]} */
    #rows = [];
    /** As of the last render: asking the page for each box would be slow. */
    #width = 0;
    #top = 0;
    #layOut = remember(layOut);

    /**
     * @param {HTMLElement} element
     * @param {Store} store
     * @param {(profile: Profile, totals: Totals) => Box} makeRoot
     */
    constructor(element, store, makeRoot) {
        this.element = element;
        this.store = store;
        this.makeRoot = remember(makeRoot);
        this.surface = new Surface(element, () => store.update());

        const { canvas } = this.surface;
        canvas.addEventListener("mousemove", (event) => this.#onHover(event));
        canvas.addEventListener("mouseleave", hideTooltip);
        canvas.addEventListener("click", (event) => this.#select(this.#boxAt(event) ?? this.#root));
        canvas.addEventListener("dblclick", (event) =>
            this.#zoom(this.#boxAt(event) ?? this.#root),
        );
    }

    get #root() {
        return this.makeRoot(this.store.profile, this.store.totals);
    }

    get zoomed() {
        return this.#root.follow(this.#zoomPath);
    }

    zoomOut() {
        this.#zoom(this.#root);
    }

    render() {
        if (this.element.hidden) return;
        const { surface, zoomed } = this;
        this.#width = surface.width - 2 * MARGIN;
        this.#top = Math.round(surface.top);
        const screens = Math.ceil(surface.top / Math.max(1, surface.height)) + 2;
        const rowsNeeded = zoomed.depth + (screens * surface.height) / ROW_HEIGHT;
        this.#rows = this.#layOut(
            zoomed,
            (zoomed.weight * NARROWEST_BOX) / this.#width,
            rowsNeeded,
        );

        const theme = useTheme(this.store.state.dark);
        const pen = surface.begin(this.#rows.length * ROW_HEIGHT + 2 * MARGIN);
        pen.font = `11.5px ${theme.font}`;
        if (!zoomed.weight) return;
        const first = Math.max(0, this.#rowAt(0));
        for (const row of this.#rows.slice(first, this.#rowAt(surface.height) + 1))
            for (const box of row) this.#drawBox(box, zoomed, theme);

        const cursor = this.#root.follow(this.#cursorPath);
        if (cursor.fn === this.store.state.fn && this.#rows[cursor.depth]?.includes(cursor)) {
            const { x, y, width } = this.#place(cursor, zoomed);
            Object.assign(pen, { strokeStyle: theme.ink, lineWidth: 2, globalAlpha: 1 });
            pen.strokeRect(x, y, Math.max(1, width - 1), ROW_HEIGHT - 1);
        }
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        const { zoomed } = this;
        const cursor = this.#root.follow(this.#cursorPath);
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
        this.#select(box);
        reveal(this.element, box.depth * ROW_HEIGHT, (box.depth + 2) * ROW_HEIGHT + MARGIN);
    }

    /** @param {Box} box */
    #select(box) {
        this.#cursorPath = box.path;
        this.store.update({ fn: box.parent ? box.fn : null });
    }

    /** @param {Box} box */
    #zoom(box) {
        this.#zoomPath = box.path;
        hideTooltip();
        this.store.update();
    }

    /** @param {number} y */
    #rowAt(y) {
        return Math.floor((y + this.#top - MARGIN) / ROW_HEIGHT);
    }

    /**
     * @param {Box} box
     * @param {Box} zoomed
     */
    #place(box, zoomed) {
        const y = MARGIN + box.depth * ROW_HEIGHT - this.#top;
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
        const { pen } = this.surface;
        const { matches, profile, state } = this.store;
        const fn = profile.functions[box.fn];
        const { x, y, width } = this.#place(box, zoomed);
        const found = matches?.functions[box.fn];
        const faded = !found && (matches !== null || box.depth < zoomed.depth);
        const filled = width > 2 ? width - 1 : width * 0.75;

        pen.globalAlpha = faded ? 0.3 : 1;
        pen.fillStyle = found ? theme.matchBox : box.parent ? boxColour(theme, fn) : theme.rule;
        if (width > NARROWEST_ROUNDED) {
            pen.beginPath();
            pen.roundRect(x, y, filled, ROW_HEIGHT - 1, 2.5);
            pen.fill();
        } else {
            pen.fillRect(x, y, filled, ROW_HEIGHT - 1);
        }
        pen.globalAlpha = faded ? 0.7 : 1;
        pen.fillStyle = faded || !box.parent ? theme.ink : theme.boxInk;
        if (box.parent && box.fn === state.fn) pen.fillRect(x, y + ROW_HEIGHT - 3, filled, 2);
        if (width < NARROWEST_LABEL) return;

        const middle = y + ROW_HEIGHT / 2;
        const used = this.surface.write(box.parent ? fn.name : "all", x + 5, middle, width - 9);
        const extra = box.parent ? placeBeside(fn) : state.measure.full(box.weight);
        pen.globalAlpha *= 0.65;
        if (used + 18 + pen.measureText(extra).width < width)
            pen.fillText(extra, x + used + 12, middle);
    }

    /** @param {MouseEvent} event */
    #onHover(event) {
        const box = this.#boxAt(event);
        this.surface.canvas.style.cursor = box ? "pointer" : "";
        if (!box?.parent) {
            hideTooltip();
            return;
        }
        const fn = this.store.profile.functions[box.fn];
        const share = percent(box.weight, this.store.totals.weight);
        const ofParent = `${percent(box.weight, box.parent.weight)} of the box above`;
        showTooltip(event, [
            [dot(fn.colour), make("b", "", fn.name), make("span", "place", placeOf(fn))],
            [
                `${this.store.state.measure.full(box.weight)} · ${share}`,
                make("span", "place", ofParent),
            ],
        ]);
    }
}
