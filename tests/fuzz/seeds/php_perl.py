"""Images of real processes of PHP and Perl. Their addresses vary."""

import re
import subprocess
from pathlib import Path

from support import dumps, needs, sanitized
from support.runtimes import perl, php


def seeds():
    needs.root()
    tool = sanitized.build("take_php_perl_image") / "tests/fuzz/take_php_perl_image"
    scenes = [(php.Php(), php.DEBIAN, "callback"), (php.Php(), php.DEBIAN, "deep")]
    scenes += [(perl.Perl(), version, "callback") for version in ("5.32", perl.DEBIAN)]
    for runtime, version, scene in scenes:
        with dumps.running(*runtime.command(version, "park", scene)) as process:
            maps = Path(f"/proc/{dumps.settle(process)}/maps").read_text()
            files = re.findall(r"^(\w+)-\w+ \S+ 0+ .* (/\S+)$", maps, re.MULTILINE)
            start, path = next((f for f in files if "libperl" in f[1]), files[0])
            yield subprocess.check_output([tool, path, start, str(process.pid)], timeout=120)
