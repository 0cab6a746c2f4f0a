// What the tooltip says of a zone, a mark or a counter.

/** @import { Counter, ZoneRow, Zones } from "./zones.js" */
import { firstWhere } from "./bisect.js";
import { make } from "./dom.js";
import { counted, duration, instant } from "./format.js";
import { BOX, MARKS_LANE } from "./zones.js";

const TEXT_LINES = 8;
const ENDINGS = ["", "Suspended here", "Still open at the end", "Its end was lost"];

/**
 * @param {Zones} zones
 * @param {ZoneRow} row
 * @param {number} box
 * @returns {(Node | string)[][]}
 */
export function describeBox({ groups, texts }, row, box) {
    const group = groups[row.group[box]];
    const [flags, detail, shown] = [row.flags[box], row.detail[box], row.end[box] - row.start[box]];
    const isMark = row.lane === MARKS_LANE;
    const title = [
        make("b", "", group?.name ?? "Several"),
        make("span", "place", group?.subsystem ?? ""),
    ];
    const at = `at ${instant(row.start[box], Math.min(1e6, Math.max(shown / 100, isMark ? 1e3 : 1)))}`;
    if (flags & BOX.merged) {
        const what = counted(detail, isMark ? "mark" : "short zone");
        const busy = isMark ? "" : `, ${duration(row.length[box])} in all,`;
        return [title, [`${what}${busy} within ${duration(shown)}`]];
    }
    const whole = flags & BOX.otherLength ? ` of ${duration(row.length[box])}` : "";
    const remarks = [ENDINGS[flags & BOX.ending], group.file && `${group.file}:${group.line}`];
    return [
        title,
        [isMark ? at : `${duration(shown)}${whole}, ${at}`],
        ...(flags & BOX.hasText ? texts[detail].split("\n", TEXT_LINES).map((line) => [line]) : []),
        ...remarks.filter(Boolean).map((remark) => [make("span", "quiet", remark)]),
    ];
}

/**
 * @param {Counter} counter
 * @param {number} at
 */
export function describeValue({ time, value }, at) {
    const next = firstWhere(time.length, (i) => time[i] > at);
    return [next ? String(value[next - 1]) : make("span", "quiet", "No value yet")];
}
