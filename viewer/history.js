// Keeps the view in the address bar, so that Reload, Back and a copied link show it again.

/** @import { Store } from "./store.js" */
import { byId, make, showDialog } from "./dom.js";
import { readLink, spellLink } from "./link.js";

/** Browsers refuse to change the address many times a second. */
const PAUSE_MS = 150;

export class History {
    /** The link of the last view that was rendered. */
    #latest = "";
    /** @type {unknown} The gesture whose steps the current entry stands for. */
    #gesture = null;
    #timer = 0;

    /** @param {Store} store */
    constructor(store) {
        this.store = store;
        // Inside a notebook, the address and the history are the notebook's.
        this.isOn = window.top === window;
        byId("copy-link").hidden = !this.isOn;
        if (!this.isOn) return;
        this.#follow();
        addEventListener("popstate", () => this.#follow());
        byId("copy-link").addEventListener("click", () => this.copy());
    }

    get #link() {
        const { profile, first, state } = this.store;
        return spellLink(profile, first, state);
    }

    /** @param {string} link */
    #urlOf(link) {
        return location.href.replace(/#.*/, "") + (link && `#${link}`);
    }

    #follow() {
        const { store } = this;
        clearTimeout(this.#timer);
        [this.#timer, this.#gesture] = [0, null];
        const view = readLink(store.profile, store.first, location.hash.slice(1));
        // An equal transform need not be worked out again.
        const isSame = JSON.stringify(view.transform) === JSON.stringify(store.state.transform);
        store.update({ ...view, transform: isSame ? store.state.transform : view.transform });
        this.#latest = this.#link;
    }

    #catchUp() {
        clearTimeout(this.#timer);
        if (this.#timer) history.replaceState(null, "", this.#urlOf(this.#latest));
        this.#timer = 0;
    }

    render() {
        const [link, { gesture }] = [this.isOn ? this.#link : "", this.store];
        if (link === this.#latest) return;
        if (gesture && gesture === this.#gesture) {
            this.#timer ||= setTimeout(() => this.#catchUp(), PAUSE_MS);
        } else {
            this.#catchUp();
            history.pushState(null, "", this.#urlOf(link));
        }
        [this.#latest, this.#gesture] = [link, gesture];
    }

    async copy() {
        if (!this.isOn) return;
        const [url, button] = [this.#urlOf(this.#link), byId("copy-link")];
        button.blur();
        try {
            await navigator.clipboard.writeText(url);
            button.dataset.done = "";
            setTimeout(() => delete button.dataset.done, 1500);
        } catch {
            showDialog("about", "The link to this view", [make("code", "selectable", url)]);
        }
    }
}
