"""Bare roots of each Debian release: the demo from source, and Debian 12's packages."""

import json
import re
import shutil
from pathlib import Path

import pytest
from support import arm64, debian_guest, needs
from support.checkouts import copy_of_checkout, run
from support.record import Recorded

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(3000)]

OLDEST, *_ = RELEASES = "bookworm", "trixie"
JOB = "import time\ndef busy():\n    while time.process_time() < 0.5: sum(range(999))\nbusy()"

# The mounts end with the namespace.
ENTER = """
mount -t proc proc "$0/proc" && mount --rbind /sys "$0/sys" && mount --rbind /dev "$0/dev" &&
exec chroot "$0" env -i PATH=/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 $2 sh -ec "$1"
"""


def bare_root(release, folder):
    """It reaches the network as this machine does."""

    def make(root):
        run(needs.tool("/usr/sbin/debootstrap"), "--variant=minbase", release, root)

    needs.root()
    run("cp", "-a", needs.cached(f"roots/{release}", "minbase", make), folder)
    for name in ("resolv.conf", "hosts"):
        shutil.copyfile(f"/etc/{name}", folder / "etc" / name)
    shutil.copyfile("/etc/ssl/certs/ca-certificates.crt", folder / "etc/host.crt")
    return folder


def inside(root, script):
    return run(
        "unshare", "-m", "sh", "-c", ENTER, root, script, "PIP_CERT=/etc/host.crt", timeout=1500
    )


def check_python_job(path, function="busy"):
    made = Recorded(path)
    assert made.count("Py_BytesMain", "<module>", function, options=["--frames", "all"]) > 100
    assert not made.info["warnings"]
    assert made.complete_share >= 0.99, made.broken_stacks()


@pytest.fixture(scope="module")
def after_demo(tmp_path_factory):
    roots = {}

    def root_of(release):
        if release not in roots:
            root = bare_root(release, tmp_path_factory.mktemp(release) / "root")
            copy_of_checkout(root / "stackline")
            inside(root, "cd stackline; ./dev demo")
            roots[release] = root
        return roots[release]

    yield root_of
    for root in roots.values():
        shutil.rmtree(root)


@pytest.fixture(scope="module")
def dist(after_demo):
    inside(after_demo(OLDEST), "cd stackline; ./dev package")
    return after_demo(OLDEST) / "stackline/dist"


@pytest.mark.parametrize("release", RELEASES)
def test_the_demo(after_demo, release):
    check_python_job(after_demo(release) / "stackline/build/demo.sl", "main")


@pytest.mark.parametrize("release", RELEASES)
def test_each_package_records(dist, release, tmp_path):
    root = bare_root(release, tmp_path / "root")
    shutil.copytree(dist, root / "dist")
    (root / "job.py").write_text(JOB)
    install = "apt-get install -qq -y --no-install-recommends"
    script = f"""
        tar xf dist/*.tar.gz; mv stackline-* tarball
        tarball/bin/stackline record -o bare.sl -- perl -e '$x++ while (times)[0] < 0.3'
        apt-get update -qq; {install} python3-venv
        tarball/bin/stackline record -o tar.sl -- python3 job.py
        python3 -m venv venv; venv/bin/pip install -q --no-index dist/*manylinux_2_34_x86_64.whl
        venv/bin/stackline record -o wheel.sl -- python3 job.py
        {install} ./dist/*.deb
        stackline record -o deb.sl -- python3 job.py
        stackline annotate --asm --frames all _PyEval_EvalFrameDefault deb.sl --json > assembly.json
    """
    inside(root, script)
    assert Recorded(root / "bare.sl").count("main", "(main)") > 100
    for kind in ("tar", "wheel", "deb"):
        check_python_job(root / f"{kind}.sl")
    assert any(
        row["text"].startswith("jmp")
        for row in json.loads((root / "assembly.json").read_text())["rows"]
    )
    shutil.rmtree(root)


def test_the_tarball_runs_on_glibc_2_34(dist):
    """That of RHEL 9 and Amazon Linux 2023."""
    [old] = needs.conda("glibc-2.34", "sysroot_linux-64=2.34").glob("x86_64-*/sysroot/lib64")
    run("tar", "xf", *dist.glob("*.tar.gz"))
    [prefix] = Path.cwd().glob("stackline-*")
    loader = (
        old / "ld-linux-x86-64.so.2",
        "--inhibit-cache",
        "--library-path",
        f"{old}:{prefix}/lib/stackline",
    )
    assert "version 2.34" in run(loader[0], "--version")
    for library in [*prefix.glob("lib/*.so"), *prefix.glob("lib/stackline/lib[!s]*")]:
        assert "not found" not in run(*loader, "--list", library)
    run(
        *loader,
        prefix / "bin/stackline",
        "record",
        "--",
        "/usr/bin/python3",
        "-c",
        JOB,
        LD_BIND_NOW=1,
    )
    check_python_job("stackline.sl")


def test_the_packages_for_arm64(after_demo, tmp_path):
    inside(
        after_demo(OLDEST),
        "cd stackline; mkdir -p dist; mv dist native;"
        "./dev package --arch arm64; mv dist /arm64; mv native dist",
    )
    packages = {
        re.sub(r".*\.", "", path.name): path for path in (after_demo(OLDEST) / "arm64").iterdir()
    }
    assert packages["whl"].name.endswith("-cp39-abi3-manylinux_2_34_aarch64.whl")
    script = """
        mkdir /tarball; busybox tar xzf /gz -C /tarball
        /tarball/*/bin/stackline record -o tar.sl -- python3 /job.py
        python3 -m venv /venv; cp /whl /$WHEEL; /venv/bin/pip install -q --no-index /$WHEEL
        /venv/bin/stackline record -o wheel.sl -- python3 /job.py
        /venv/bin/python -c 'import stackline; print(stackline.unavailable_reason)' > zones
        mkdir -p /var/lib/dpkg/updates; dpkg -i /deb
        stackline record -o deb.sl -- python3 /job.py
        stackline annotate --asm --frames all _PyEval_EvalFrameDefault deb.sl > assembly
    """.replace("$WHEEL", packages["whl"].name)
    libraries = *debian_guest.SYSTEM_LIBRARIES, "libc-bin", "dpkg", "diffutils"
    root = debian_guest.unpacked("arm64-bare", "arm64", *arm64.SYSTEM, *libraries, "python3-venv")
    disk = debian_guest.disk_of(root)
    out = debian_guest.run("arm64", root, disk, script, tmp_path, packages, texts={"job.py": JOB})
    for kind in ("tar", "wheel", "deb"):
        assert (out / f"{kind}.sl").exists(), (out / "log").read_text()
        check_python_job(out / f"{kind}.sl")
    assert (out / "zones").read_text() == "None\n"
    assert " ldr " in (out / "assembly").read_text()
