"""What a test needs from the machine. Lacking it skips the test, and under CI=true fails it.

Whatever can be fetched is kept outside the checkout, in STACKLINE_DEV_CACHE.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("STACKLINE_DEV_CACHE") or Path.home() / ".cache" / "stackline")


def lack(reason):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must run every test, but {reason}", pytrace=False)
    pytest.skip(reason)


def tool(name):
    return shutil.which(name) or lack(f"{name} is not installed")


def root():
    if os.geteuid() != 0:
        lack("this test needs root")


def cached(name, recipe, make):
    """The folder CACHE/name, which `make(folder)` fills once for each `recipe` (any text)."""
    folder = CACHE / name
    stamp = folder.with_name(folder.name + ".ready")
    digest = hashlib.sha256(recipe.encode()).hexdigest()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(folder.name + ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder.exists() and stamp.exists() and stamp.read_text() == digest):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            make(folder)
            stamp.write_text(digest)
    return folder


def install(command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=550, **options)
    if result.returncode:
        lack(f"{' '.join(map(str, command))} failed: {(result.stderr or result.stdout)[-600:]}")


def conda(name, *arguments):
    """The prefix of a conda-forge environment; `arguments` are its packages and any flags."""

    def make(folder):
        create = [tool("micromamba"), "create", "-q", "-y", "-p", folder]
        install([*create, "--override-channels", "-c", "conda-forge", *arguments])

    return cached(f"conda/{name}", " ".join(arguments), make)


def pip(name, *packages, python="/usr/bin/python3"):
    """The prefix of a virtual environment with these packages."""

    def make(folder):
        install([python, "-m", "venv", folder])
        install([folder / "bin/pip", "install", "-q", *packages])

    return cached(f"pip/{name}", " ".join([str(python), *packages]), make)


def cargo(*arguments, cwd=None):
    program = shutil.which("cargo") or conda("rust", "rust=1.85") / "bin/cargo"
    path = f"{os.path.dirname(program)}:{os.environ['PATH']}"
    install([program, *arguments], cwd=cwd, env=os.environ | {"PATH": path})


def crate(name, version):
    """The folder with a crate's source."""

    def make(folder):
        folder.mkdir()
        (folder / "Cargo.toml").write_text(
            'package = { name = "a", version = "0.0.0" }\nlib.path = "a.rs"\n'
            f'dependencies.{name} = "={version}"\n'
        )
        cargo("vendor", "--respect-source-config", cwd=folder)

    return cached(f"crates/{name}-{version}", "", make) / "vendor" / name


def node(at_least=18):
    """The path of a Node.js of that major version or later: the machine's, else conda-forge's."""
    if found := shutil.which("node"):
        version = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
        major = re.match(r"v(\d+)", version)
        if major and int(major[1]) >= at_least and Path(found).with_name("npm").exists():
            return Path(found)
    return conda("nodejs", "nodejs=24") / "bin/node"


def npm(name, *packages, node_at_least=18):
    """The node_modules folder that holds these packages. Run them with node(node_at_least)."""

    def make(folder):
        programs = node(node_at_least).parent
        folder.mkdir()
        flags = ["--prefix", folder, "--ignore-scripts", "--no-audit", "--no-fund"]
        environment = {**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}
        install([programs / "npm", "install", *flags, *packages], env=environment)

    return cached(f"npm/{name}", " ".join(packages), make) / "node_modules"
