"""How soon the viewer draws a million samples, beside speedscope on the same samples.

The clock runs in the page, from the start of navigation until the frame after the first name of a
function is drawn on a canvas. speedscope draws one thread at a time, and gets its file through its
file input, with no base64 in between. STACKLINE_BENCH_SAMPLES sets another size.

A transform is timed from its key until the frame after the one that draws it.
"""

import os
import statistics
import tempfile
from pathlib import Path
from typing import Any

from support import browser, readers
from support.cli import stackline

from bench.service_profile import write_recording
from bench.table import print_table

ROUNDS = 3
PATIENCE_MS = 600_000

# Every function of the recording has a name like Row.load_12.
STOPWATCH = """
window.firstDraw = new Promise((resolve) => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
        if (/^\\w+\\.[a-z]+_\\d/.test(text))
            requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
        fillText.call(this, text, ...rest);
    };
});
"""


PRESS = """key => new Promise((resolve) => {
    const start = performance.now();
    document.dispatchEvent(new KeyboardEvent("keydown", { key }));
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
})"""

# Each is its keys, of which the last is timed, and those that undo it.
DOWN = ["ArrowDown"] * 12
TRANSFORMS = {
    "Own frames": (["x"], []),
    "Managed frames": (["x"], []),
    "All frames": (["x"], []),
    "Fold inlines": (["I"], ["I"]),
    "Fold recursion": (["R"], ["R"]),
    "Start at a function": ([*DOWN, "f"], ["Escape", "Escape"]),
    "Hide a function": ([*DOWN, "h"], ["Escape"]),
    "Hide a library": ([*DOWN, "H"], ["Escape"]),
}


def seconds_to_transform(page: Any) -> list[float]:  # noqa: ANN401
    times = []
    for name, (keys, undoing) in TRANSFORMS.items():
        for key in keys:
            before, elapsed_ms = page.url, page.evaluate(PRESS, key)
        if page.url == before:
            raise SystemExit(f"{name}: the page did not change")
        times.append(elapsed_ms / 1000)
        for key in undoing:
            page.evaluate(PRESS, key)
    return times


def seconds_to_draw(chromium: Any, page_path: Path, upload: Path | None) -> list[float]:  # noqa: ANN401
    """The first draw, and for our own page each transform."""
    with chromium.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.add_init_script(STOPWATCH)
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(page_path.as_uri())
        if upload:
            page.set_input_files("input[type=file]", upload)
        wait = (
            f"Promise.race([firstDraw, new Promise((_, fail) => setTimeout(fail, {PATIENCE_MS}))])"
        )
        return [page.evaluate(wait) / 1000, *([] if upload else seconds_to_transform(page))]


def run() -> None:
    samples = int(os.environ.get("STACKLINE_BENCH_SAMPLES", 1_000_000))
    speedscope = readers.speedscope_release() / "index.html"
    with tempfile.TemporaryDirectory() as folder, browser.launch() as chromium:
        recording = write_recording(Path(folder, "a.sl"), samples)
        ours, theirs = Path(folder, "a.html"), Path(folder, "a.speedscope.json")
        for path in (ours, theirs):
            stackline("export", recording, "-o", path)
        rounds = [
            seconds_to_draw(chromium, speedscope, theirs) + seconds_to_draw(chromium, ours, None)
            for _ in range(ROUNDS)
        ]
        peer, first, *transforms = map(statistics.median, zip(*rounds, strict=True))
        rows = [
            [name, f"{path.stat().st_size / 1e6:.1f} MB", f"{time:.2f} s", f"{time / peer:.2f}"]
            for name, path, time in (("stackline", ours, first), ("speedscope", theirs, peer))
        ]
    print_table([f"{samples:,} samples", "File", "First draw", "Ratio to speedscope"], rows)
    print()
    rows = [
        [name, f"{time:.3f} s", f"{time / first:.2f}"]
        for name, time in zip(TRANSFORMS, transforms, strict=True)
    ]
    print_table(["Transform", "Time", "Ratio to the first draw"], rows)
