"""Images of real JVMs: one for each layout of compiled methods. Their addresses vary."""

import re
import subprocess
from pathlib import Path

from support import dumps, jvms, needs, sanitized


def seeds():
    needs.root()
    tool = sanitized.build("take_hotspot_image") / "tests/fuzz/take_hotspot_image"
    for version in 8, 21, 23, 25:
        with dumps.running(*jvms.scenes(version, ["loop"])) as process:
            maps = Path(f"/proc/{dumps.settle(process)}/maps").read_text()
            start, library = re.search(r"^(\w+)-.* (/\S*libjvm\.so)$", maps, re.MULTILINE).groups()
            threads = dumps.by_name(dumps.dump(process))
            tid = threads["loop"]["os_thread_id"]
            yield subprocess.check_output([tool, library, start, str(tid)], timeout=120)
