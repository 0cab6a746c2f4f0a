"""Unpacks Debian's packages for any processor into a folder, with all that they depend on.

    python3 tools/debian_root.py ARCHITECTURE[/RELEASE] FOLDER (PACKAGE... | --kernel FLAVOUR)

They come from this machine's own sources, or from another release on its mirror.
Nothing is installed or run, so it needs no root.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


def mirror() -> str:
    ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
    own = platform.freedesktop_os_release()["VERSION_CODENAME"]
    lines = subprocess.check_output(ask, text=True).splitlines()
    return next(line.split()[0] for line in lines if line.split()[1] in (own, "stable"))


@contextmanager
def apt_options(architecture: str, release: str) -> Iterator[tuple[list[str], Path]]:
    """Those for an apt that has nothing installed, and the folder of its downloads."""
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        (state / "lists/partial").mkdir(parents=True)
        (state / "archives/partial").mkdir(parents=True)
        (state / "status").touch()
        settings = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Sandbox::User": "root",
            "Debug::NoLocking": "true",
            "Dir::Cache": state,
            "Dir::State": state,
            "Dir::State::status": state / "status",
        }
        if release:
            (state / "sources.list").write_text(f"deb {mirror()} {release} main\n")
            settings |= {
                "Dir::Etc::SourceList": state / "sources.list",
                "Dir::Etc::SourceParts": "-",
            }
        options = [f"-o{key}={value}" for key, value in settings.items()]
        subprocess.run(["apt-get", *options, "-qq", "update"], check=True)
        yield options, state / "archives"


def keep_links_inside(root: Path) -> None:
    for folder, folders, files in os.walk(root):
        for link in (Path(folder, name) for name in folders + files):
            if link.is_symlink() and link.readlink().is_absolute():
                target = root / link.readlink().relative_to("/")
                link.unlink()
                link.symlink_to(os.path.relpath(target, folder))


def unpack_package(file: Path, root: Path) -> None:
    """With as much of dpkg's database as tells its version, and which files are its own."""
    script = 'dpkg-deb --fsys-tarfile "$0" | tar -xv --keep-directory-symlink -C "$1"'
    names = subprocess.check_output(["bash", "-o", "pipefail", "-c", script, file, root], text=True)
    fields = "Package", "Source", "Version", "Architecture", "Maintainer", "Description"
    control = subprocess.check_output(["dpkg-deb", "-f", file, *fields], text=True)
    database = root / "var/lib/dpkg"
    (database / "info").mkdir(parents=True, exist_ok=True)
    with (database / "status").open("a") as status:
        status.write(f"Status: install ok installed\n{control}\n")
    paths = (name[1:].rstrip("/") or "/." for name in names.splitlines())
    (database / f"info/{file.name.split('_')[0]}.list").write_text("\n".join(paths) + "\n")


def unpack(architecture: str, root: Path, packages: Sequence[str]) -> None:
    """Replaces the folder. `packages` in it then has a line for each that it holds."""
    shutil.rmtree(root, ignore_errors=True)
    for name in ("bin", "lib", "sbin"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    architecture, _, release = architecture.partition("/")
    with apt_options(architecture, release) as (options, downloads):
        fetch = ["-qq", "-y", "--download-only", "--no-install-recommends", "install"]
        subprocess.run(["apt-get", *options, *fetch, *packages], check=True)
        files = sorted(downloads.glob("*.deb"))
        for file in files:
            unpack_package(file, root)
    keep_links_inside(root.resolve())
    (root / "packages").write_text("".join(f"{file.stem}\n" for file in files))


def unpack_kernel(architecture: str, folder: Path, flavour: str) -> None:
    """Only the image, as boot/vmlinuz-VERSION."""
    architecture, _, release = architecture.partition("/")
    folder.mkdir()
    with apt_options(architecture, release) as (options, downloads):
        ask = ["apt-cache", *options, "depends", f"linux-image-{flavour}"]
        package = re.findall(
            r"Depends: (linux-image-\S+)", subprocess.check_output(ask, text=True)
        )[0]
        subprocess.run(["apt-get", *options, "-qq", "download", package], check=True, cwd=downloads)
        script = "dpkg-deb --fsys-tarfile *.deb | tar x -C \"$0\" --wildcards './boot/vmlinuz*'"
        subprocess.run(["sh", "-c", script, folder.resolve()], check=True, cwd=downloads)


if __name__ == "__main__":
    if sys.argv[3] == "--kernel":
        unpack_kernel(sys.argv[1], Path(sys.argv[2]), sys.argv[4])
    else:
        unpack(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
