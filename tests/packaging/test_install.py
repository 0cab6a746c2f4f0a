"""Each way to install, outside the checkout, and then a recording made with what it installed."""

import json
import platform
import re
import zipfile
from pathlib import Path

import pytest
from support import matrix, needs, pythons
from support.checkouts import copy_of_checkout, run
from support.cli import BUILD, ROOT, stackline
from support.record import Recorded

pytestmark = pytest.mark.slow

PYTHON = "/usr/bin/python3"

PYTHON_APP = """
import time, stackline
assert stackline.unavailable_reason is None, stackline.unavailable_reason
def busy():
    while time.process_time() < 0.15: pass
with stackline.zone("installed"):
    busy()
print(stackline.__file__)
"""

C_APP = """
#include <stackline.h>
#include <time.h>
__attribute__((noipa)) static void busy(void) { while (clock() < CLOCKS_PER_SEC / 20) continue; }
int main(void) { STACKLINE_ZONE("app", "installed"); busy(); }
"""

CMAKE_APP = """
cmake_minimum_required(VERSION 3.20)
project(app C)
find_package(stackline 0.1 REQUIRED)
add_executable(app app.c)
target_link_libraries(app stackline::stackline)
"""

SHARED_FILES = [
    "include/stackline.h",
    "share/bash-completion/completions/stackline",
    "share/fish/vendor_completions.d/stackline.fish",
    "share/doc/stackline/NOTICE",
    "share/doc/stackline/docs/security.md",
]


PROFILES_ITSELF = """
import importlib.metadata, importlib.util, stackline
with stackline.profile("own.sl", memory=True):
    bytearray(1 << 24)
assert importlib.util.find_spec("pytest_stackline")
print([e.value for e in importlib.metadata.distribution("stackline").entry_points])
"""


def check_recording(prefix, *command, **settings):
    """Returns what the command printed."""
    needs.root()
    printed = run(prefix / "bin/stackline", "record", "--", *command, **settings)
    assert Recorded("stackline.sl").count("busy")
    report = json.loads(run(prefix / "bin/stackline", "report", "--by", "zone", "--json"))
    assert "installed" in [row["name"] for row in report["rows"]]
    assert not [name for name in SHARED_FILES if not (prefix / name).is_file()]
    collector = run(prefix / "bin/stackline", "record", "--", "printenv", "NVTX_INJECTION64_PATH")
    assert Path(collector.strip()).is_relative_to(prefix)
    run(prefix / "bin/stackline", "record", "--memory-interval", "1", "--", "printenv")
    assert Recorded("stackline.sl").stacks("--measure", "allocated")
    return printed


def check_python(prefix, python, **settings):
    assert Path(check_recording(prefix, python, "-c", PYTHON_APP, **settings)).is_relative_to(
        prefix
    )
    plugins = run(python, "-c", PROFILES_ITSELF, **settings | {"PATH": "/nonexistent"})
    assert Recorded("own.sl").stacks("--measure", "allocated")
    assert "'pytest_stackline'" in plugins


def check_pkg_config(prefix):
    Path("app.c").write_text(C_APP)
    flags = run(
        "pkg-config", "--cflags", "--libs", "stackline", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"
    )
    run("gcc", "-o", "app", "app.c", *flags.split())
    check_recording(prefix, "./app", LD_LIBRARY_PATH=prefix / "lib")


def check_needs_only_glibc(prefix):
    loaded = run(prefix / "bin/stackline", LD_TRACE_LOADED_OBJECTS=1)
    paths = [Path(path).resolve() for path in re.findall(r"=> (\S+)", loaded)]
    outside = {path.name for path in paths if not path.is_relative_to(prefix)}
    assert outside == {"libc.so.6", "libm.so.6"}


def test_tarball():
    run(ROOT / "packaging/tar.sh", BUILD, "dist")
    run("tar", "xf", *Path("dist").glob("stackline-*-linux-x86_64.tar.gz"))
    [prefix] = Path.cwd().glob("stackline-*")
    check_pkg_config(prefix)
    check_python(prefix, PYTHON, PYTHONPATH=prefix / "lib/python3/site-packages")
    check_needs_only_glibc(prefix)


