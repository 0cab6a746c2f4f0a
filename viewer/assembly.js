// The selected function's instructions, beside its source.

/** @import { AssemblyRow } from "./assembly_rows.js" */
/** @import { Site } from "./code.js" */
/** @import { SourceFile } from "./profile.js" */
/** @import { Store } from "./store.js" */
import { listInstructions } from "./assembly_rows.js";
import { byId, make } from "./dom.js";
import { remember } from "./remember.js";
import { List, ROW_HEIGHT, weightCell } from "./table.js";

const SVG = "http://www.w3.org/2000/svg";
const LANE_WIDTH = 7;
const SKID = "A sample lands just after a slow instruction: look at the one that ran before it.";

/**
 * The lines of the jumps that pass a row, start at it or end at it.
 * @param {AssemblyRow} row
 * @param {number} lanes
 */
function drawJumps({ instruction, kind }, lanes) {
    const { above, isTarget } = instruction;
    const [below, joined] =
        kind === "instruction" ? [instruction.below, instruction.joined] : [above, 0];
    const [right, middle] = [(lanes + 1) * LANE_WIDTH + 2, ROW_HEIGHT / 2 + 0.5];
    const picture = document.createElementNS(SVG, "svg");
    picture.setAttribute("class", "jumps");
    picture.style.width = `${right}px`;
    for (let lane = 0; lane < lanes && kind !== "gap"; lane++) {
        const x = (lanes - lane) * LANE_WIDTH - 3.5;
        const strokes = [
            (above >> lane) & 1 ? `M${x} 0V${middle}` : "",
            (below >> lane) & 1 ? `M${x} ${middle}V${ROW_HEIGHT}` : "",
            (joined >> lane) & 1
                ? `M${x} ${middle}H${right - 1}${isTarget ? "m-4 -3l4 3l-4 3" : ""}`
                : "",
        ].join("");
        if (!strokes) continue;
        const path = picture.appendChild(document.createElementNS(SVG, "path"));
        path.setAttribute("d", strokes);
        path.setAttribute("stroke", `var(--holder-${lane % 5})`);
    }
    return picture;
}

/**
 * Like "mix.h:4  step › mix", with the inlined functions from the outermost on.
 * @param {Site} site
 */
function describeSite(site) {
    const inlined = [];
    for (let at = site; at.caller; at = at.caller) inlined.unshift(at.name);
    return `${site.line ? `${site.file.replace(/^.*\//, "")}:${site.line}` : ""}  ${inlined.join(" › ")}`.trim();
}

export class Assembly {
    element = byId("assembly");
    #title = make("div", "file");
    #heading = make("span", "cell weight");
    #list = new List();
    #listOnce = remember(listInstructions);
    #fillOnce = remember(this.#fill.bind(this));
    #scrollOnce = remember(this.#scroll.bind(this));

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        const heading = make(
            "div",
            "row heading",
            this.#heading,
            make("span", "cell", "Instruction"),
        );
        this.element.append(this.#title, heading, this.#list.element, make("div", "remark", SKID));
        byId("show-assembly").addEventListener("click", () => {
            byId("show-assembly").blur();
            store.update({ assembly: !store.state.assembly });
        });
    }

    /**
     * @param {number | null} fn Null while the source is not shown.
     * @param {SourceFile | undefined} file That of its lines, if it has any.
     */
    show(fn, file) {
        const { profile, state } = this.store;
        const isNative = fn !== null && profile.functions[fn].kind === "native";
        const listing = isNative ? this.#listOnce(profile, this.store.selection, fn) : null;
        const hasRows = Boolean(listing?.rows.length);
        const isOffered = hasRows || (Boolean(listing?.whole) && profile.code.count > 0);
        byId("show-assembly").hidden = !isOffered || !file;
        byId("show-assembly").setAttribute("aria-pressed", String(state.assembly));
        this.element.hidden = !isOffered || (!state.assembly && file !== undefined);
        byId("panes").dataset.assembly = this.element.hidden ? "" : file ? "beside" : "alone";
        if (this.element.hidden || fn === null || !listing) return;
        this.#fillOnce(listing, fn, state.line);
        this.#scrollOnce(fn, state.line);
    }

    /**
     * To the heaviest instruction of the line, unless the line was chosen here.
     * @param {number} fn
     * @param {number} line
     */
    #scroll(fn, line) {
        if (this.store.gesture === this) return;
        const { rows } = this.#listOnce(this.store.profile, this.store.selection, fn);
        let best = -1;
        rows.forEach((row, i) => {
            if ((!line || row.line === line) && (best < 0 || row.weight > rows[best].weight))
                best = i;
        });
        if (best >= 0) this.#list.scrollTo(best - Math.floor(this.#list.pageRows / 2));
    }

    /**
     * @param {ReturnType<typeof listInstructions>} listing
     * @param {number} fn
     * @param {number} chosen A line, or 0.
     */
    #fill({ rows, whole, heaviest, missing }, fn, chosen) {
        const { measure } = this.store.state;
        const { name, colour } = this.store.profile.functions[fn];
        const lack = `${measure.full(missing)} in code that this page lacks. "stackline annotate --asm" also reads it from the program.`;
        this.#title.replaceChildren(
            make("span", "name", name),
            make("span", "partial", `${measure.full(whole)} in its instructions`),
            ...(missing ? [make("div", "warning", lack)] : []),
        );
        this.#heading.textContent = measure.heading("Self");
        const lanes =
            32 - Math.clz32(rows.reduce((all, { instruction }) => all | instruction.below, 0));
        this.#list.setRows(rows.length, (index) => {
            const { instruction, kind, line, weight } = rows[index];
            const { address, text, site, target } = instruction;
            const row = make(
                "div",
                `row ${kind} ${colour}`,
                weightCell(measure.brief, weight, whole, heaviest),
                make("span", "cell number", kind === "instruction" ? address : ""),
                drawJumps(rows[index], lanes),
                make(
                    "span",
                    "cell code",
                    kind === "instruction"
                        ? text
                        : kind === "site" && site
                          ? describeSite(site)
                          : "…",
                ),
            );
            row.setAttribute("aria-selected", String(chosen > 0 && line === chosen));
            row.addEventListener("click", ({ detail }) => {
                const to =
                    detail > 1 ? rows.findIndex((each) => each.instruction.number === target) : -1;
                if (to >= 0) this.#list.scrollTo(to - 2);
                if (getSelection()?.isCollapsed) this.store.update({ fn, line }, this);
            });
            return row;
        });
    }
}
