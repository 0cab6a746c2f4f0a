// The source of the selected function, with the weight of each line.

/** @import { SourceFile } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Totals } from "./totals.js" */
import { Assembly } from "./assembly.js";
import { byId, make } from "./dom.js";
import { counted } from "./format.js";
import { remember } from "./remember.js";
import { List, weightCell } from "./table.js";
import { heaviestFirst, sumLines } from "./totals.js";

const LONGEST_LINE = 2000;
const HEADINGS = ["Self", "Total"];

/** @typedef {{number: number} | {leftOut: number}} SourceRow */

/**
 * The lines that the page holds or that have samples, and a gap for each run of the others.
 * @param {SourceFile} file
 * @param {number} length Of its text, in lines.
 * @param {Iterable<number>} sampled
 * @returns {SourceRow[]}
 */
function sourceRows({ text, ranges }, length, sampled) {
    const numbers = new Set(sampled);
    for (const [first, last] of ranges ?? [[1, length]])
        for (let number = first; number <= last; number++) numbers.add(number);
    const rows = [...numbers].sort((a, b) => a - b).map((number) => ({ number }));
    if (text === undefined) return rows;
    return [...rows, { number: length + 1 }].flatMap((row, index) => {
        const leftOut = row.number - (rows[index - 1]?.number ?? 0) - 1;
        return [...(leftOut > 0 ? [{ leftOut }] : []), ...(index < rows.length ? [row] : [])];
    });
}

/** @param {SourceFile} file */
function remarksOn({ missing, newer, ranges }) {
    if (missing) return [make("span", "warning", `The source is not shown: ${missing}.`)];
    const stale = "Changed since the recording: its lines may have moved.";
    const partial = "Only sampled code is in this page; --source whole exports all.";
    return [
        ...(newer ? [make("span", "warning", stale)] : []),
        ...(ranges ? [make("span", "partial", partial)] : []),
    ];
}

export class Source {
    element = byId("source");
    #title = make("div", "file");
    #headings = HEADINGS.map((title) => make("span", "cell weight", title));
    #list = new List();
    #fillOnce = remember(this.#fill.bind(this));
    #busiestOnce = remember(this.#busiest.bind(this));
    #linesOnce = remember(sumLines);
    /** @type {number | undefined} */
    #scrolledTo;

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        const heading = make("div", "row heading", ...this.#headings);
        this.assembly = new Assembly(store);
        this.element.append(this.#title, heading, this.#list.element);
    }

    render() {
        if (this.element.hidden) {
            this.assembly.show(null, undefined);
            return;
        }
        const { profile, state, totals, frames } = this.store;
        const fn = state.fn ?? this.#busiestOnce(totals);
        const found = this.#linesOnce(profile, frames, totals, fn);
        this.assembly.show(fn, found?.file);
        this.#fillOnce(totals, fn, found, state.line);
    }

    /**
     * @param {KeyboardEvent} event
     * @returns {boolean} Whether the key meant something here.
     */
    onKey({ key }) {
        return this.#list.scrollByKey(key);
    }

    /**
     * What to show when nothing is selected: the busiest function whose source is in the page.
     * @param {Totals} totals
     */
    #busiest({ fnSelf, fnTotal }) {
        const { frames, files } = this.store.profile;
        const readable = new Set(frames.fn.filter((_, frame) => files[frames.file[frame]].text));
        const ranked = [...heaviestFirst(fnSelf), ...heaviestFirst(fnTotal)];
        return ranked.find((fn) => readable.has(fn)) ?? ranked[0] ?? 0;
    }

    /**
     * @param {Totals} totals
     * @param {number} fn
     * @param {ReturnType<typeof sumLines>} found
     * @param {number} chosen A line, or 0 for the heaviest.
     */
    #fill(totals, fn, found, chosen) {
        const { measure } = totals;
        HEADINGS.forEach((title, i) => (this.#headings[i].textContent = measure.heading(title)));
        const { name, kind, colour } = this.store.profile.functions[fn];
        if (!found) {
            const advice = kind === "native" ? " Native code needs debug information (-g)." : "";
            this.#title.replaceChildren(`The profile has no lines for ${name}.${advice}`);
            this.#list.setRows(0, () => make("div"));
            this.#scrolledTo = undefined;
            return;
        }
        const { file, lines } = found;
        this.#title.replaceChildren(file.path, ...remarksOn(file));

        // Without the text, the lines that have samples are still worth seeing.
        const text = file.text?.replace(/\r?\n$/, "").split(/\r?\n/);
        const rows = sourceRows(file, text?.length ?? 0, lines.keys());
        let [heaviest, hottest, hottestTotal] = [0, 0, -1];
        for (const [number, { total, own }] of lines) {
            heaviest = Math.max(heaviest, total);
            if (own && total > hottestTotal) [hottest, hottestTotal] = [number, total];
        }
        this.#list.setRows(rows.length, (index) => {
            const entry = rows[index];
            if ("leftOut" in entry)
                return make("div", "row gap", `${counted(entry.leftOut, "line")} left out`);
            const line = lines.get(entry.number);
            const code = text?.[entry.number - 1] ?? "";
            const shown = code.length > LONGEST_LINE ? `${code.slice(0, LONGEST_LINE)}…` : code;
            const row = make(
                "div",
                `row ${colour}`,
                weightCell(measure.brief, line?.self ?? 0, totals.weight, heaviest),
                weightCell(measure.brief, line?.total ?? 0, totals.weight, heaviest),
                make("span", "cell number", String(entry.number)),
                make("span", "cell code", shown),
            );
            row.setAttribute("aria-selected", String(entry.number === (chosen || hottest)));
            row.addEventListener("click", () => {
                if (getSelection()?.isCollapsed)
                    this.store.update({ fn, line: entry.number }, this);
            });
            return row;
        });
        const hottestRow = rows.findIndex(
            (row) => "number" in row && row.number === (chosen || hottest),
        );
        if (this.#scrolledTo !== fn)
            this.#list.scrollTo(hottestRow - Math.floor(this.#list.pageRows / 2));
        else if (chosen && hottestRow >= 0) this.#list.reveal(hottestRow);
        this.#scrolledTo = fn;
    }
}
