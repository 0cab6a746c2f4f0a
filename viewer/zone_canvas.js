// Draws rows of zones, and counters. A row costs its width in pixels, however many boxes it has.

/** @import { Theme } from "./theme.js" */
/** @import { TimelineCanvas } from "./timeline_canvas.js" */
/** @import { Counter, Group, ZoneRow } from "./zones.js" */
import { firstWhere } from "./bisect.js";
import { boxMatches } from "./search.js";
import { BOX, ENDING, MARKS_LANE } from "./zones.js";

export const LEVEL_HEIGHT = 17;
export const MOST_LEVELS = 24;
export const COUNTER_HEIGHT = 36;
const BOX_HEIGHT = LEVEL_HEIGHT - 1;
const LEAST_NAMED_WIDTH = 22;

/** @type {WeakMap<Group, string>} */
const colours = new WeakMap();

/**
 * Light in both themes, as the flame graph's boxes are.
 * @param {Group} [group]
 */
export function zoneColour(group) {
    if (!group) return "#b4b9c2";
    let colour = colours.get(group);
    if (!colour) {
        const own = [16, 8, 0].map((shift) => 115 + 0.55 * ((group.colour >> shift) & 255));
        // The golden angle keeps neighbouring numbers far apart.
        const hue = Math.round((group.id * 137.5 + 70) % 360);
        colour = group.colour ? `rgb(${own.map(Math.round).join(" ")})` : `hsl(${hue} 58% 76%)`;
        colours.set(group, colour);
    }
    return colour;
}

/** @param {number} value */
function amount(value) {
    const digits =
        Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
    return Math.abs(value) >= 1e15 ? value.toExponential(3) : value.toLocaleString("en", digits);
}

/**
 * A zone that is open runs into a point, and one that goes on later or elsewhere into a notch.
 * @param {CanvasRenderingContext2D} pen
 * @param {{x: number, y: number, width: number}} place
 * @param {number} ending
 */
function fillBox(pen, { x, y, width }, ending) {
    if (!ending || width < 8) {
        pen.fillRect(x, y, width, BOX_HEIGHT);
        return;
    }
    const [edge, middle] = ending === ENDING.open ? [width - 6, width] : [width, width - 4];
    const [half, out] = [BOX_HEIGHT / 2, middle - edge];
    pen.fill(new Path2D(`M${x} ${y}h${edge}l${out} ${half}l${-out} ${half}H${x}z`));
}

/**
 * @param {TimelineCanvas} surface
 * @param {ZoneRow} row
 * @param {number} y
 * @param {Theme} theme
 */
export function drawZoneRow(surface, row, y, theme) {
    const { pen, store } = surface;
    const { window, zone } = store.state;
    const { matches } = store;
    const { groups, texts } = store.profile.zones;
    const { boxes, start, end, flags } = row;
    let box = firstWhere(boxes, (i) => end[i] >= window.from);
    while (box < boxes && start[box] <= window.to) {
        const x = Math.round(surface.xOf(Math.max(start[box], window.from)));
        const right = Math.round(surface.xOf(Math.min(end[box], window.to)));
        const group = groups[row.group[box]];
        const strength = zone && zone !== row.group[box] ? 0.3 : 1;
        let taken = Math.max(1, right - x);
        pen.globalAlpha = strength * (flags[box] & BOX.merged ? 0.7 : 1);
        pen.fillStyle =
            matches && boxMatches(matches, row, box) ? theme.matchBox : zoneColour(group);
        if (row.lane === MARKS_LANE) {
            pen.fill(new Path2D(`M${x} ${y + 3}l5 5l-5 5l-5 -5z`));
            const room = surface.xOf(box + 1 < boxes ? start[box + 1] : window.to) - x - 16;
            pen.fillStyle = theme.faint;
            if (group && room >= LEAST_NAMED_WIDTH) surface.write(group.name, x + 8, y + 8.5, room);
            taken = 3;
        } else {
            const ending = end[box] <= window.to ? flags[box] & BOX.ending : 0;
            fillBox(pen, { x, y, width: taken > 3 ? taken - 1 : taken }, ending);
            if (taken >= LEAST_NAMED_WIDTH) {
                const text = flags[box] & BOX.hasText ? texts[row.detail[box]].split("\n")[0] : "";
                const many = flags[box] & BOX.merged ? `${row.detail[box]} × ` : "";
                const open = (flags[box] & BOX.ending) === ENDING.open ? " (open)" : "";
                const label = `${many}${group?.name ?? "zones"}${open}${text && `  ${text}`}`;
                pen.fillStyle = theme.boxInk;
                surface.write(label, x + 4, y + BOX_HEIGHT / 2 + 0.5, taken - 8);
            }
        }
        const next = surface.timeAt(x + taken);
        const drawn = box;
        box = firstWhere(boxes, (i) => i > drawn && end[i] >= next);
    }
    pen.globalAlpha = 1;
}

/**
 * Each column of pixels shows the range of the values in it.
 * @param {TimelineCanvas} surface
 * @param {Counter} counter
 * @param {number} y
 * @param {Theme} theme
 */
export function drawCounter(surface, { group, time, value, least, most }, y, theme) {
    const { pen, store } = surface;
    const { window } = store.state;
    const [low, high] = [Math.min(0, least), Math.max(0, most)];
    /** @param {number} level */
    const yOf = (level) => y + 3 + (COUNTER_HEIGHT - 7) * ((high - level) / (high - low || 1));
    const [left, right] = [window.from, window.to].map((at) => Math.round(surface.xOf(at)));
    pen.fillStyle = zoneColour(store.profile.zones.groups[group]);
    let next = firstWhere(time.length, (i) => time[i] > window.from);
    for (let x = left; x < right; x++) {
        const until = surface.timeAt(x + 1);
        if (!next && time[0] > until) continue;
        let [lowest, highest] = next ? [value[next - 1], value[next - 1]] : [Infinity, -Infinity];
        for (; next < time.length && time[next] <= until; next++)
            [lowest, highest] = [Math.min(lowest, value[next]), Math.max(highest, value[next])];
        const [top, bottom] = [yOf(Math.max(0, highest)), yOf(Math.min(0, lowest))];
        pen.globalAlpha = 0.4;
        pen.fillRect(x, top, 1, bottom - top);
        pen.globalAlpha = 1;
        pen.fillRect(x, yOf(highest) - 0.75, 1, yOf(lowest) - yOf(highest) + 1.5);
    }
    pen.fillStyle = theme.faint;
    surface.write(`${amount(least)} to ${amount(most)}`, 46, y + 25, left - 56);
}
