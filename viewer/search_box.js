// The search box, the count of what it finds, and the way from one match to the next.

/** @import { App } from "./app.js" */
/** @import { Process, Profile, Thread } from "./profile.js" */
/** @import { Matches } from "./search.js" */
/** @import { Store } from "./store.js" */
/** @import { Totals } from "./totals.js" */
/** @import { Instance } from "./zone_instances.js" */
import { byId } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { remember } from "./remember.js";
import { boxMatches } from "./search.js";
import { heaviestFirst } from "./totals.js";
import { goToInstance } from "./zone_instances.js";

/**
 * The longest first.
 * @param {Profile} profile
 * @param {Matches | null} matches
 */
function findZones({ zones }, matches) {
    /** @type {Instance[]} */
    const found = [];
    for (const row of matches?.groups.includes(1) || matches?.texts.includes(1) ? zones.rows : [])
        for (let box = 0; box < row.boxes; box++)
            if (matches && boxMatches(matches, row, box)) found.push({ row, box });
    return found.sort((a, b) => b.row.length[b.box] - a.row.length[a.box]);
}

/**
 * @param {Totals} totals
 * @param {Matches | null} matches
 * @param {Uint8Array | null} matchedCalls
 * @param {Instance[]} zones
 */
function listMatches(totals, matches, matchedCalls, zones) {
    const functions = matches
        ? heaviestFirst(totals.fnTotal).filter((fn) => matches.functions[fn])
        : [];
    const owners = /** @type {(Process | Thread)[]} */ ([...(matches?.owners ?? [])]);
    const weight = matchedCalls
        ? totals.callSelf.reduce((sum, self, call) => sum + self * matchedCalls[call], 0)
        : 0;
    const parts = [
        ...(functions.length
            ? [
                  counted(functions.length, "function"),
                  totals.measure.full(weight),
                  percent(weight, totals.weight),
              ]
            : []),
        ...(zones.length ? [counted(zones.length, "zone")] : []),
        ...(owners.length ? [counted(owners.length, "track")] : []),
    ];
    const summary = !matches
        ? ""
        : matches.valid
          ? parts.join(" · ") || "No match"
          : "Not a regular expression";
    return { found: [...functions, ...zones, ...owners], summary };
}

export class SearchBox {
    input = /** @type {HTMLInputElement} */ (byId("search"));
    #zones = remember(findZones);
    #list = remember(listMatches);
    /** @type {number | Instance | Process | Thread | null} The match that was last gone to. */
    #current = null;

    /**
     * @param {Store} store
     * @param {App} app
     */
    constructor(store, app) {
        this.store = store;
        this.app = app;
        this.input.addEventListener("input", () => {
            this.#current = null;
            store.update({ query: this.input.value }, this);
        });
        this.input.addEventListener("keydown", (event) => {
            if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
            else if (event.key === "Escape") store.update({ query: "" });
            else return;
            this.input.blur();
        });
        for (const [id, by] of /** @type {const} */ ([
            ["previous-match", -1],
            ["next-match", 1],
        ])) {
            byId(id).addEventListener("click", () => {
                byId(id).blur();
                this.step(by);
            });
        }
    }

    get #matches() {
        const { profile, totals, matches, matchedCalls } = this.store;
        return this.#list(totals, matches, matchedCalls, this.#zones(profile, matches));
    }

    render() {
        const { query } = this.store.state;
        const { found, summary } = this.#matches;
        if (this.input.value !== query) this.input.value = query;
        byId("matches").textContent = byId("matches").title = summary;
        byId("stepper").hidden = !found.length;
        const at = this.#current === null ? -1 : found.indexOf(this.#current);
        byId("position").textContent = `${at < 0 ? "–" : count(at + 1)} of ${count(found.length)}`;
    }

    /**
     * Goes to the next match: functions from the heaviest down, then zones, then tracks.
     * @param {1 | -1} by
     */
    step(by) {
        const { store, app } = this;
        const { found } = this.#matches;
        const at = this.#current === null ? -1 : found.indexOf(this.#current);
        const match = found.at(at < 0 ? Math.min(by, 0) : (at + by) % found.length);
        if (match === undefined) return;
        this.#current = match;
        if (typeof match === "number") {
            app.goToFunction(match);
        } else if ("row" in match) {
            goToInstance(store, app.timeline, match);
        } else {
            const threads =
                "tid" in match
                    ? [match]
                    : store.profile.threads.filter(({ process }) => process === match.id);
            store.update({ picked: new Set(threads), heat: false });
            app.timeline.goTo(match);
        }
    }
}
