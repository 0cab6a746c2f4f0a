// Draws the timeline: a ruler, and below it the tracks that are in view.

/** @import { Measure } from "./measures.js" */
/** @import { Span } from "./profile.js" */
/** @import { Store } from "./store.js" */
/** @import { Theme } from "./theme.js" */
/** @import { Track, Tracks } from "./tracks.js" */
import {
    highestRate,
    holderLayer,
    layerColours,
    measureActivity,
    paintActivity,
    stackLayers,
} from "./activity.js";
import { duration } from "./format.js";
import { drawCurve } from "./memory_canvas.js";
import { remember } from "./remember.js";
import { RULER_HEIGHT, drawRuler } from "./ruler.js";
import { Surface } from "./surface.js";
import { channelsOf, useTheme } from "./theme.js";
import { TRACK_HEIGHT } from "./tracks.js";
import { LEVEL_HEIGHT, drawCounter, drawZoneRow } from "./zone_canvas.js";

export const LABEL_WIDTH = 250;
export const FOLD_WIDTH = 26;
const COLUMN_WIDTH = 2;
const ACTIVITY_HEIGHT = TRACK_HEIGHT - 5;
const PICTURES_KEPT = 256;

export class TimelineCanvas extends Surface {
    #layers = remember(stackLayers);
    /** @type {(...inputs: unknown[]) => Map<Track, OffscreenCanvas>} Empty for new inputs. */
    #pictures = remember(() => new Map());
    /** @type {(measure: Measure, window: Span, columns: number) => number} */
    #full = remember(({ series }, window, columns) => {
        const all = this.store.profile.threads.map(({ bySeries }) => bySeries[series.index]);
        return series.type ? highestRate(all, window, columns) : 1;
    });

    /**
     * @param {HTMLElement} scroller
     * @param {Store} store
     * @param {Tracks} tracks
     */
    constructor(scroller, store, tracks) {
        super(scroller, () => store.update());
        this.store = store;
        this.tracks = tracks;
    }

    get #columns() {
        return Math.max(1, Math.floor((this.width - LABEL_WIDTH - 4) / COLUMN_WIDTH));
    }

    /** Nanoseconds to a pixel. */
    get scale() {
        const { from, to } = this.store.state.window;
        return (to - from) / (this.#columns * COLUMN_WIDTH);
    }

    /** @param {number} time */
    xOf(time) {
        return LABEL_WIDTH + (time - this.store.state.window.from) / this.scale;
    }

    /** @param {number} x */
    timeAt(x) {
        return this.store.state.window.from + (x - LABEL_WIDTH) * this.scale;
    }

    /**
     * The number of the track there; negative on the ruler.
     * @param {number} y
     */
    trackAt(y) {
        return y < RULER_HEIGHT ? -1 : this.tracks.indexAt(y - RULER_HEIGHT + this.top);
    }

    /** @param {Track} track */
    yOf(track) {
        return RULER_HEIGHT + track.top - Math.round(this.top);
    }

    /** @param {number} cursor The track that the keyboard is on, or -1. */
    draw(cursor) {
        const tracks = this.tracks.shown;
        const theme = useTheme(this.store.state.dark);
        const pen = this.begin(RULER_HEIGHT + this.tracks.height);
        const last = Math.min(tracks.length - 1, this.trackAt(this.height));
        for (let i = Math.max(0, this.trackAt(RULER_HEIGHT)); i <= last; i++) {
            const y = this.yOf(tracks[i]);
            const { zoneRows, counter, curve } = tracks[i];
            if (zoneRows || counter || curve) this.#drawZones(tracks[i], y, theme);
            else this.#drawTrack(tracks[i], y, theme);
            pen.strokeStyle = theme.accent;
            if (i === cursor) pen.strokeRect(1.5, y + 0.5, LABEL_WIDTH - 4, tracks[i].height - 1);
        }
        drawRuler(this, this.store.state.window, LABEL_WIDTH, this.scale, theme);
        const { range, measure } = this.store.state;
        if (range) this.#drawRange(range, theme);
        if (measure.series.heap === "peak") this.#drawMoment(measure.series.moment, theme);
    }

    /**
     * @param {number} time
     * @param {Theme} theme
     */
    #drawMoment(time, theme) {
        const x = Math.round(this.xOf(time));
        this.pen.fillStyle = theme.ink;
        for (let y = RULER_HEIGHT; x >= LABEL_WIDTH && y < this.height; y += 6)
            this.pen.fillRect(x, y, 1, 3);
    }

    /**
     * @param {Track} track
     * @param {Theme} theme
     */
    #pictureOf(track, theme) {
        const { profile, calls, matchedCalls, state } = this.store;
        const [window, columns, { slot, index }] = [
            state.window,
            this.#columns,
            state.measure.drawn,
        ];
        const height = Math.round(ACTIVITY_HEIGHT * devicePixelRatio);
        const layers = this.#layers(profile, calls, matchedCalls);
        const known = this.#pictures(window, columns, height, layers, theme, state.measure);
        let picture = known.get(track);
        if (!picture) {
            const gil = track.threads.length ? undefined : track.gil;
            const activity = measureActivity({
                threads: gil ? [gil] : track.threads.map(({ bySeries }) => bySeries[index]),
                window,
                columns,
                layers: gil
                    ? Uint8Array.from(gil.holders, ({ tid }) => holderLayer(gil, tid))
                    : layers,
                slot: gil ? 0 : slot,
                full: gil ? 1 : this.#full(state.measure, window, columns),
            });
            const colours = gil
                ? theme.holders.map((colour) => [...channelsOf(colour), 230])
                : layerColours(theme, state.measure, matchedCalls !== null);
            picture = paintActivity(activity, height, colours);
            if (known.size === PICTURES_KEPT) known.clear();
            known.set(track, picture);
        }
        return picture;
    }

    /**
     * @param {Track} track
     * @param {number} y
     * @param {Theme} theme
     */
    #drawTrack(track, y, theme) {
        const { pen, width } = this;
        const { picked } = this.store.state;
        if (track.threads.length && track.threads.every((thread) => picked.has(thread))) {
            pen.fillStyle = theme.picked;
            pen.fillRect(0, y, LABEL_WIDTH, TRACK_HEIGHT);
        }
        this.#drawLabel(track, y + TRACK_HEIGHT / 2 + 0.5, theme);

        if (track.threads.length === 1) {
            const born = Math.max(LABEL_WIDTH, this.xOf(track.threads[0].from));
            const ended = Math.min(width, this.xOf(track.threads[0].to));
            pen.fillStyle = theme.panel;
            pen.fillRect(born, y + 3, Math.max(0, ended - born), ACTIVITY_HEIGHT);
        }
        const picture = this.#pictureOf(track, theme);
        pen.imageSmoothingEnabled = false;
        pen.drawImage(picture, LABEL_WIDTH, y + 3, picture.width * COLUMN_WIDTH, ACTIVITY_HEIGHT);

        pen.fillStyle = theme.match;
        if (this.store.matches?.owners.has(track.subject))
            pen.fillRect(0, y + 2, 3, TRACK_HEIGHT - 5);
        pen.fillStyle = theme.rule;
        if (!track.nested) pen.fillRect(0, y - 1, width, 1);
        pen.fillStyle = theme.veil;
        if (
            picked.size &&
            track.threads.length &&
            !track.threads.some((thread) => picked.has(thread))
        )
            pen.fillRect(0, y, width, TRACK_HEIGHT - 1);
    }

    /**
     * @param {Track} track
     * @param {number} y
     * @param {Theme} theme
     */
    #drawLabel(track, y, theme) {
        const { pen } = this;
        pen.fillStyle = theme.faint;
        if (track.children.length || track.attached.length) {
            const shape = track.open ? "m-4 -2h8l-4 5z" : "m-2 -4v8l5 -4z";
            pen.fill(new Path2D(`M${track.nested ? 12 : 16} ${y - 1}${shape}`));
        }
        const layer =
            track.gil && track.threads.length ? holderLayer(track.gil, track.threads[0].tid) : -1;
        if (layer >= 0) {
            pen.fillStyle = theme.holders[layer];
            pen.fill(new Path2D(`M22 ${y - 0.5}a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0 -7 0`));
            pen.fillStyle = theme.faint;
        }
        pen.font = `11px ${theme.font}`;
        const total = (track.threads.length ? this.store.state.measure.brief : duration)(
            track.total,
        );
        const right = LABEL_WIDTH - 10 - pen.measureText(total).width;
        pen.fillText(total, right, y);

        const left = FOLD_WIDTH + (track.nested ? 10 : 0);
        const room = right - left - 14 - pen.measureText(track.id).width;
        pen.font = `${track.nested ? 400 : 600} 12px ${theme.font}`;
        pen.fillStyle = theme.ink;
        const used = this.write(track.name, left, y, room, this.tracks.names);
        pen.font = `11px ${theme.font}`;
        pen.fillStyle = theme.faint;
        pen.fillText(track.id, left + used + 6, y);
    }

    /**
     * @param {Track} track
     * @param {number} y
     * @param {Theme} theme
     */
    #drawZones({ name, id, zoneRows, counter, curve, owner, height }, y, theme) {
        const { pen } = this;
        const left = FOLD_WIDTH + 20;
        pen.font = `11px ${theme.font}`;
        pen.fillStyle = counter || curve ? theme.ink : theme.faint;
        const used = this.write(name, left, y + 11, LABEL_WIDTH - left - 10);
        pen.fillStyle = theme.faint;
        this.write(id, left + used + 6, y + 11, LABEL_WIDTH - left - used - 16);

        zoneRows?.forEach((row, level) =>
            drawZoneRow(this, row, y + 2 + level * LEVEL_HEIGHT, theme),
        );
        if (counter) drawCounter(this, counter, y, theme);
        if (curve) drawCurve(this, curve, y, theme);
        const { picked } = this.store.state;
        pen.fillStyle = theme.veil;
        if (picked.size && owner && !picked.has(owner)) pen.fillRect(0, y, this.width, height - 1);
    }

    /**
     * @param {Span} range
     * @param {Theme} theme
     */
    #drawRange(range, theme) {
        const { pen, width, height } = this;
        const edges = [range.from, range.to].map((time) => Math.round(this.xOf(time)));
        const [left, right] = edges.map((x) => Math.max(LABEL_WIDTH, Math.min(width, x)));
        pen.fillStyle = theme.veil;
        pen.fillRect(LABEL_WIDTH, RULER_HEIGHT, left - LABEL_WIDTH, height);
        pen.fillRect(right, RULER_HEIGHT, width - right, height);
        pen.fillStyle = theme.accent;
        pen.fillRect(left, RULER_HEIGHT - 3, right - left, 3);
        for (const x of edges)
            if (x >= LABEL_WIDTH) pen.fillRect(x - 1, RULER_HEIGHT - 3, 1, height);
    }
}
