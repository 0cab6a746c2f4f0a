"""The JDKs that are tested, the Java workloads, and which stacks their source allows."""

import functools
import re
import subprocess
import zipfile
from itertools import pairwise
from pathlib import Path

from support import needs, system
from support.record import WORKLOADS, compile_c

SOURCES = WORKLOADS / "java"
# 23 has a layout of compiled methods that 21 and 25 do not.
VERSIONS = [8, 11, 17, 21, 23, 25]
SCENES = ["plain", "wide", "names", "overloads", "lambda", "handle", "reflection", "jni"]
SCENES += ["initialiser", "loop", "deoptimised", "deep", "sleep", "monitor"]
TIERS = {
    "interpreter": ["-Xint"],
    "c1": ["-XX:TieredStopAtLevel=1"],
    "c2": ["-XX:-TieredCompilation"],
}
LONG_NAME = "a name that is too long for the kernel: café 𠀀"
SMALL = ["-Xmx64m", "-XX:-UsePerfData", "-XX:CompileCommand=quiet"]


def home(version):
    if version == system.JAVA:
        return Path(needs.tool("/usr/lib/jvm/default-java/bin/javac")).parents[1]
    prefix = needs.conda(f"openjdk-{version}", f"openjdk={version}")
    return prefix if version == 8 else prefix / "lib/jvm"


def java(version):
    return home(version) / "bin/java"


def classes():
    """The folder of the workloads, as Java 8 compiles them, with their JNI library."""

    def make(folder):
        folder.mkdir()
        jdk = home(8)
        command = [jdk / "bin/javac", "-d", folder, *sorted(SOURCES.glob("*.java"))]
        subprocess.run(command, check=True, timeout=120)
        headers = f"-I{jdk}/include", f"-I{jdk}/include/linux"
        compile_c("java/through_c.c", "-shared", "-fPIC", *headers, output=folder / "through_c.so")

    return needs.cached("java", "".join(f.read_text() for f in sorted(SOURCES.iterdir())), make)


def command(version, *arguments):
    return [java(version), *SMALL, "-cp", classes(), *arguments]


def javac(version, *flags):
    """Compiles the 287 files of Apache BCEL, which JDK 8 has in its sources, into this folder."""

    def make(folder):
        folder.mkdir()
        with zipfile.ZipFile(home(8) / "src.zip") as sources:
            for name in sources.namelist():
                if re.fullmatch(r"com/sun/org/apache/bcel/.*\.java", name):
                    path = folder / name.removeprefix("com/sun/")
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(
                        re.sub(
                            rb"com\.sun\.(org\.apache\.)(bcel|xalan(.internal.util)s)",
                            rb"\1bcel\3",
                            sources.read(name),
                        )
                    )

    files = sorted(needs.cached("bcel", "of JDK 8", make).rglob("*.java"))
    options = "-nowarn", "-XDignore.symbol.file", "-proc:none", "-d", "."
    return [home(version) / "bin/javac", *(f"-J{flag}" for flag in flags), *options, *files]


def async_profiler(*options):
    """The JVM's flag that loads it."""

    def make(folder):
        artifact = "-Dartifact=tools.profiler:async-profiler:4.6"
        needs.install(
            [needs.tool("mvn"), "-q", "dependency:copy", artifact, f"-DoutputDirectory={folder}"],
            cwd="/",
        )
        with zipfile.ZipFile(next(folder.glob("*.jar"))) as jar:
            jar.extract("linux-x64/libasyncProfiler.so", folder)

    library = needs.cached("async-profiler", "4.6", make) / "linux-x64/libasyncProfiler.so"
    return f"-agentpath:{library}={','.join(['start', *options])}"


def compiler_orders(*orders):
    return [f"-XX:CompileCommand={order}" for order in orders]


def scenes(version, names, *flags):
    """Everything is compiled early and at once, and the backtraces hide nothing."""
    usual = ["-Xrs", "-Xbatch", "-XX:+UnlockDiagnosticVMOptions", "-XX:+ShowHiddenFrames"]
    usual += ["-XX:CompileThreshold=1500", "-XX:MaxJavaStackTraceDepth=2000"]
    usual += compiler_orders("dontinline,Scenes::probe")
    return command(version, *usual, *flags, "Scenes", classes() / "through_c.so", *names)


def calls(version, *flags, way="plain"):
    orders = "exclude,Calls::slowly", "dontinline,Calls::descend", "dontinline,Calls::fail"
    return command(version, *compiler_orders(*orders), *flags, "Calls", way)


def spin(version, depth, seconds, *flags):
    """With main, it has that many frames."""
    names = ["spin", *(f"level{level}" for level in range(3, int(depth))), "outermost"]
    levels = (
        f"static void {name}(long ns) {{ {callee}(ns); }}" for callee, name in pairwise(names)
    )
    source = (WORKLOADS / "java_spin/Gaps.java").read_text().replace("// LEVELS", "\n".join(levels))

    def make(folder):
        folder.mkdir()
        (folder / "Gaps.java").write_text(source)
        subprocess.run([home(8) / "bin/javac", folder / "Gaps.java"], check=True, timeout=120)

    folder = needs.cached(f"java-spin/{depth}", source, make)
    orders = compiler_orders("dontinline,Gaps::*")
    return [java(version), *SMALL, "-Xbatch", *orders, *flags, "-cp", folder, "Gaps", str(seconds)]


def as_ours(backtrace):
    """From the root on. A hidden class loses its number, and a method without lines has line 0. For
    one of those JDK 8 gives a million and the bytecode's index."""
    return [
        (re.sub(r"/(0x)?[0-9a-f]+\.", ".", name), line if 0 < line < 1_000_000 else 0)
        for name, line in reversed(backtrace)
    ]


@functools.cache
def source_lines(name):
    return ["", *(SOURCES / f"{name}.java").read_text().splitlines()]


def is_possible(frames):
    """For [(name, line)] of Calls from the root on: each of its methods is at a line that names the
    next, and all frames of a class that it has made have one number."""
    if len(set(re.findall(r"\d{5}", " ".join(name for name, _ in frames if "Made" in name)))) > 1:
        return False
    for (caller, line), (callee, _) in pairwise(frames):
        owner = re.sub(r"\d{5}", "00000", re.split(r"[.$]", caller)[0])
        if owner not in ("Calls", "Made00000") or "$$Lambda" in caller:
            continue
        # The JVM calls the library's code of its own accord, to load classes and to link calls.
        if callee.startswith(("Calls", "Made")) and "<" not in callee:
            method = re.sub(r"\d{5}", "00000", callee.rpartition(".")[2])
            if f"{method}(" not in source_lines(owner)[line]:
                return False
    return True
