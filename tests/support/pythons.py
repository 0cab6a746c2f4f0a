"""Every CPython that stackline supports, from conda-forge, and Debian's stripped one."""

from pathlib import Path

from support import needs, system

WITH_GIL = [f"3.{minor}" for minor in range(6, 16)]
FREE_THREADED = ["3.13t", "3.14t"]  # conda-forge has no 3.15t.
VERSIONS = [*WITH_GIL, *FREE_THREADED]
ALL = [*VERSIONS, "debian"]
# Each is walked as another one is, which the longer tests take in its place.
ALIKE = ["3.4", "3.7", "3.8", "3.9", "3.11", "3.13t"]
OLD = ["2.7", "3.4", "3.5"]  # Most workloads are too new for them. conda-forge has no 3.3.


def prefix(version):
    """`version` is like 3.12, 3.12.0 or 3.14t."""
    number = version.removesuffix("t")
    build = f"=*_cp3{minor(version)}t" if version.endswith("t") else ""
    return needs.conda(f"python-{version}", f"python={number}{build}")


def python(version):
    if version == "debian":
        return Path("/usr/bin/python3")
    return prefix(version) / f"bin/python{version[0]}"


def file_with_interpreter(version):
    if version in OLD:
        return next(prefix(version).glob("lib/libpython*.so.1.0")).resolve()
    return python(version).resolve()


def minor(version):
    """2.7 counts as 0, as it does in the table of offsets."""
    if version == "2.7":
        return 0
    number = system.PYTHON_VERSION if version == "debian" else version.removesuffix("t")
    return int(number.split(".")[1])


def with_debug_offset(version, path, offset, value):
    """Writes a copy of the interpreter that has other bytes at `offset` in its _Py_DebugOffsets."""
    image = bytearray(python(version).read_bytes())
    start = image.index(b"xdebugpy\xf0") + offset
    image[start : start + len(value)] = value
    path.write_bytes(image)
    path.chmod(0o755)
