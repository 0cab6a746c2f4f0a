"""Which files that a recording names end up inside the html export."""

import json
import os
import re
from pathlib import Path

import pytest
from support.cli import stackline
from support.synthetic import Synthetic, python

TEXT = "hunter2 = 1\n"


def export(path, *options, line=1):
    """What the page holds about that file."""
    made = Synthetic()
    thread = made.thread(made.process(1, "/bin/app"), 1, "app")
    made.samples(thread, [python("f", str(path), line)])
    options = "--source", "whole", *options
    page = stackline("export", made.save("a.sl"), "-f", "html", "-o", "-", *options).stdout
    (file,) = json.loads(re.search(r'id="profile">(.*?)</script>', page)[1])["files"]
    assert ("hunter2" in page) == ("text" in file)
    return file


def write(name, text=TEXT, mode=0o644):
    path = Path(name).resolve()
    path.write_text(text)
    path.chmod(mode)
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.py", TEXT), ("a.cc", TEXT.strip()), ("tool", f"#!/usr/bin/env python3\n{TEXT}")],
)
def test_source_is_embedded(name, text):
    assert export(write(name, text))["text"] == text


@pytest.mark.parametrize(
    ("name", "text", "mode", "reason"),
    [
        ("id_ed25519", TEXT, 0o644, "does not look like source"),
        ("values.yaml", TEXT, 0o644, "does not look like source"),
        ("deploy", f"#!/bin/sh\npython {TEXT}", 0o755, "does not look like source"),
        ("a.py", f"{TEXT}\0", 0o644, "does not look like source"),
        ("a.py", TEXT, 0o600, "only its owner"),
        ("local_settings.py", TEXT, 0o644, "secrets"),
        (".hidden.py", TEXT, 0o644, "secrets"),
        ("a.py", f"{TEXT}-----BEGIN PRIVATE KEY-----", 0o644, "secrets"),
        pytest.param("a.py", TEXT * 200_000, 0o644, "too large", id="large"),
    ],
)
def test_other_files_are_left_out(name, text, mode, reason):
    assert reason in export(write(name, text, mode))["missing"]


def test_a_link_is_judged_by_where_it_leads():
    Path("bad.py").symlink_to(write("token"))
    Path("good").symlink_to(write("real.py"))
    assert "does not look like source" in export(Path.cwd() / "bad.py")["missing"]
    assert export(Path.cwd() / "good")["text"] == TEXT


def test_only_regular_files_at_full_paths_are_read():
    os.mkfifo("pipe.py")
    Path("folder.py").mkdir()
    write("a.py")
    for path in (Path.cwd() / "pipe.py", Path.cwd() / "folder.py", "a.py", "/proc/self/status"):
        assert "missing" in export(path)


def test_a_changed_file_is_not_passed_off_as_the_recorded_one():
    path = write("a.py")
    assert export(path)["newer"]
    os.utime(path, (0, 0))
    assert not export(path)["newer"]
    assert "shorter" in export(path, line=2)["missing"]


@pytest.mark.parametrize("option", ["--no-source", "--source=none"])
def test_no_source(option):
    assert "--source none" in export(write("a.py"), option)["missing"]
