"""A kernel that lacks what the bpf engine needs, in a QEMU guest."""

import pytest
from support import debian_guest
from support.cli import STACKLINE
from support.record import Recorded, compile_c

pytestmark = [pytest.mark.slow, pytest.mark.full]

SCRIPT = """
stackline record --engine bpf -- true 2> refused
stackline record -o auto.sl -- frames work 500
"""


def test_the_missing_feature_is_named_and_auto_takes_perf(tmp_path):
    root = debian_guest.unpacked(
        "amd64-small", "amd64", "busybox-static", "dash", "coreutils", *debian_guest.LIBRARIES
    )
    kernel = debian_guest.kernel_image("amd64", "bullseye", "cloud-amd64")  # 5.10
    files = {f"usr/bin/{path.name}": path for path in (STACKLINE, compile_c("portable/frames.c"))}
    out = debian_guest.run("amd64", root, None, SCRIPT, tmp_path, files, kernel=kernel)
    assert "it lacks bpf_loop" in (out / "refused").read_text()
    made = Recorded(out / "auto.sl")
    assert made.info["engine"] == "perf" and made.count("main", "work", "middle", "leaf") > 50
