"""Runs a script as root in a QEMU guest whose disk has Debian's packages, for either processor."""

import contextlib
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from support import needs
from support.cli import ROOT

# What the .deb takes from the system, and what it carries.
SYSTEM_LIBRARIES = "libbpf1", "libdeflate0", "libdw1", "libncursesw6"
LIBRARIES = *SYSTEM_LIBRARIES, "libcapstone-dev", "libzydis-dev"

# The disk is never written to, and so serves every run.
FIRST_INIT = """#!/busybox sh
/busybox mkdir -p /dev /disk
/busybox mount -t devtmpfs dev /dev
if [ -e /root.tar ]; then
    /busybox mount -t tmpfs root /disk && /busybox tar x -C /disk -f /root.tar
else
    until /busybox mount -t ext4 /dev/nvme0n1 /disk; do /busybox sleep 0.1; done
fi
/busybox tar x -C /disk -f /files.tar
exec /busybox switch_root /disk /init
"""

# What the script leaves in its folder comes back as a tar archive, over a serial port.
RUN = """#!/bin/sh
export PATH=/usr/local/bin:/usr/bin:/usr/sbin:/busybox
mkdir /busybox; /bin/busybox --install -s /busybox
mkdir -m 1777 /out; cd /out
touch log; tail -f log > /dev/console &
sh -x /script >> log 2>&1
busybox stty -F {port} raw
busybox tar cz . > {port}
busybox reboot -f
"""

INIT = """#!/bin/sh
mkdir -p /proc /sys /dev /tmp
busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
busybox mount -t devtmpfs dev /dev
busybox mount -t tracefs tracefs /sys/kernel/tracing
chmod 1777 /tmp
exec /run-script
"""

# The clock counts instructions, so that no load on this machine can change what a guest does.
MACHINES = {
    "arm64": (
        "qemu-system-aarch64 -M virt -cpu max,pauth-impdef=on,sve=off -icount 2 -smp 1",
        "-chardev file,id=out,path=out.tar.gz -device pci-serial,chardev=out",
        "ttyAMA0",
        "/dev/ttyS0",
    ),
    "amd64": (
        "qemu-system-x86_64 -accel tcg,thread=single -cpu max -smp 2",
        "-serial file:out.tar.gz",
        "ttyS0",
        "/dev/ttyS1",
    ),
}


def unpacked(name, architecture, *packages, release=None):
    """The folder that holds these packages, and all that they depend on."""
    architecture += f"/{release}" if release else ""

    def make(folder):
        tool = ROOT / "tools/debian_root.py"
        needs.install([sys.executable, tool, architecture, folder, *packages])

    return needs.cached(f"guests/{name}", " ".join([architecture, *packages]), make)


def kernel_image(architecture, release, flavour):
    folder = unpacked(f"{release}-{flavour}", architecture, "--kernel", flavour, release=release)
    return next(folder.glob("boot/vmlinuz*"))


def make_disk(root, image):
    used = int(subprocess.check_output(["du", "-sm", root]).split()[0])
    mke2fs = needs.tool("/usr/sbin/mke2fs")
    needs.install([mke2fs, "-q", "-t", "ext4", "-d", root, image, f"{used + 600}M"])
    return image


def disk_of(root):
    def make(folder):
        folder.mkdir()
        make_disk(root, folder / "disk")

    recipe = (root / "packages").read_text()
    return needs.cached(f"guests/{root.name}-disk", recipe, make) / "disk"


def write_initramfs(folder, root, files, texts, has_disk):
    first = folder / "initramfs.d"
    first.mkdir()
    shutil.copy(root / "bin/busybox", first / "busybox")
    if not has_disk:
        subprocess.run(
            ["tar", "cf", first / "root.tar", "--exclude=modules", "-C", root, "."], check=True
        )
    with tarfile.open(first / "files.tar", "w", dereference=True) as archive:
        for name, text in texts.items():
            (first / "text").write_text(text)
            (first / "text").chmod(0o755)
            archive.add(first / "text", name)
        for name, source in files.items():
            archive.add(source, str(name).lstrip("/"))
    (first / "init").write_text(FIRST_INIT)
    (first / "init").chmod(0o755)
    pack = f"find . | {needs.tool('cpio')} --quiet -o -H newc > ../initramfs"
    subprocess.run(pack, shell=True, check=True, cwd=first)
    shutil.rmtree(first)


def run(architecture, root, disk, script, folder, files, *, kernel=None, texts=None, timeout=550):
    """Returns the folder that holds what the script left in its own, with its output as `log`.

    `root` is what the disk was made of, with busybox-static. `files` and `texts` are added to the
    disk, by their paths there. An /init among them must lead to /run-script. Without a disk,
    which only a cloud kernel can read unaided, the root is held in memory.
    """
    machine, port_options, console, port = MACHINES[architecture]
    scripts = {"init": INIT, "run-script": RUN.format(port=port), "script": script}
    write_initramfs(folder, root, files, scripts | (texts or {}), bool(disk))
    qemu, *options = machine.split()
    options += ["-m", "2048", "-nic", "none", "-display", "none", "-no-reboot"]
    options += ["-kernel", kernel or next(root.glob("boot/vmlinuz*")), "-initrd", "initramfs"]
    options += ["-append", f"console={console} panic=-1 quiet mitigations=off"]
    if disk:
        options += ["-drive", f"file={disk},format=raw,if=none,id=disk,snapshot=on"]
        options += ["-device", "nvme,serial=disk,drive=disk"]
    options += ["-serial", "file:console", *port_options.split()]
    with contextlib.suppress(subprocess.TimeoutExpired):  # The console then says where it hung.
        command = [needs.tool(qemu), *options]
        subprocess.run(command, check=True, cwd=folder, timeout=timeout, stdin=subprocess.DEVNULL)

    archive = folder / "out.tar.gz"
    assert archive.stat().st_size, (folder / "console").read_text(errors="replace")
    with tarfile.open(archive) as results:
        results.extractall(folder / "out")
    (folder / "initramfs").unlink()
    return Path(folder / "out")
