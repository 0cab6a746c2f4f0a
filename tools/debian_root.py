"""Unpacks Debian's packages for any processor into a folder, with all that they depend on.

    python3 tools/debian_root.py ARCHITECTURE FOLDER PACKAGE...

They come from this machine's own sources. Nothing is installed or run, so it needs no root.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def apt_options(architecture: str) -> Iterator[tuple[list[str], Path]]:
    """Those for an apt that has nothing installed, and the folder of its downloads."""
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        (state / "lists/partial").mkdir(parents=True)
        (state / "archives/partial").mkdir(parents=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
            "Debug::NoLocking": "true",
            "Dir::Cache": state,
            "Dir::State": state,
            "Dir::State::status": state / "status",
        }
        options = [f"-o{key}={value}" for key, value in settings.items()]
        subprocess.run(["apt-get", *options, "-qq", "update"], check=True)
        yield options, state / "archives"


def keep_links_inside(root: Path) -> None:
    for folder, folders, files in os.walk(root):
        for link in (Path(folder, name) for name in folders + files):
            if link.is_symlink() and link.readlink().is_absolute():
                target = root / link.readlink().relative_to("/")
                link.unlink()
                link.symlink_to(os.path.relpath(target, folder))


def unpack(architecture: str, root: Path, packages: Sequence[str]) -> None:
    """Replaces the folder. `packages` in it then has a line for each that it holds."""
    shutil.rmtree(root, ignore_errors=True)
    for name in ("bin", "lib", "sbin"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with apt_options(architecture) as (options, downloads):
        fetch = ["-qq", "-y", "--download-only", "--no-install-recommends", "install"]
        subprocess.run(["apt-get", *options, *fetch, *packages], check=True)
        files = sorted(downloads.glob("*.deb"))
        for file in files:
            script = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink -C "$1"'
            subprocess.run(["bash", "-o", "pipefail", "-c", script, file, root], check=True)
    keep_links_inside(root.resolve())
    (root / "packages").write_text("".join(f"{file.stem}\n" for file in files))


if __name__ == "__main__":
    unpack(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
