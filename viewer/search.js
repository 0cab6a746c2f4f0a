// What a query finds: functions, zones, processes and threads.

/** @import { Fn, Process, Profile, Thread } from "./profile.js" */
/** @import { Tree } from "./tree.js" */
/** @import { ZoneRow } from "./zones.js" */
import { escapeRegExp, rowMatchers } from "./pasted.js";
import { BOX } from "./zones.js";

/**
 * @typedef {object} Matches
 * @property {boolean} valid
 * @property {Uint8Array} functions
 * @property {boolean} hasFunctions
 * @property {Uint8Array} groups Of zones, by their names.
 * @property {Uint8Array} texts Of zones.
 * @property {Set<Process | Thread | undefined>} owners By their commands and names.
 *
 * @typedef {(text: string) => boolean} Matcher
 */

/**
 * Plain text, since names are full of brackets and stars; between slashes, a regular expression.
 * @param {string} query
 * @returns {Matcher | null}
 */
function matcher(query) {
    const source = /^\/(.+)\/$/.exec(query)?.[1] ?? escapeRegExp(query.trim() || query);
    try {
        const pattern = new RegExp(source, "i");
        return (text) => pattern.test(text);
    } catch {
        return null;
    }
}

/**
 * The name less what tells it from its namesakes is among them, so that /^work$/ finds all.
 * @param {Fn} fn
 */
function textsOf({ name, plain, place, file, package: installed }) {
    return [name, place, plain, file, installed].filter((text) => text !== undefined);
}

/**
 * By a file that they have lines in, like "src/malloc.c", or by one line, like "malloc.c:3280". A
 * bare word is not looked for in paths, or all of a project would match the name of its folder.
 * @param {Profile} profile
 * @param {string} query
 */
function findByFile({ files, frames, functions }, query) {
    const [, tail, number] = /^(.*?[./].*?)(?::(\d+))?$/.exec(query.trim()) ?? [];
    /** @param {string} path */
    const fits = (path) => tail !== undefined && (path === tail || path.endsWith(`/${tail}`));
    const [line, isFile] = [Number(number ?? 0), files.map(({ path }) => fits(path))];
    const found = Uint8Array.from(functions, (fn) =>
        Number(line > 0 && fn.line === line && fits(fn.file ?? fn.place)),
    );
    frames.fn.forEach((fn, frame) => {
        if (isFile[frames.file[frame]] && (!line || frames.line[frame] === line)) found[fn] = 1;
    });
    return found;
}

/**
 * @param {Profile} profile
 * @param {string} query
 * @param {Matcher} matches
 */
function findFunctions(profile, query, matches) {
    const find = (/** @type {(facts: Fn, fn: number) => boolean} */ test) =>
        Uint8Array.from(profile.functions, (facts, fn) => Number(fn > 0 && test(facts, fn)));
    const byFile = findByFile(profile, query);
    let functions = find((facts, fn) => byFile[fn] > 0 || textsOf(facts).some(matches));
    for (const isRow of rowMatchers(query)) if (!functions.includes(1)) functions = find(isRow);
    return functions;
}

/**
 * @param {Profile} profile
 * @param {string} query
 * @returns {Matches}
 */
export function findMatches(profile, query) {
    const { zones, processes, threads } = profile;
    const valid = matcher(query);
    const matches = valid ?? (() => false);
    const functions = findFunctions(profile, query, matches);
    // A row of threads, processes or zones has its name in a column of its own.
    const columns = query
        .trim()
        .split(/ {2,}|\t/)
        .map((column) => column.replace(/^[|`]- /, ""));
    /** @type {Matcher} */
    const fits = (text) => matches(text) || (text !== "" && columns.includes(text));
    /** @type {Matcher} */
    const startsColumn = (command) =>
        command.includes(" ") && columns.some((column) => column.startsWith(command));
    const named = processes.filter(
        ({ command, name }) => fits(command) || fits(name) || startsColumn(command),
    );
    const ids = new Set(named.map(({ id }) => id));
    return {
        valid: valid !== null,
        functions,
        hasFunctions: functions.includes(1),
        groups: Uint8Array.from(zones.groups, (group) =>
            Number(
                group !== undefined &&
                    (fits(group.name) || fits(`${group.subsystem}/${group.name}`)),
            ),
        ),
        texts: Uint8Array.from(zones.texts, (text) => Number(fits(text))),
        owners: new Set([
            ...named,
            ...threads.filter(({ name, process }) => fits(name) && !ids.has(process)),
        ]),
    };
}

/**
 * By node, whether it or one of its callers matches.
 * @param {Tree} calls
 * @param {Matches} matches
 */
export function matchCalls({ parent, label }, { functions, hasFunctions }) {
    if (!hasFunctions) return null;
    const matched = new Uint8Array(parent.length);
    for (let call = 1; call < matched.length; call++)
        matched[call] = matched[parent[call]] | functions[label[call]];
    return matched;
}

/**
 * @param {Matches} matches
 * @param {ZoneRow} row
 * @param {number} box
 */
export function boxMatches({ groups, texts }, { group, flags, detail }, box) {
    return groups[group[box]] > 0 || ((flags[box] & BOX.hasText) > 0 && texts[detail[box]] > 0);
}
