// The keyboard, and the help that lists it.

import { definitions, make, showDialog } from "./dom.js";
import { hideTooltip } from "./tooltip.js";

/**
 * @typedef {object} Shortcut
 * @property {string[]} keys As KeyboardEvent spells them. With none, it is `gesture`.
 * @property {string} [gesture]
 * @property {string} text
 * @property {(index: number) => void} [run] Gets the key's place. A pane handles those without.
 *
 * @typedef {Record<string, Shortcut[]>} Shortcuts By heading.
 */

/** @type {Record<string, string>} */
const KEY_NAMES = {
    ArrowUp: "↑",
    ArrowDown: "↓",
    ArrowLeft: "←",
    ArrowRight: "→",
    Escape: "Esc",
    " ": "Space",
};

/** @param {Shortcuts} shortcuts */
export function showHelp(shortcuts) {
    /** @type {(shortcut: Shortcut) => [Node | string, string]} */
    const describe = ({ keys, gesture, text }) => [
        gesture ?? make("span", "", ...keys.map((key) => make("kbd", "", KEY_NAMES[key] ?? key))),
        text,
    ];
    const groups = Object.entries(shortcuts).map(([heading, list]) =>
        make("section", "", make("h3", "", heading), definitions(list.map(describe))),
    );
    showDialog("help", "Keys and mouse", [make("div", "groups", ...groups)]);
}

/**
 * @param {Shortcuts} shortcuts
 * @param {(event: KeyboardEvent) => boolean} offerToPane
 */
export function listenToKeys(shortcuts, offerToPane) {
    const global = Object.values(shortcuts).flat();
    document.addEventListener("keydown", (event) => {
        const { key, target } = event;
        const presses = target instanceof HTMLButtonElement && (key === "Enter" || key === " ");
        if (event.ctrlKey || event.metaKey || event.altKey || presses) return;
        if (target instanceof HTMLInputElement || document.querySelector("dialog[open]")) return;
        const shortcut = global.find(({ keys, run }) => run && keys.includes(key));
        if (shortcut) shortcut.run?.(shortcut.keys.indexOf(key));
        else if (!offerToPane(event)) return;
        hideTooltip();
        event.preventDefault();
    });
}
