// Reads the profile in the page, and starts the viewer. <body data-state> tells how far that got.

/** @import { Shortcuts } from "./keys.js" */
import { explainEmpty, fillHeader } from "./about.js";
import { App } from "./app.js";
import { byId, make } from "./dom.js";
import { listenToKeys, showHelp } from "./keys.js";
import { readProfile } from "./profile.js";
import { listShortcuts } from "./shortcuts.js";
import { Store } from "./store.js";
import { keepPreference, prefersDark, useTheme } from "./theme.js";

async function start() {
    useTheme(prefersDark());
    const data = byId("profile");
    const profile = await readProfile(data.textContent ?? "");
    data.remove();
    fillHeader(profile);

    const store = new Store(profile, prefersDark());
    store.views.push({ render: () => useTheme(store.state.dark) });
    const { empty } = profile;
    document.body.dataset.state = empty ? "empty" : "ready";
    if (empty) explainEmpty(profile);
    const app = empty ? null : new App(store);

    const toggleTheme = () => {
        store.update({ dark: !store.state.dark });
        keepPreference(store.state.dark);
    };
    /** @type {Shortcuts} */
    const shortcuts = {
        ...(app && listShortcuts(app)),
        Page: [
            { keys: ["t"], text: "Light or dark", run: toggleTheme },
            { keys: ["?"], text: "This help", run: () => showHelp(shortcuts) },
        ],
    };
    listenToKeys(shortcuts, (event) => app?.offerKey(event) ?? false);
    byId("theme").addEventListener("click", toggleTheme);
    byId("show-help").addEventListener("click", () => showHelp(shortcuts));
    store.render();
}

document.documentElement.dataset.started = "";
start().catch((error) => {
    document.body.dataset.state = "failed";
    byId("message").replaceChildren(
        make("h2", "", "This profile cannot be shown"),
        make("p", "", "The file may be incomplete, or the browser older than 2023."),
        make("code", "", String(error)),
    );
    throw error;
});
