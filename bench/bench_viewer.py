"""How soon the viewer draws a million samples, beside speedscope on the same samples.

The clock runs in the page, from the start of navigation until the frame after the first name of a
function is drawn on a canvas. speedscope draws one thread at a time, and gets its file through its
file input, with no base64 in between. STACKLINE_BENCH_SAMPLES sets another size.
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


def seconds_to_draw(chromium: Any, page_path: Path, upload: Path | None) -> float:  # noqa: ANN401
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
        return float(page.evaluate(wait)) / 1000


def run() -> None:
    samples = int(os.environ.get("STACKLINE_BENCH_SAMPLES", 1_000_000))
    speedscope = readers.speedscope_release() / "index.html"
    with tempfile.TemporaryDirectory() as folder, browser.launch() as chromium:
        recording = write_recording(Path(folder, "a.sl"), samples)
        ours, theirs = Path(folder, "a.html"), Path(folder, "a.speedscope.json")
        for path in (ours, theirs):
            stackline("export", recording, "-o", path)
        rounds = [
            (seconds_to_draw(chromium, ours, None), seconds_to_draw(chromium, speedscope, theirs))
            for _ in range(ROUNDS)
        ]
        times = [statistics.median(column) for column in zip(*rounds, strict=True)]
        rows = [
            [name, f"{path.stat().st_size / 1e6:.1f} MB", f"{time:.2f} s", f"{time / times[1]:.2f}"]
            for name, path, time in zip(
                ("stackline", "speedscope"), (ours, theirs), times, strict=True
            )
        ]
    print_table([f"{samples:,} samples", "File", "First draw", "Ratio to speedscope"], rows)
