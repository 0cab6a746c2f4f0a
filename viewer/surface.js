// A canvas that fills a scrolling element and stays put, so that content of any height costs only
// what is in view.

/** @import { Names } from "./shorten.js" */
import { make } from "./dom.js";
import { clamp } from "./format.js";
import { fit } from "./shorten.js";
import { hideTooltip } from "./tooltip.js";

export class Surface {
    canvas = make("canvas");
    #content = make("div", "", this.canvas);
    pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));

    /**
     * @param {HTMLElement} scroller
     * @param {() => void} onChange For when it has scrolled or changed size.
     */
    constructor(scroller, onChange) {
        this.scroller = scroller;
        scroller.append(this.#content);
        scroller.addEventListener("scroll", onChange);
        scroller.addEventListener("wheel", hideTooltip, { passive: true });
        new ResizeObserver(onChange).observe(scroller);
    }

    get width() {
        return this.scroller.clientWidth;
    }

    get height() {
        return this.scroller.clientHeight;
    }

    get top() {
        return this.scroller.scrollTop;
    }

    /**
     * Clears the canvas, and returns a pen that draws in CSS pixels.
     * @param {number} contentHeight
     */
    begin(contentHeight) {
        const { canvas, pen, width, height } = this;
        this.#content.style.height = `${Math.max(contentHeight, height)}px`;
        const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
        if (canvas.width !== across || canvas.height !== down)
            Object.assign(canvas, { width: across, height: down });
        Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
        pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
        pen.clearRect(0, 0, width, height);
        pen.textBaseline = "middle";
        pen.letterSpacing = "0.01px"; // Any spacing stops a font from drawing 0x1 as 0×1.
        return pen;
    }

    /**
     * Where a mouse event is on the canvas.
     * @param {MouseEvent} event
     */
    locate(event) {
        const { left, top } = this.canvas.getBoundingClientRect();
        return { x: event.clientX - left, y: event.clientY - top };
    }

    /**
     * Draws as much of the text as fits in `room`, and returns the width that it took.
     * @param {string} text
     * @param {number} x
     * @param {number} y
     * @param {number} room
     * @param {Names} [among] The names that it should be told from.
     */
    write(text, x, y, room, among) {
        const { shown, width } = fit(this.pen, text, room, among);
        this.pen.fillText(shown, x, y);
        return width;
    }
}

/**
 * Scrolls as little as brings a part of the content into view.
 * @param {HTMLElement} scroller
 * @param {number} top
 * @param {number} bottom
 */
export function reveal(scroller, top, bottom) {
    scroller.scrollTop = Math.min(
        top,
        Math.max(scroller.scrollTop, bottom - scroller.clientHeight),
    );
}

/**
 * Zooms or pans a time axis by a turn of the wheel, unless that is plain scrolling.
 * @param {WheelEvent} event
 * @param {number} lineHeight In pixels, for a wheel that counts lines.
 * @param {(factor: number) => void} zoom In, by a factor above 1.
 * @param {(pixels: number) => void} pan
 */
export function followWheel(event, lineHeight, zoom, pan) {
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : lineHeight;
    if (event.ctrlKey || event.metaKey) {
        zoom(2 ** clamp((-event.deltaY * pixels) / 100, -0.6, 0.6));
    } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
        pan((event.deltaX || event.deltaY) * pixels);
    } else {
        return;
    }
    event.preventDefault();
}
