"""The RSS, the heap and the memory measures in the viewer."""

import pytest
from support import browser
from support.synthetic import LOST_FREES
from support.synthetic_memory import NEW, leaky
from support.viewer import RULER, TRACK, view

pytestmark = pytest.mark.slow

CURVE = 36


def test_a_page_of_a_program_that_leaks():
    made = leaky(leaf=[NEW])
    made.heap_change(1, LOST_FREES, 300_000, value=1)

    # The tracks are: all, app with its RSS and its heap, and cache with its RSS.
    def on_curve(part, curve, height=0.5):
        top = viewer.page.locator("#tracks canvas").bounding_box()["y"] + RULER + 2 * TRACK
        return viewer.on_timeline(part, 0)[0], top + curve * CURVE + 33 - 30 * height

    def tooltip(part, curve):
        viewer.page.mouse.move(*on_curve(part, curve))
        return viewer.text("#tooltip")

    with browser.launch() as chromium, view(chromium, made.save("a.sl")) as viewer:
        assert "peak RSS 90.0 MiB" in viewer.text("#facts")
        warnings = viewer.text("#losses")
        assert "the OOM killer ended app (pid 100)" in warnings
        assert "Lost frees: 1, so up to 4.00 MiB" in warnings

        sizes = ["24.0 MiB", "Anonymous20.0 MiB", "shared memory4.00 MiB", "Swapped out2.00 MiB"]
        assert all(size in tooltip(0.7, 0) for size in sizes)
        assert "Up to 90.0 MiB" in tooltip(0.4, 0) and "Up to" not in tooltip(0.7, 0)
        assert "OOM killer" in tooltip(0.999, 0) and "OOM killer" not in tooltip(0.9, 0)
        assert "34.0 MiB" in tooltip(0.42, 1) and "12.0 MiB" in tooltip(0.8, 1)
        # Both are drawn on a scale of 90 MiB.
        for part, curve, mib in ((0.2, 0, 14), (0.7, 0, 26), (0.42, 1, 34), (0.8, 1, 12)):
            assert viewer.colour(*on_curve(part, curve, mib / 90 - 0.07))
            assert not viewer.colour(*on_curve(part, curve, mib / 90 + 0.07))

        labels = viewer.page.locator("#measures button").all_text_contents()
        assert labels == ["CPU", "Allocated", "Allocations", "Peak", "Live"]
        shown = []
        for _ in labels[1:]:
            viewer.press("m")
            shown.append((viewer.text("#selected"), viewer.ranking("busiest")[0]))
        assert shown[0] == ("52.0 MiB allocated · 14 samples", ("spike", "30.0 MiB"))
        assert shown[1][0].endswith(" · 14 samples") and shown[1][1][0] == "small"
        assert shown[2][0].startswith("34.0 MiB held at the peak (0.400 s)")
        assert shown[3] == ("12.0 MiB held at exit · 3 samples", ("late", "8.00 MiB"))

        viewer.drag(0.05, 0.22)
        assert (
            viewer.text("#selected") == "4.00 MiB allocated then and still held at exit · 1 sample"
        )
        assert viewer.ranking("busiest") == [("early", "4.00 MiB")]
        viewer.drag(0.24, 0.6)
        assert viewer.text("#selected").startswith("4.03 KiB allocated then")
        assert "±99.2%" in viewer.text("#selected")
