// A pane that shows one of `stackline report`'s tables.

/** @import { State, Store } from "./store.js" */
import { byId, dot, make } from "./dom.js";
import { remember } from "./remember.js";
import { Names, fitIn } from "./shorten.js";
import { List, weightCell } from "./table.js";

/**
 * @typedef {object} ReportRow
 * @property {(number | string)[]} cells A number is a weight.
 * @property {string} [colour]
 * @property {string} [style] "heading" for one that begins another table, "nested" for a part of the
 *     row above.
 * @property {number} [whole] What its shares are of, unless that is the report's.
 * @property {Partial<State>} [choice] What a click selects.
 *
 * @typedef {object} Report
 * @property {string[]} titles
 * @property {ReportRow[]} rows
 * @property {number} whole
 * @property {(weight: number) => string} format
 * @property {string} remark
 */

/**
 * @param {(number | string)[]} model The cells of a row, by which the columns are laid out.
 * @param {number} column
 */
function styleOf(model, column) {
    if (typeof model[column] === "number") return "cell weight";
    return column === model.length - 1 ? "cell name" : "cell where";
}

export class ReportTable {
    #heading = make("div", "row heading");
    #list = new List();
    #remark = make("div", "remark");
    /** @type {(...inputs: unknown[]) => void} */
    #fillOnce = remember(() => this.#fill(this.build()));

    /**
     * @param {string} id
     * @param {Store} store
     * @param {() => Report} build
     */
    constructor(id, store, build) {
        this.element = byId(id);
        this.store = store;
        this.build = build;
        new ResizeObserver(() => store.update()).observe(this.element);
        this.element.append(this.#heading, this.#list.element, this.#remark);
    }

    render() {
        const { selection, state } = this.store;
        if (!this.element.hidden)
            this.#fillOnce(selection, state.transform, state.ranking, this.element.clientWidth);
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        return this.#list.scrollByKey(key);
    }

    /** @param {Report} report */
    #fill({ titles, rows, whole, format, remark }) {
        /** @type {(cells: (number | string)[], next: number) => HTMLElement[]} */
        const headings = (cells, next) =>
            cells.map((title, i) =>
                make("span", styleOf(rows[next]?.cells ?? [], i), String(title)),
            );
        this.#heading.replaceChildren(...(rows.length ? headings(titles, 0) : []));
        const rooms = [...this.#heading.children].map(
            ({ clientWidth }, i) => clientWidth - (i === titles.length - 1 ? 50 : 22),
        );
        const columns = titles.map(
            (_, i) => new Names(() => rows.map(({ cells }) => String(cells[i]))),
        );
        this.#remark.textContent = remark;
        this.#remark.hidden = !remark;
        this.#list.setRows(rows.length, (index) => {
            const { cells, colour, style, choice, whole: own = whole } = rows[index];
            if (style === "heading")
                return make("div", "row subheading", ...headings(cells, index + 1));
            const row = make("div", `row ${colour ?? "root"} ${style ?? ""}`);
            cells.forEach((cell, i) => {
                const mark =
                    colour && style !== "nested" && i === cells.length - 1 ? [dot(colour)] : [];
                if (typeof cell === "number") {
                    row.append(weightCell(format, Math.round(cell), own, own));
                    return;
                }
                const shown =
                    cells.length === rooms.length ? fitIn(cell, rooms[i], columns[i]) : cell;
                row.append(
                    Object.assign(make("span", styleOf(cells, i), ...mark, shown), { title: cell }),
                );
            });
            if (choice) row.addEventListener("click", () => this.store.update(choice));
            row.classList.toggle("choice", choice !== undefined);
            return row;
        });
    }
}
