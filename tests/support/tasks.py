"""The programs whose tasks have stacks of their own: see tests/workloads/tasks."""

import os
import subprocess

from support import jvms, needs, pythons, readers
from support.record import WORKLOADS

SOURCES = WORKLOADS / "tasks"


def python_with_libraries(version):
    packages = ["numpy==2.4.6", "gevent==26.9.0", "eventlet==0.41.4"]
    if version == "3.9":
        packages = ["numpy==2.0.2", "gevent==24.11.1"]
    python = pythons.python(version)
    return needs.pip(f"python-libraries-{version}", *packages, python=python) / "bin/python"


def greenlets(library, version="debian"):
    return [python_with_libraries(version), "-W", "ignore", SOURCES / "greenlets.py", library]


def go_compiler(version):
    return (
        needs.conda(f"go-{version}", f"go-nocgo={version}") / "bin/go" if version else readers.go()
    )


def go_program(source, *flags, version=None):
    compiler = go_compiler(version)
    environment = os.environ | {"CGO_ENABLED": "0", "GOTOOLCHAIN": "local"}
    environment.pop("GOROOT", None)

    def make(folder):
        command = [compiler, "build", *flags, "-o", folder / source.stem, source]
        needs.install(command, env=environment)

    version = subprocess.check_output([compiler, "version"], env=environment, text=True)
    name = "-".join([source.stem, version.split()[2], *flags]).replace(" ", "")
    return needs.cached(f"go_programs/{name}", str(source) + source.read_text(), make) / source.stem


def goroutines(*flags, version=None):
    return [go_program(SOURCES / "goroutines.go", *flags, version=version)]


def virtual_threads(version, *flags):
    source = SOURCES / "VirtualThreads.java"

    def make(folder):
        needs.install([jvms.home(21) / "bin/javac", "-encoding", "UTF-8", "-d", folder, source])

    classes = needs.cached("virtual_threads", source.read_text(), make)
    options = [*jvms.SMALL, "-Dstdout.encoding=UTF-8", *flags]
    return [jvms.java(version), *options, "-cp", classes, "VirtualThreads"]
