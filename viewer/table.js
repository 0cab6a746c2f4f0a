// What the tables share: a list that has elements only for the rows in
// view, and cells that show a weight.

import { make } from "./dom.js";
import { percent } from "./format.js";
import { reveal } from "./surface.js";

export const ROW_HEIGHT = 22;

export class List {
    #content = make("div");
    element = make("div", "list", this.#content);
    /** @type {Map<number, HTMLElement>} */
    #made = new Map();
    #count = 0;
    /** @type {(index: number) => HTMLElement} */
    #makeRow = () => make("div");

    constructor() {
        this.element.addEventListener("scroll", () => this.#fill());
        new ResizeObserver(() => this.#fill()).observe(this.element);
    }

    get pageRows() {
        return Math.max(1, Math.floor(this.element.clientHeight / ROW_HEIGHT) - 1);
    }

    /**
     * @param {number} count
     * @param {(index: number) => HTMLElement} makeRow
     */
    setRows(count, makeRow) {
        this.#count = count;
        this.#makeRow = makeRow;
        this.#made.clear();
        this.#content.replaceChildren();
        this.#content.style.height = `${count * ROW_HEIGHT}px`;
        this.#fill();
    }

    /** @param {number} index */
    reveal(index) {
        reveal(this.element, index * ROW_HEIGHT, (index + 1) * ROW_HEIGHT);
        this.#fill();
    }

    /** @param {number} index */
    scrollTo(index) {
        this.element.scrollTop = index * ROW_HEIGHT;
        this.#fill();
    }

    /**
     * @param {string} key
     * @returns {boolean} Whether it is one that scrolls.
     */
    scrollByKey(key) {
        const step = this.stepOf(key);
        if (step) this.element.scrollTop += step * ROW_HEIGHT;
        return step !== undefined;
    }

    /**
     * How many rows a key moves by; undefined for other keys.
     * @param {string} key
     * @returns {number | undefined}
     */
    stepOf(key) {
        const [page, all] = [this.pageRows, this.#count];
        return { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -all, End: all }[
            key
        ];
    }

    // Rows that stay in view are kept, and all stay in order, so that text can be selected.
    #fill() {
        const first = Math.max(0, Math.floor(this.element.scrollTop / ROW_HEIGHT) - 10);
        const end = Math.min(this.#count, first + this.pageRows + 24);
        for (const [index, row] of this.#made) {
            if (index >= first && index < end) continue;
            row.remove();
            this.#made.delete(index);
        }
        for (let index = end - 1; index >= first; index--) {
            if (this.#made.has(index)) continue;
            const row = this.#makeRow(index);
            row.style.top = `${index * ROW_HEIGHT}px`;
            this.#content.insertBefore(row, this.#made.get(index + 1) ?? null);
            this.#made.set(index, row);
        }
        // Cells can stay in view only as far as their row reaches.
        if (this.element.scrollLeft)
            this.#content.style.setProperty("--widest", `${this.element.scrollWidth}px`);
        else this.#content.style.removeProperty("--widest");
    }
}

/**
 * A weight and its share of `whole`, over a bar on which `heaviest` is the full width.
 * @param {(weight: number) => string} format
 * @param {number} weight
 * @param {number} whole
 * @param {number} heaviest
 */
export function weightCell(format, weight, whole, heaviest) {
    const cell = make("span", "cell weight");
    if (!weight) return cell;
    cell.append(make("span", "", format(weight)), make("span", "share", percent(weight, whole)));
    cell.style.setProperty("--share", `${(100 * weight) / heaviest}%`);
    return cell;
}
