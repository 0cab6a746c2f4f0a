"""Inlined functions, files and lines, against addr2line and llvm-symbolizer; and debug files."""

import http.server
import os
import random
import re
import shutil
import threading
from pathlib import Path

import pytest
from support import needs, pythons
from support.symbols import (
    SOURCES,
    addr2line,
    addresses_in,
    ask,
    functions,
    llvm_symbolizer,
    lookup,
    names,
    places,
    run,
    sections,
)

CHAIN = ["churn", "stir", "mix"]


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def by_build_id(folder, path):
    digits = build_id(path)
    return Path(folder, ".build-id", digits[:2], digits[2:] + ".debug")


def assert_agrees(path, count, truth=None):
    """Where binutils differs, as on some files of DWARF 5, LLVM decides."""
    truth = truth or path
    addresses = addresses_in(functions(truth).values(), count)
    chains = lookup(path, addresses)
    peers = addr2line(truth, addresses), llvm_symbolizer(truth, addresses)
    for address, ours, gnu, llvm in zip(addresses, chains, *peers, strict=True):
        assert places(ours) in (places(gnu), places(llvm)), hex(address)
        for frame, theirs in zip(ours[1:], llvm[1:], strict=True):
            assert re.match(r"\w*", theirs.name)[0] in frame.name, hex(address)
    assert sum(len(chain) > 1 for chain in chains) > len(chains) / 20
    return {frame.name for chain in chains for frame in chain}


@pytest.mark.slow
def test_libc_agrees_through_its_debug_package():
    libc = "/usr/lib/x86_64-linux-gnu/libc.so.6"
    if not by_build_id("/usr/lib/debug", libc).exists():
        needs.lack("libc6-dbg is not installed")
    assert "_int_malloc" in assert_agrees(libc, 6000, by_build_id("/usr/lib/debug", libc))


@pytest.mark.slow
def test_a_python_built_with_lto_agrees():
    assert "Py_DECREF" in assert_agrees(pythons.python("3.12").resolve(), 3000)


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    ["g++ -gdwarf-4 -gz", "g++ -gdwarf-5 -flto", "clang++ -gdwarf-5", "clang++ -gdwarf-4"],
)
def test_cxx_agrees(command):
    run(*command.split(), "-O2", "-o", "shapes", SOURCES / "shapes.cc")
    found = assert_agrees("shapes", 20000)
    assert {"geometry::Box<long>::area", "(anonymous namespace)::Counter::bump"} <= found


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_agrees(flags):
    rustc = shutil.which("rustc") or needs.conda("rust", "rust=1.85") / "bin/rustc"
    run(rustc, "-g", "-O", "-Clinker=gcc", *flags, "-o", "tally", SOURCES / "tally.rs")
    found = assert_agrees("tally", 4000)
    assert "core::fmt::write" in found
    assert found & {"tally::Tally<T>::add", "<tally::Tally<usize>>::add"}
    assert not [name for name in found if re.search(r"^_ZN|^_R|::h[0-9a-f]{16}$", name)]


@pytest.mark.slow
def test_stripped_go_agrees_with_its_dwarf():
    go = shutil.which("go") or needs.conda("go", "go-nocgo=1.24") / "bin/go"
    run(go, "build", "-o", "tally", SOURCES / "tally.go")
    run("strip", "-o", "stripped", "tally")
    spans = functions("tally")
    addresses = [*addresses_in(spans.values(), 3000), *spans["main.cold"]]
    chains = lookup("stripped", addresses)
    for ours, theirs in zip(chains, llvm_symbolizer("tally", addresses), strict=True):
        if theirs[-1].line:
            assert places(ours)[-1] == places(theirs)[-1]
            assert ours[0].name == theirs[0].name
    assert ["main.cold", "main.twice"] in [[frame.name for frame in chain] for chain in chains]


def build(*flags, compiler="gcc", name="app"):
    """Returns the addresses of churn()."""
    run(compiler, "-O1", "-g", *flags, "-o", name, SOURCES / "inlines.c")
    return functions(name)["churn"]


def deepest(addresses, path="app", **options):
    chain = max(lookup(path, addresses, **options), key=len)
    return [frame.name for frame in chain]


def split_off(debug, *flags):
    Path(debug).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "app", debug)
    run("objcopy", "--strip-all", *flags, "app")


@pytest.mark.parametrize(
    "command",
    [
        "gcc -gdwarf-2",
        "gcc -gdwarf64",
        "gcc -Wl,--compress-debug-sections=zstd",
        "gcc -gsplit-dwarf",
        "gcc -gsplit-dwarf -gdwarf-4",
        "clang",
    ],
)
def test_each_level_has_its_own_line(command):
    compiler, *flags = command.split()
    chains = lookup("app", build(*flags, compiler=compiler))
    source = SOURCES / "inlines.c"
    lines = source.read_text().splitlines()
    expected = [
        (
            name,
            str(source),
            next(i for i, line in enumerate(lines, 1) if line.endswith(f"LINE: {name}")),
            next(i for i, line in enumerate(lines, 1) if f"void {name}(" in line),
        )
        for name in CHAIN
    ]
    assert expected in chains


def test_discarded_code_lends_its_lines_to_nothing():
    body = '__asm__(".skip 16, 0x90");\n' * 1000
    Path("unused.c").write_text(f'void unused(void) {{\n{body}}}\n#include "{SOURCES}/inlines.c"')
    run("gcc", "-O1", "-g", "-ffunction-sections", "-Wl,--gc-sections", "-o", "app", "unused.c")
    chains = lookup("app", [*functions("app")["churn"], *functions("app")["_start"]])
    assert {(frame.name, Path(frame.file).name) for chain in chains for frame in chain} == {
        ("_start", ""),
        *[(name, "inlines.c") for name in CHAIN],
    }


