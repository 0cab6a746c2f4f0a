"""For each language, a target that measures its gaps under frames of real libraries.

Their code lies scattered in memory, as an application's does. Functions that a benchmark makes for
itself lie side by side, where one read gets many.
"""

import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support import jvms, needs, nodes, pythons, rubies
from support.runtimes import beam, dotnet, php

from bench import targets
from bench.targets import Command

SOURCES = targets.WORKLOADS / "library_stack"


def compiled(source: str, compile_into: Callable[[Path], Command]) -> Path:
    def make(folder: Path) -> None:
        folder.mkdir()
        subprocess.run([*compile_into(folder), SOURCES / source], check=True, timeout=300)

    return Path(needs.cached(f"library-stack/{source}", (SOURCES / source).read_text(), make))


def gaps_library(folder: Path) -> Path:
    return targets.build("gaps.c", folder, "-shared", "-fPIC")


def c(folder: Path, seconds: float) -> Command:
    return [targets.build("library_stack/stack.c", folder, str(gaps_library(folder))), str(seconds)]


def python(folder: Path, seconds: float, version: str = "debian", idle_threads: int = 0) -> Command:
    arguments = gaps_library(folder), str(seconds), str(idle_threads)
    return [pythons.python(version), SOURCES / "stack.py", *arguments]


def ruby(folder: Path, seconds: float, version: str = rubies.NEWEST) -> Command:
    return [*rubies.interpreter(version), SOURCES / "stack.rb", str(seconds)]


def twig(folder: Path, seconds: float) -> Command:
    library = php.from_debian("php-twig") / "share/php"
    return [php.prefix("8.5") / "bin/php", SOURCES / "stack.php", library, str(seconds)]


def perl(folder: Path, seconds: float) -> Command:
    return [needs.tool("perl"), SOURCES / "stack.pl", str(seconds)]


def erlang(folder: Path, seconds: float) -> Command:
    programs = beam.home("28") / "bin"
    modules = compiled("stack.erl", lambda output: [programs / "erlc", "-o", output])
    start = "-noinput", "-pa", modules, "-run", "stack", "main", str(seconds)
    return [programs / "erl", "+S", "1:1", *beam.QUIET, *start]


def csharp(folder: Path, seconds: float) -> Command:
    program = compiled("Stack.cs", lambda output: dotnet.compiler(f"-out:{output}/Stack.dll"))
    settings = folder / "runtimeconfig.json"
    settings.write_text(dotnet.RUNTIME_CONFIG)
    start = "exec", "--runtimeconfig", settings, program / "Stack.dll", str(seconds)
    return ["env", *dotnet.SETTINGS, dotnet.home("10") / "dotnet", *start]


def java(folder: Path, seconds: float, *flags: str) -> Command:
    classes = compiled("Stack.java", lambda output: [jvms.home(21) / "bin/javac", "-d", output])
    return [jvms.java(21), *jvms.SMALL, "-Xbatch", *flags, "-cp", classes, "Stack", str(seconds)]


def javascript(folder: Path, seconds: float) -> Command:
    return [nodes.node(24), "--no-concurrent-recompilation", SOURCES / "stack.js", str(seconds)]


LANGUAGES: dict[str, Callable[[Path, float], Command]] = {
    "C": c,
    "Python 3.11": partial(python, version="3.11"),
    "Python 3.13": partial(python, version="3.13"),
    "Ruby": ruby,
    "PHP": twig,
    "Perl": perl,
    "Erlang": erlang,
    "C#": csharp,
    "Java": java,
    "JavaScript": javascript,
}
