"""Runs a script as root in a QEMU guest with one of Debian's kernels, and no network.

The whole system is only ever profiled here, never on the machine that runs the tests.
"""

import contextlib
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

from support import debian_guest, needs
from support.cli import STACKLINE

RELEASES = {"6.1": "bookworm", "6.12": "trixie"}
KERNELS = list(RELEASES)
PYTHON = Path("/usr/bin/python3").resolve()

# What the script leaves in its folder comes back as a tar archive, over the second serial port.
INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
export PATH=/bin:/usr/bin
mkdir -p /proc /sys /dev /tmp /etc /out
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo +pids > /sys/fs/cgroup/cgroup.subtree_control
chmod 1777 /tmp /out
printf 'root:x:0:0::/:/bin/sh\\nnobody:x:65534:65534::/:/bin/sh\\n' > /etc/passwd
cd /out
touch log; tail -f log &
sh -x /script >> log 2>&1
stty -F /dev/ttyS1 raw
tar cz . > /dev/ttyS1
reboot -f
"""


def kernel_image(series):
    return debian_guest.kernel_image("amd64", RELEASES[series], "cloud-amd64")


def add_file(root, source, destination=None):
    target = root / str(destination or source).lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def add_program(root, program, destination):
    add_file(root, program, destination)
    listing = subprocess.run(["ldd", program], capture_output=True, text=True).stdout
    for library in re.findall(r"(/\S+) \(0x", listing):
        add_file(root, library)


def add_python(root):
    """Debian's interpreter, with the modules that it needs to start and to run threads."""
    add_program(root, PYTHON, PYTHON)
    (root / "usr/bin/python3").symlink_to(PYTHON.name)
    listing = "import os, sys, threading, encodings.ascii\n"
    listing += "for m in [*sys.modules.values()]: print(getattr(m, '__file__', ''))"
    for path in subprocess.check_output([PYTHON, "-I", "-S", "-c", listing], text=True).split():
        add_file(root, path)
    (root / "usr/lib" / PYTHON.name / "lib-dynload").mkdir(exist_ok=True)


def files_used_by(command):
    """The paths that a run of it finds, here on the host."""
    trace = [needs.tool("strace"), "-f", "-z", "-qq", "-e", "trace=%file", "-o", "trace"]
    subprocess.run([*trace, *command], check=True, capture_output=True, timeout=120)
    paths = re.findall(r'^\d+ +\w+\((?:AT_FDCWD, )?"(/[^"]*)"', Path("trace").read_text(), re.M)
    own = "/proc", "/sys", "/dev", "/etc", "/tmp/.", "/bin/", "/usr/bin/"
    return {path for path in paths if not path.startswith(own) and os.path.lexists(path)}


def add_in_place(root, path):
    """With the links and folders that lead to it. Nothing that the guest has is replaced."""
    if str(path).startswith("/lib/") and Path(path).is_file():  # It is no link in the guest.
        add_file(root, path)
        return
    place = Path("/")
    for part in Path(path).parts[1:]:
        place = place.parent if part == ".." else place / part
        copy = root / place.relative_to("/")
        if place.is_symlink():
            add_in_place(root, place.parent / place.readlink())
            if not os.path.lexists(copy):
                copy.symlink_to(place.readlink())
            place = place.resolve()
        elif place.is_dir():
            copy.mkdir(exist_ok=True)
        elif place.is_file() and not os.path.lexists(copy):
            shutil.copy(place, copy)


def run_in_guest(series, script, folder, files=(), timeout=400, in_place=(), memory_mb=1024):
    """Returns the folder that holds what the script left in its own, with its output as `log`.

    The guest has busybox, stackline and python3 on its PATH, and `files` in /bin. The paths that
    are `in_place` are the same as here.
    """
    root = folder / "root"
    add_file(root, needs.tool("busybox"), "bin/busybox")
    for file in [STACKLINE, *files]:
        add_program(root, file, f"bin/{Path(file).name}")
    add_python(root)
    for path in in_place:
        add_in_place(root, path)
    (root / "script").write_text(script)
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)
    pack = f"find . | {needs.tool('cpio')} --quiet -o -H newc > ../initramfs"
    subprocess.run(pack, shell=True, check=True, cwd=root)

    # With a thread for each CPU, QEMU may keep running the int3 that Linux puts into its own code
    # while it patches it, and the guest panics.
    machine = ["-accel", "tcg,thread=single", "-cpu", "max", "-smp", "2", "-m", str(memory_mb)]
    machine += ["-nic", "none", "-display", "none", "-no-reboot"]
    boot = ["-kernel", kernel_image(series), "-initrd", "initramfs"]
    boot += ["-append", "console=ttyS0 panic=-1 quiet mitigations=off"]
    ports = ["-serial", "file:console", "-serial", "file:out.tar.gz"]
    command = [needs.tool("qemu-system-x86_64"), *machine, *boot, *ports]
    with contextlib.suppress(subprocess.TimeoutExpired):  # The console then says where it hung.
        subprocess.run(command, check=True, cwd=folder, timeout=timeout, stdin=subprocess.DEVNULL)

    archive = folder / "out.tar.gz"
    assert archive.stat().st_size, (folder / "console").read_text(errors="replace")
    with tarfile.open(archive) as results:
        results.extractall(folder / "out")
    shutil.rmtree(root)
    (folder / "initramfs").unlink()
    return folder / "out"
