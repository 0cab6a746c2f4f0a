"""Reads folders that change meanwhile, like a live process's descriptors and threads."""

import contextlib
import glob
import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


def read_each(folder: str | Path, read: Callable[[Path], T], pattern: str = "") -> dict[str, T]:
    """By name. An entry that is gone before it is read is left out, as are all if the folder is."""
    found = {}
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        matches = glob.iglob(pattern, root_dir=folder, include_hidden=True)
        for name in matches if pattern else os.listdir(folder):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found[name] = read(Path(folder, name))
    return found


def thread_files(pid: int, name: str) -> dict[int, str]:
    """{tid: the text of that file in /proc}"""
    texts = read_each(f"/proc/{pid}/task", lambda task: (task / name).read_text())
    return {int(tid): text for tid, text in texts.items()}


def descriptor_links(pid: int) -> list[str]:
    return list(read_each(f"/proc/{pid}/fd", os.readlink).values())


def descriptor_infos(pid: int) -> list[str]:
    return list(read_each(f"/proc/{pid}/fdinfo", Path.read_text).values())
