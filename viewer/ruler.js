// The axis of time above the timeline and the flame chart.

/** @import { Span } from "./profile.js" */
/** @import { Surface } from "./surface.js" */
/** @import { Theme } from "./theme.js" */
import { instant } from "./format.js";

export const RULER_HEIGHT = 24;
const TICK_ROOM = 90;

/**
 * The least round step, on the clock from a second on, that is at least `least`.
 * @param {number} least
 */
export function tickStep(least) {
    const clock = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].map((s) => s * 1e9);
    const unit = least > 1800e9 ? 3600e9 : 1;
    const power = unit * 10 ** Math.floor(Math.log10(least / unit));
    const round = [1, 2, 5, 10].map((times) => times * power);
    return (least > 1e9 && unit === 1 ? clock : round).find((step) => step >= least) ?? least;
}

/**
 * @param {Surface} surface
 * @param {Span} window
 * @param {number} left Where it starts.
 * @param {number} scale Nanoseconds to a pixel.
 * @param {Theme} theme
 */
export function drawRuler({ pen, width }, { from, to }, left, scale, theme) {
    pen.globalAlpha = 1;
    pen.fillStyle = theme.paper;
    pen.fillRect(0, 0, width, RULER_HEIGHT);
    pen.font = `11px ${theme.font}`;
    const step = tickStep(TICK_ROOM * scale);
    for (let tick = Math.ceil(from / step); tick * step <= to; tick++) {
        const x = Math.round(left + (tick * step - from) / scale);
        pen.fillStyle = theme.rule;
        pen.fillRect(x, 5, 1, RULER_HEIGHT - 5);
        pen.fillStyle = theme.faint;
        const text = instant(tick * step, step);
        if (x + 5 + pen.measureText(text).width < width)
            pen.fillText(text, x + 5, RULER_HEIGHT / 2);
    }
    pen.fillStyle = theme.rule;
    pen.fillRect(0, RULER_HEIGHT - 1, width, 1);
}
