"""The build for arm64, programs for it, and its guest."""

import fcntl
import functools
import re
import subprocess
from pathlib import Path

from support import debian_guest, needs
from support.cli import ROOT
from support.record import compile_c

BUILD = ROOT / "build/arm64"
TOOLS = "aarch64-linux-gnu-"
RUNTIMES = "python3", "default-jre-headless", "nodejs", "ruby", "php-cli", "perl"
SYSTEM = "linux-image-cloud-arm64", "busybox-static", "dash", "coreutils", "musl-dev"


@functools.cache
def build(*options):
    BUILD.mkdir(parents=True, exist_ok=True)
    with (BUILD / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        command = [ROOT / "dev", "build", "--arch", "arm64", "-DSTACKLINE_WERROR=ON", *options]
        result = subprocess.run(command, capture_output=True, text=True, timeout=590)
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return BUILD


def emulated(program):
    """What runs a program of the build on this machine."""
    cache = (build("-DSTACKLINE_TESTS=ON") / "CMakeCache.txt").read_text()
    sysroot = re.search(r"^CMAKE_SYSROOT:\w+=(.*)", cache, re.MULTILINE)[1]
    return [needs.tool("qemu-aarch64"), "-L", sysroot, BUILD / program]


def root():
    return debian_guest.unpacked("arm64", "arm64", *SYSTEM, *debian_guest.LIBRARIES, *RUNTIMES)


def small_root():
    return debian_guest.unpacked(
        "arm64-small", "arm64", *SYSTEM[1:], *debian_guest.LIBRARIES, "python3"
    )


def compile(source, *flags, output):
    return compile_c(source, *flags, output=output, compiler=f"{TOOLS}gcc")


def compile_with_musl(source, output):
    """Statically. musl has no unwind data."""
    libraries = root() / "usr/lib/aarch64-linux-musl"
    headers = "-nostdinc", f"-isystem{root()}/usr/include/aarch64-linux-musl"
    kernel_headers = "-idirafter", "/usr/aarch64-linux-gnu/include"
    objects = [libraries / name for name in ("crt1.o", "crti.o", "libc.a", "crtn.o")]
    flags = *headers, *kernel_headers, "-static", "-nostdlib", *objects, "-lgcc"
    return compile(source, *flags, output=output)


def run_in_guest(script, folder, programs=(), in_place=(), large_pages=False):
    """stackline and the `programs` are on its PATH. What is `in_place` has the same path as here.
    With `large_pages` they have 16 KB, and Python is the only runtime."""
    stripped = folder / "stackline"
    subprocess.run([f"{TOOLS}strip", "-g", "-o", stripped, build() / "stackline"], check=True)
    files = {f"usr/local/bin/{Path(path).name}": path for path in [stripped, *programs]}
    files["usr/local/lib/stackline/libstackline-heap.so"] = build() / "libstackline-heap.so"
    files |= {path: path for path in in_place}
    if large_pages:
        kernel = debian_guest.kernel_image("arm64", "trixie", "arm64-16k")
        return debian_guest.run("arm64", small_root(), None, script, folder, files, kernel=kernel)
    return debian_guest.run("arm64", root(), debian_guest.disk_of(root()), script, folder, files)
