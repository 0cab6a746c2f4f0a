// Builds elements. A string always becomes text, never markup, which is what keeps a target's names
// harmless.

/** @import { Fn } from "./profile.js" */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function make(tag, className = "", ...children) {
    const element = document.createElement(tag);
    if (className) element.className = className;
    element.append(...children);
    return element;
}

/**
 * @param {string} className
 * @param {() => void} action
 * @param {(Node | string)[]} children
 */
export function button(className, action, ...children) {
    const element = make("button", className, ...children);
    element.addEventListener("click", action);
    return element;
}

/** @param {string} id */
export function byId(id) {
    const element = document.getElementById(id);
    if (!element) throw new Error(`the page has no #${id}`);
    return element;
}

/** @param {string} colour Of a function, or the key of a state. */
export function dot(colour) {
    return make("span", `dot ${colour}`);
}

/**
 * Like "package/file.py:42", "malloc.c:3280" or "libc.so.6".
 * @param {Fn} fn
 */
export function placeOf({ place, file, line, kind }) {
    if (kind === "managed") return line ? `${place}:${line}` : place;
    return file && line ? `${file}:${line}` : place;
}

/**
 * The same, and the library too if that is something else.
 * @param {Fn} fn
 */
export function fullPlaceOf(fn) {
    const place = placeOf(fn);
    return fn.kind === "managed" || place === fn.place ? place : `${place} · ${fn.place}`;
}

/**
 * Buttons of which one is pressed. The result shows which.
 * @template Value
 * @param {HTMLElement} group
 * @param {{value: Value, label: string, title: string}[]} choices
 * @param {(value: Value) => void} choose
 * @returns {(chosen: Value) => void}
 */
export function fillSwitch(group, choices, choose) {
    const buttons = choices.map(({ value, label, title }) => {
        const element = button("", () => (element.blur(), choose(value)), label);
        return Object.assign(element, { title });
    });
    group.replaceChildren(...buttons);
    group.hidden = choices.length < 2;
    return (chosen) =>
        buttons.forEach((each, i) =>
            each.setAttribute("aria-pressed", String(choices[i].value === chosen)),
        );
}

/**
 * The file or library, unless the name says it already, as [libz.so+0x4990] does.
 * @param {Fn} fn
 */
export function placeBeside({ name, place, kind }) {
    const isSaid = name.startsWith(`[${place}+`) || name.includes(` (${place}`);
    return kind === "root" || isSaid ? "" : place;
}

/** @param {[Node | string, string][]} pairs */
export function definitions(pairs) {
    const list = make("dl");
    for (const [term, text] of pairs) list.append(make("dt", "", term), make("dd", "", text));
    return list;
}

/**
 * A click outside the dialog closes it, as Escape does.
 * @param {string} id
 * @param {string} title
 * @param {Node[]} content
 */
export function showDialog(id, title, content) {
    const dialog = /** @type {HTMLDialogElement} */ (byId(id));
    dialog.replaceChildren(make("div", "", make("h2", "", title), ...content));
    dialog.onclick = (event) => event.target === dialog && dialog.close();
    dialog.showModal();
}