def test_cmake_install():
    run("cmake", "--install", BUILD, "--prefix", "first", "--strip")
    prefix = Path("first").rename("moved").resolve()
    check_pkg_config(prefix)
    assert (prefix / "share/man/man1/stackline.1").is_file()
    assert (prefix / "share/zsh/site-functions/_stackline").is_file()

    Path("CMakeLists.txt").write_text(CMAKE_APP)
    run("cmake", "-G", "Ninja", "-B", "out", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", "out")
    check_recording(prefix, "out/app")


def test_deb():
    run(ROOT / "packaging/deb.sh", BUILD, "dist")
    (deb,) = Path("dist").iterdir()
    assert stackline("--version").stdout.split()[1] == run("dpkg-deb", "-f", deb, "Version").strip()
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "-p", BUILD / "stackline"))
    owners = {
        run("dpkg-query", "-S", f"*/x86_64-linux-gnu/{name}").split(":")[0]
        for name in needed
        if "Zy" not in name
    }
    assert owners <= set(run("dpkg-deb", "-f", deb, "Depends").replace(",", " ").split())

    # Into a root of its own, whose database knows none of the dependencies.
    needs.root()
    root = Path("root").resolve()
    (root / "var/lib/dpkg").mkdir(parents=True)
    forces = ["--force-depends", "--force-script-chrootless", "--path-include=*"]
    dpkg = ["dpkg", f"--root={root}", f"--log={root}/log", *forces]
    run(*dpkg, "--install", deb)
    prefix = root / "usr"
    check_pkg_config(prefix)
    packages = prefix / "lib/python3/dist-packages"
    check_python(prefix, PYTHON, PYTHONPATH=packages, LD_LIBRARY_PATH=prefix / "lib")

    (unit,) = root.rglob("*.service")
    assert "ExecStart=/usr/bin/stackline agent" in unit.read_text()
    assert not list(root.rglob("*.wants"))
    assert "LGPL" in (prefix / "share/doc/stackline/copyright").read_text()
    run(*dpkg, "--purge", "stackline")
    assert not prefix.exists()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("install")


@pytest.fixture(scope="module")
def checkout(scratch):
    return copy_of_checkout(scratch / "checkout")


@pytest.fixture(scope="module")
def like_our_build(scratch):
    """With the same flags and relative paths as build/, nearly all comes from ccache."""
    return {
        "CC": "cc",
        "CMAKE_ARGS": "-DSTACKLINE_WERROR=ON",
        "CCACHE_BASEDIR": scratch,
        "TMPDIR": scratch,
    }


def pip_install(source, python=PYTHON, *options, **settings):
    prefix = Path("venv").resolve()
    run(python, "-m", "venv", "--without-pip", prefix)
    pip = needs.pip("installer", "pip==25.2") / "bin/pip"
    run(pip, "--python", prefix / "bin/python", "install", "-q", *options, source, **settings)
    return prefix


@pytest.fixture(scope="module")
def wheel(checkout, like_our_build):
    run(
        "./dev", "package", "wheel", cwd=checkout, STACKLINE_DEV_CACHE=needs.CACHE, **like_our_build
    )
    (path,) = (checkout / "dist").iterdir()
    return path


@pytest.mark.parametrize("version", matrix.usually(["3.9", "3.14"], only=["3.9"]))
def test_wheel(wheel, version):
    prefix = pip_install(wheel, pythons.python(version), "--no-index", PATH="/nonexistent")
    check_python(prefix, prefix / "bin/python")
    check_pkg_config(prefix)
    check_needs_only_glibc(prefix)


def test_the_wheel_says_what_it_holds(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        archive.extractall("wheel")
    files = *Path("wheel").rglob("*.so*"), *Path("wheel").rglob("scripts/stackline")
    newest = max(map(int, re.findall(r"\(GLIBC_2\.(\d+)", run("objdump", "-T", *files))))
    assert wheel.name.endswith(f"-cp39-abi3-manylinux_2_{newest}_x86_64.whl")
    assert newest <= 34 or platform.libc_ver()[1] > "2.36"
    licenses = {Path(name).name for name in names if "/stackline/licenses/" in name}
    assert {"LGPL-3", "GPL-3", "libiberty-dev", "versions"} <= licenses
    notice = (ROOT / "packaging/NOTICE").read_text().lower()
    bundled = re.findall(r"/lib/stackline/lib(?!stackline)(\w+)\.so", " ".join(names).lower())
    assert {"dw", "elf", "bpf", "capstone"} <= set(bundled)
    for name in bundled:
        assert name.replace("tinfo", "ncurses").removesuffix("w") in notice
        assert any(name in package.lower() for package in licenses)


@pytest.mark.full
def test_pip_install_of_the_checkout(checkout, like_our_build):
    prefix = pip_install(checkout, **like_our_build)
    check_python(prefix, prefix / "bin/python")


@pytest.mark.full
def test_pip_install_of_a_git_url(checkout, like_our_build):
    prefix = pip_install(f"git+file://{checkout}", **like_our_build)
    check_python(prefix, prefix / "bin/python")
