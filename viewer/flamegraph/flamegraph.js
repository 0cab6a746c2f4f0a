// Zoom and search for the SVG that src/export/flamegraph/svg.c draws. It runs inside a CDATA section there.
"use strict";

(() => {
    const SVG = "http://www.w3.org/2000/svg";
    const TEXT_INSET = 3;
    const LETTER = 7;
    const SEARCH_WIDTH = 240;

    /**
     * @typedef {object} Box
     * @property {SVGElement} group
     * @property {Element} rect
     * @property {Element} text
     * @property {string} name
     * @property {number} y
     * @property {number} start
     * @property {number} weight
     */

    const frames = /** @type {SVGSVGElement} */ (document.querySelector("#frames"));
    const graph = /** @type {SVGSVGElement} */ (frames.ownerSVGElement);
    const margin = frames.x.baseVal.value;

    /**
     * @param {Element} element
     * @returns {Box}
     */
    function readBox(element) {
        const group = /** @type {SVGElement} */ (element);
        const [title, rect, text] = group.children;
        const tooltip = title.textContent ?? "";
        return {
            group,
            rect,
            text,
            name: tooltip.slice(0, tooltip.lastIndexOf(" (")),
            y: Number(rect.getAttribute("y")),
            start: Number(group.dataset.start),
            weight: Number(group.dataset.weight),
        };
    }

    /**
     * @param {string} tag
     * @param {Record<string, string | number>} attributes
     */
    function addElement(tag, attributes) {
        const element = document.createElementNS(SVG, tag);
        for (const [name, value] of Object.entries(attributes)) {
            element.setAttribute(name, String(value));
        }
        return graph.appendChild(element);
    }

    /**
     * @param {string} name
     * @param {number} width In pixels.
     */
    function caption(name, width) {
        const room = Math.floor((width - 2 * TEXT_INSET) / LETTER);
        if (room < 3) return "";
        const letters = [...name];
        return letters.length > room ? letters.slice(0, room - 1).join("") + "…" : name;
    }

    /** The boxes that are too narrow to be drawn, in order of start. */
    function readNarrow() {
        const names = (document.querySelector("#narrow-names")?.textContent ?? "").split("\n");
        const entries = (document.querySelector("#narrow")?.textContent ?? "").split(" ").slice(1);
        let [start, weight] = [0, 0];
        return entries.map((entry) => {
            const [name, own = weight, step = 0] = entry.split(",").map(Number);
            [start, weight] = [start + step, own];
            return { name: names[name], start, weight };
        });
    }

    /** Puts all that lies above the boxes into one group, which stays in view. */
    function pinHeader() {
        const [, ...rest] = graph.querySelectorAll(":scope > :is(rect, text, foreignObject)");
        const header = addElement("g", { id: "header" });
        const height = frames.y.baseVal.value - 2;
        header.append(addElement("rect", { width: "100%", height, fill: "#fff" }), ...rest);
        const follow = () => {
            header.setAttribute(
                "transform",
                `translate(0 ${graph.parentElement?.scrollTop ?? scrollY})`,
            );
        };
        window.addEventListener("scroll", follow, { capture: true });
    }

    const boxes = [...frames.children].map(readBox);
    if (boxes.length === 0) return;
    const all = boxes[0];
    let zoomed = all;

    const edge = { x: "100%", dx: -margin, "text-anchor": "end" };
    const matched = addElement("text", { id: "matched", class: "aside", y: 46, ...edge });
    const reset = addElement("text", { id: "reset", class: "aside button", y: 66, ...edge });
    reset.textContent = "Reset zoom (Esc)";
    const searchFrame = addElement("foreignObject", { y: 7, width: SEARCH_WIDTH, height: 28 });
    const search = /** @type {HTMLInputElement} */ (
        document.createElementNS("http://www.w3.org/1999/xhtml", "input")
    );
    Object.assign(search, { id: "search", type: "search", placeholder: "Search (/)" });
    searchFrame.append(search);
    pinHeader();
    /** @type {ReturnType<typeof readNarrow> | undefined} */
    let narrow;

    function draw() {
        const width = Math.max(graph.getBoundingClientRect().width - 2 * margin, 200);
        frames.setAttribute("width", String(width));
        searchFrame.setAttribute("x", String(margin + width - SEARCH_WIDTH));
        reset.classList.toggle("hidden", zoomed === all);
        for (const box of boxes) {
            const left = Math.max((box.start - zoomed.start) / zoomed.weight, 0);
            const right = Math.min((box.start + box.weight - zoomed.start) / zoomed.weight, 1);
            const hidden = (right - left) * width < 0.02;
            box.group.classList.toggle("hidden", hidden);
            if (hidden) continue;
            box.group.classList.toggle("above", box.y < zoomed.y);
            box.rect.setAttribute("x", `${100 * left}%`);
            box.rect.setAttribute("width", `${100 * (right - left)}%`);
            box.text.setAttribute("x", `${100 * left}%`);
            box.text.textContent = caption(box.name, (right - left) * width);
        }
    }

    /** @param {Box} box */
    function zoom(box) {
        zoomed = box;
        draw();
    }

    /**
     * Names are full of brackets, so a query matches as plain text or as a regular expression.
     * @param {string} query
     * @param {{name: string}[]} among
     * @returns {(name: string) => boolean}
     */
    function matcher(query, among) {
        const plain = (/** @type {string} */ name) =>
            name.toLowerCase().includes(query.toLowerCase());
        if (among.some((box) => plain(box.name))) return plain;
        try {
            const pattern = new RegExp(query, "i");
            return (name) => pattern.test(name);
        } catch {
            return plain;
        }
    }

    function highlight() {
        narrow ??= readNarrow();
        const matches = matcher(search.value, [...boxes, ...narrow]);
        const drawn = boxes.filter((box) => {
            const match = search.value !== "" && box !== all && matches(box.name);
            return box.group.classList.toggle("match", match);
        });
        const found = [...drawn, ...narrow.filter((box) => search.value && matches(box.name))];
        // A match inside another is counted once.
        let covered = 0;
        let end = 0;
        for (const box of found.sort((a, b) => a.start - b.start)) {
            covered += Math.max(box.start + box.weight - Math.max(box.start, end), 0);
            end = Math.max(end, box.start + box.weight);
        }
        const share = ((100 * covered) / all.weight).toFixed(1);
        matched.textContent = search.value === "" ? "" : `${share}% matched`;
    }

    frames.addEventListener("click", (event) => {
        const group = /** @type {Element} */ (event.target).closest("g");
        zoom(boxes.find((box) => box.group === group) ?? zoomed);
    });
    reset.addEventListener("click", () => zoom(all));
    search.addEventListener("input", highlight);
    window.addEventListener("resize", draw);
    window.addEventListener("keydown", (event) => {
        const typing = event.target === search;
        const find = event.key === "f" && (event.ctrlKey || event.metaKey);
        if (find || (event.key === "/" && !typing)) {
            event.preventDefault();
            search.focus();
        } else if (event.key === "Escape" && typing) {
            search.value = "";
            search.blur();
            highlight();
        } else if (event.key === "Escape") {
            zoom(all);
        }
    });

    graph.setAttribute("width", "100%");
    draw();
})();
