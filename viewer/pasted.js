// Finds the function in a row that was pasted from a report, whole or in part.

/** @import { Fn } from "./profile.js" */

/** What reports put before a name: the twigs of a tree, a wait's state, and the line that calls. */
const PREFIX =
    /^(?:[|`]-? +(?:in )?|idle: |(?:runnable|sleeping|blocked[^:]*|awaiting the GIL): |line [\d,]+ in |lock(?: 0x\w+)?,? (?:held in|at) )+/;

/** @param {string} text */
export function escapeRegExp(text) {
    return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/**
 * A report may have put "..." in place of the middle of a name, or of a template's arguments.
 * @param {string} printed
 * @returns {(name: string) => boolean}
 */
function nameMatcher(printed) {
    const [first, ...rest] = printed.split("...");
    const last = rest.pop();
    if (last === undefined) return (name) => name === printed;
    return (name) => {
        let at = name.startsWith(first) ? first.length : -1;
        for (const piece of rest)
            at = at < 0 || !name.includes(piece, at) ? -1 : name.indexOf(piece, at) + piece.length;
        return at >= 0 && name.slice(at).endsWith(last);
    };
}

/**
 * @param {string} label Like "parse (job.py:6)", "work" or "vfs_write_[k]".
 * @param {boolean} strict Whether the file must fit too.
 * @returns {(fn: Fn) => boolean}
 */
function labelMatcher(label, strict) {
    const [, start = label, file] = /^(.*) \((.*?)(?::\d+)?\)$/.exec(label) ?? [];
    const isKernel = /_\[k\]( |$)/.test(label);
    const [isWhole, isStart] = [
        nameMatcher(label.replace(/_\[k\](?= |$)/, "")),
        nameMatcher(start),
    ];
    return ({ name, plain, place, kind }) => {
        if (kind === "kernel" || isKernel) return kind === "kernel" && isWhole(name);
        if (isWhole(name) || (plain !== undefined && name.startsWith(`${start} (${file}`)))
            return true;
        if (strict) return isStart(name) && (kind !== "managed" || file === place);
        return (
            isStart(plain ?? name) &&
            (kind !== "managed" || file === undefined || place.endsWith(file))
        );
    };
}

/**
 * The ways to read the row, the likeliest first. The name is in its last column, and that of a wait
 * is like "handle (a.c:7) in read".
 * @param {string} row
 */
export function rowMatchers(row) {
    const columns = row.trim().split(/ {2,}|\t/);
    const last = columns[columns.length - 1].replace(PREFIX, "");
    const labels = [last, last.split(" in ")[0]];
    return [true, false].flatMap((strict) => labels.map((label) => labelMatcher(label, strict)));
}
