"""The shared libraries of a finished build, for whichever processor it is.

libraries.py carry BUILD PREFIX           copies all but glibc's into an installed tree
libraries.py carry-decoders BUILD PREFIX  only those whose names change with Debian's release
libraries.py depends BUILD PREFIX         prints the Debian packages that the tree then needs
libraries.py glibc FOLDER                 prints the oldest glibc on which its files load
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

GLIBC = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s)\.so")
DECODERS = re.compile(r"lib(Zy|capstone)")
COMPILED_IN = "libiberty-dev", "libxxhash-dev"
GNU_LICENCES = "GPL-2", "GPL-3", "LGPL-2", "LGPL-2.1", "LGPL-3"


def output_of(*command: str | Path) -> str:
    environment = os.environ | {"LC_ALL": "C"}
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True, env=environment
    ).stdout


def dynamic_entries(file: Path, tag: str) -> list[str]:
    return re.findall(rf"\({tag}\).*\[(.*)\]", output_of("readelf", "-dW", file))


def elf_files(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*"):
        if path.is_file() and path.read_bytes().startswith(b"\x7fELF"):
            yield path


def oldest_glibc(folder: Path) -> str:
    needs = "".join(output_of("readelf", "-VW", file) for file in elf_files(folder))
    # The one version without a number is that of packed relocations.
    versions = re.findall(r"Name: GLIBC_2\.(\d+)", needs.replace("GLIBC_ABI_DT_RELR", "GLIBC_2.36"))
    return f"2.{max(map(int, versions))}"


class Build:
    def __init__(self, folder: Path) -> None:
        self.program = folder / "stackline"
        self.facts = dict(
            line.split("=", 1) for line in (folder / "package.txt").read_text().splitlines()
        )
        self.root = Path(self.facts["sysroot"] or "/")

    def find(self, name: str) -> Path:
        """Where the loader finds it for the program as it was built, else where the linker does."""
        folders = ":".join(dynamic_entries(self.program, "R(?:UN)?PATH")).split(":")
        ask = self.facts["compiler"], f"--sysroot={self.root}", f"-print-file-name={name}"
        places = [Path(folder, name) for folder in folders if folder]
        for place in [*places, Path(output_of(*ask).strip())]:
            if place.is_absolute() and place.exists():
                return place.resolve()
        sys.exit(f"libraries.py: cannot find {name}")

    def libraries(self) -> dict[str, Path]:
        """By the names that they are loaded under."""
        on_demand = dynamic_entries(Path(self.facts["on_demand"]), "SONAME")
        wanted = [*dynamic_entries(self.program, "NEEDED"), *on_demand]
        found: dict[str, Path] = {}
        for name in wanted:
            if name not in found and not GLIBC.match(name):
                found[name] = self.find(name)
                wanted += dynamic_entries(found[name], "NEEDED")
        return found

    def query(self, *arguments: str) -> str:
        return output_of("dpkg-query", f"--admindir={self.root / 'var/lib/dpkg'}", *arguments)

    def owner(self, library: Path) -> str:
        # dpkg may know it by its path from before /lib became a link.
        return self.query("-S", f"*/{library.parent.name}/{library.name}").split(":")[0]

    def copy_notices(self, libraries: Iterable[Path], folder: Path) -> None:
        if not (self.root / "var/lib/dpkg/status").exists():
            print("This is not Debian: add the libraries' notices yourself.", file=sys.stderr)
            return
        system = self.root.resolve() / "usr/lib"
        packages = [self.owner(path) for path in libraries if path.is_relative_to(system)]
        packages += COMPILED_IN
        folder.mkdir(parents=True, exist_ok=True)
        for package in packages:
            shutil.copyfile(self.root / "usr/share/doc" / package / "copyright", folder / package)
        for name in GNU_LICENCES:
            shutil.copyfile(f"/usr/share/common-licenses/{name}", folder / name)
        sources = self.query("-W", "-f", "${source:Package}=${source:Version}\n", *packages)
        (folder / "versions").write_text("".join(sorted(set(sources.splitlines(keepends=True)))))

    def carry(self, libraries: dict[str, Path], prefix: Path) -> None:
        """They stay files of their own, which the LGPL asks of some."""
        for name, path in libraries.items():
            shutil.copyfile(path, prefix / "lib/stackline" / name)
        self.copy_notices(libraries.values(), prefix / "share/doc/stackline/licenses")

    def depends(self, prefix: Path) -> str:
        entries = {f"libc6 (>= {oldest_glibc(prefix)})"}
        for name in dynamic_entries(self.program, "NEEDED"):
            if not GLIBC.match(name) and not (prefix / "lib/stackline" / name).exists():
                package = self.owner(self.find(name))
                version = self.query("-W", "-f", "${Version}\n", package).split()[0]
                entries.add(f"{package} (>= {version.rsplit('-', 1)[0]})")
        return ", ".join(sorted(entries))


def main(task: str, *paths: str) -> None:
    if task == "glibc":
        print(oldest_glibc(Path(paths[0])))
        return
    build, prefix = Build(Path(paths[0])), Path(paths[1])
    if task == "depends":
        print(build.depends(prefix))
    elif task == "carry":
        build.carry(build.libraries(), prefix)
    elif task == "carry-decoders":
        build.carry({n: path for n, path in build.libraries().items() if DECODERS.match(n)}, prefix)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
