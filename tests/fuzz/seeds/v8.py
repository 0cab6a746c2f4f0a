"""Images of real Node processes: one for each layout of code. Their addresses vary."""

import re
import subprocess
from pathlib import Path

from support import dumps, needs, nodes, sanitized


def seeds():
    needs.root()
    tool = sanitized.build("take_v8_image") / "tests/fuzz/take_v8_image"
    for version in 18, 20, 24:
        with dumps.running(*nodes.scene(version, "tiers")) as process:
            maps = Path(f"/proc/{dumps.settle(process)}/maps").read_text()
            first = re.search(r"^(\w+)-\w+ \S+ 0+ .* (/\S*libnode\S*)$", maps, re.MULTILINE)
            yield subprocess.check_output([tool, first[2], first[1], str(process.pid)], timeout=120)
