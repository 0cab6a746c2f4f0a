"""The versions of the runtimes that this Debian has, which differ from release to release."""

import re
from pathlib import Path

LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


def version_in(path, pattern):
    """From the name that a link leads to. It is "0" if that is not installed."""
    found = re.search(pattern, Path(path).resolve().name)
    return found[1] if found else "0"


PYTHON_VERSION = version_in("/usr/bin/python3", r"python(.+)")
PYTHON = f"python{PYTHON_VERSION}"
LIBPYTHON = f"lib{PYTHON}.so.1.0"
JAVA = int(version_in("/usr/lib/jvm/default-java", r"java-(\d+)"))
PERL = version_in(max(LIBRARIES.glob("libperl.so.*"), default=""), r"so\.(5\.\d+)")
PHP = version_in("/usr/bin/php", r"php(.+)")
RUBY = version_in(max(LIBRARIES.glob("libruby-*.so"), default=""), r"so\.(.+)")