@pytest.mark.parametrize("place", ["app.dbg", ".debug/app.dbg"])
@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]], ids=["id", "crc"])
def test_a_debuglink_is_followed_and_checked(place, flags):
    addresses = build(*flags)
    split_off(place, f"--add-gnu-debuglink={place}")
    assert deepest(addresses, Path("app").resolve()) == CHAIN

    build(*flags, "-Dmix=other", name="other")
    run("objcopy", "--only-keep-debug", "other", place)
    chains, problem = ask(Path("app").resolve(), addresses)
    assert not any(chains)
    assert f"{place} was ignored: it is of another build" in problem


@pytest.mark.parametrize("place", ["by id", "app.debug", "app"])
def test_a_symbol_folder_is_searched(place):
    addresses = build()
    split_off(by_build_id("store", "app") if place == "by id" else f"store/{place}")
    assert deepest(addresses) == []
    assert deepest(addresses, folders=["missing", "store"]) == CHAIN


def test_an_equal_build_id_is_not_enough():
    Path("store").mkdir()
    addresses = build("-Wl,--build-id=0x0123456789")
    build("-Wl,--build-id=0x0123456789", "-O0", name="store/app")
    run("strip", "app")
    chains, problem = ask("app", addresses, folders=["store"])
    assert not any(chains)
    assert "another build" in problem


def test_links_stay_inside_the_root_of_the_process():
    addresses = build()
    outside = Path("app.dbg").resolve()
    link = by_build_id("root/usr/lib/debug", "app")
    split_off(outside)
    link.parent.mkdir(parents=True)
    link.symlink_to(outside)
    Path("app").rename("root/app")
    assert deepest(addresses, "/app", root="root") == []

    inside = Path(f"root{outside}")
    inside.parent.mkdir(parents=True)
    os.mkfifo(inside)
    assert deepest(addresses, "/app", root="root") == []
    outside.replace(inside)
    assert deepest(addresses, "/app", root="root") == CHAIN


def test_a_dwz_supplement_is_found():
    addresses = build()
    shutil.copy("app", "twin")
    run(needs.tool("dwz"), "-m", "common.debug", "-M", "common.debug", "app", "twin")
    assert deepest(addresses, Path("app").resolve()) == CHAIN

    Path("common.debug").unlink()
    os.mkfifo("common.debug")
    chains, problem = ask(Path("app").resolve(), addresses)
    assert {frame.name for chain in chains for frame in chain} <= set(CHAIN)
    assert "needs common.debug" in problem


def test_minidebuginfo_gives_local_names():
    addresses = build()
    run("objcopy", "--only-keep-debug", "app", "mini")
    run("objcopy", "--strip-all", "--keep-symbol=churn", "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", "app")
    assert set(names("app", addresses)) == {"churn"}


@pytest.fixture
def debuginfod():
    """A server of the file `served`, which stalls if there is none."""
    finished = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            if not Path("served").exists():
                finished.wait(100)
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(Path("served").read_bytes())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked = []
        server.environment = {
            "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
            "DEBUGINFOD_CACHE_PATH": str(Path("cache").resolve()),
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        finished.set()
        server.shutdown()


def test_debuginfod_is_asked_only_when_set(debuginfod):
    addresses = build()
    split_off("served")
    assert deepest(addresses, env={**debuginfod.environment, "DEBUGINFOD_URLS": ""}) == []
    assert deepest(addresses, env=debuginfod.environment) == CHAIN
    assert debuginfod.asked == [f"/buildid/{build_id('app')}/debuginfo"]


@pytest.mark.slow
def test_a_stalled_debuginfod_is_given_up(debuginfod):
    addresses = build()
    run("strip", "--strip-debug", "app")
    chains, problem = ask("app", addresses, env=debuginfod.environment)
    assert chains[0][0].name == "churn"
    assert "debuginfod took over" in problem


@pytest.mark.parametrize("section", [".debug_info", ".debug_abbrev", ".debug_line"])
def test_corrupt_dwarf_leaves_the_symbols(section):
    addresses = build()
    image, span = bytearray(Path("app").read_bytes()), sections("app")[section]
    image[span.start : span.stop] = b"\xee" * len(span)
    Path("app").write_bytes(image)
    chains, problem = ask("app", addresses)
    assert {chain[0].name for chain in chains} == {"churn"}
    assert problem == "its debug information is corrupt"


@pytest.mark.slow
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_seeded_corruption_never_crashes_or_hangs(compiler):
    build(compiler=compiler)
    image, spans = Path("app").read_bytes(), sections("app")
    targets = [span for name, span in spans.items() if re.search("debug|sym|str|plt|note", name)]
    targets += [range(64), range(spans[".shstrtab"].stop, len(image))]
    addresses = range(spans[".plt"].start, spans[".text"].stop, 3)
    for seed in range(int(os.environ.get("STACKLINE_FUZZ_ROUNDS", "300"))):
        chance, damaged = random.Random(seed), bytearray(image)
        span = chance.choice(targets)
        for _ in range(chance.choice([1, 3, 20])):
            damaged[chance.choice(span)] = chance.choice([0, 0xFF, chance.randrange(256)])
        Path("damaged").write_bytes(damaged)
        chains, problem = ask("damaged", addresses)
        assert len(chains) == len(addresses) or problem.startswith("it is not"), seed
