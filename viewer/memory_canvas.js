// Draws a process's RSS or heap, and describes the point under the pointer.

/** @import { Curve } from "./memory.js" */
/** @import { Theme } from "./theme.js" */
/** @import { TimelineCanvas } from "./timeline_canvas.js" */
import { firstWhere } from "./bisect.js";
import { dot, make } from "./dom.js";
import { byteSize } from "./format.js";

export const CURVE_HEIGHT = 36;
const [TOP, ROOM] = [3, CURVE_HEIGHT - 6];

/**
 * What counts against `peak` at a point.
 * @param {Curve} curve
 * @param {number} point
 */
function sizeAt({ parts }, point) {
    return parts.reduce((sum, { colour, size }) => sum + (colour === "swap" ? 0 : size[point]), 0);
}

/**
 * The point that holds at that time, or -1, and a higher peak that came before the next, or 0.
 * @param {Curve} curve
 * @param {number} from
 * @param {number} to
 */
function lookAt(curve, from, to) {
    const { time, peak } = curve;
    const next = firstWhere(time.length, (i) => time[i] > to);
    let spike = 0;
    for (let i = firstWhere(time.length, (at) => time[at] > from); i < next; i++)
        spike = Math.max(spike, peak[i]);
    // A peak that only the kernel has seen lies somewhere before the point that tells of it.
    const around = next ? sizeAt(curve, next - 1) : 0;
    if (curve.name === "RSS" && next < time.length && peak[next] > 1.05 * sizeAt(curve, next))
        spike = Math.max(spike, peak[next]);
    return { point: next - 1, spike: spike > 1.05 * around ? spike : 0 };
}

/**
 * @param {TimelineCanvas} surface
 * @param {Curve} curve
 * @param {number} y
 * @param {Theme} theme
 */
export function drawCurve(surface, curve, y, theme) {
    const { pen, store } = surface;
    const { window } = store.state;
    const { owner, parts, scale } = curve;
    const [from, to] = [Math.max(window.from, owner.from), Math.min(window.to, owner.to)];
    if (from > to) return;
    const left = Math.floor(surface.xOf(from));
    const right = Math.max(left + 1, Math.round(surface.xOf(to)));
    const floor = y + TOP + ROOM;
    for (let x = left; x < right; x++) {
        const until = x + 1 < right || to < owner.to ? surface.timeAt(x + 1) : Infinity;
        const { point, spike } = lookAt(curve, surface.timeAt(x), until);
        pen.globalAlpha = 0.3;
        pen.fillStyle = theme.memory[parts[0].colour];
        pen.fillRect(x, floor, 1, (-ROOM * spike) / scale);
        pen.globalAlpha = 1;
        let top = floor;
        for (const { colour, size } of point < 0 ? [] : parts) {
            const height = (ROOM * size[point]) / scale;
            pen.fillStyle = theme.memory[colour];
            pen.fillRect(x, (top -= height), 1, height);
        }
    }
    pen.fillStyle = theme.memory.killed;
    if (owner.oomKilled && to === owner.to) pen.fillRect(right - 2, y + 1, 3, CURVE_HEIGHT - 3);
}

/**
 * @param {Curve} curve
 * @param {{time: number, scale: number}} pointer
 * @returns {(Node | string)[][]}
 */
export function describeCurve(curve, { time, scale }) {
    const { owner, parts } = curve;
    if (time < owner.from - scale) return [[make("span", "quiet", "Not started yet")]];
    const killed = owner.oomKilled && time > owner.to - 4 * scale;
    const ending = killed ? [[make("b", "", "Ended by the OOM killer")]] : [];
    if (time > owner.to + scale) return killed ? ending : [[make("span", "quiet", "Ended")]];

    const { point, spike } = lookAt(curve, time - scale, time);
    const remark = spike ? [[`Up to ${byteSize(spike)} for a moment, about here`]] : [];
    if (point < 0) return [[make("span", "quiet", "Nothing yet")], ...remark, ...ending];
    const shares = parts
        .filter(({ size }) => size[point])
        .map(({ name, colour, size }) => [
            dot(`memory-${colour}`),
            name,
            make("span", "place", parts.length > 1 ? byteSize(size[point]) : ""),
        ]);
    return [[byteSize(sizeAt(curve, point))], ...shares, ...remark, ...ending];
}
