"""Installs the pinned linters of tools/javascript/ outside the checkout."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

PINNED = Path(__file__).with_name("javascript")


def install() -> Path:
    """A copy of that folder with its node_modules, where eslint's settings find their imports."""
    files = sorted(path for path in PINNED.iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    folder = Path(os.environ["STACKLINE_DEV_CACHE"]) / f"javascript-{digest[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "ready").exists():
            for path in files:
                shutil.copy(path, folder)
            flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
            subprocess.run(["npm", "ci", *flags], cwd=folder, check=True, stdout=subprocess.DEVNULL)
            (folder / "ready").touch()
    return folder
