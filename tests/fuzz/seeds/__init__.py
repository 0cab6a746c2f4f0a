"""Inputs for the fuzzers to start from. Each is small, and but for a JIT's the same every time."""

from support import jitdump

from fuzz.seeds import (
    archive,
    core,
    elf,
    hotspot,
    perf_data,
    php_perl,
    python,
    recording,
    ruby,
    v8,
    vm,
)

MAKERS = {
    "beam": vm.beam_seeds,
    "core": core.seeds,
    "dotnet": vm.dotnet_seeds,
    "hotspot": hotspot.seeds,
    "jit": lambda: [b"".join(jitdump.STORY)],
    "pdb": vm.pdb_seeds,
    "perf_data": perf_data.seeds,
    "php_perl": php_perl.seeds,
    "python": python.seeds,
    "recording": recording.seeds,
    "ruby": ruby.seeds,
    "split_dwarf": elf.for_split_dwarf,
    "symbols": elf.for_symbols,
    "unwind": elf.for_unwind,
    "zip": archive.seeds,
    "v8": v8.seeds,
}


def make(name):
    return MAKERS[name]() if name in MAKERS else []


def furnish(folder):
    """Writes the files that seeds name, into what fuzz_confine() makes the root."""
    files = {"subject.so": elf.mapped(), "tmp/perf-100.map": b"7000 100 generated\n"}
    files["split.so"] = elf.split()["split.so"]
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
