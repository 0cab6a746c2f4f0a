"""Parked threads, walked in the kernel and from a core, against V8's own stack traces."""

import re
import subprocess
from pathlib import Path

import pytest
from support import dumps, needs, replay
from support.cli import samples, stackline
from support.nodes import VERSIONS, node, scene, stripped, tsc, with_changed_library
from support.record import WORKLOADS, compile_c, record

pytestmark = pytest.mark.slow


def agrees(stack, account):
    """V8 names a function by its receiver or by what it was assigned to, by a computed key, or not
    at all."""
    frames = stack.lines("javascript")[: len(account)]
    return [line for _, line in frames] == [line for _, line in account] and all(
        name.rpartition(".")[2] == own.rpartition(".")[2] or own[:1] in ("", "[")
        for (name, _), (own, _) in zip(frames, account, strict=True)
    )


def stacks_of(*command):
    """The stack of each thread that has given an account, in their order."""
    needs.root()
    stacks, accounts = replay.walk(*command, frames="all")
    found = []
    for account in accounts:
        matching = [s for s in stacks.values() if all(agrees(stack, account) for stack in s)]
        seen = [s.lines("javascript") for each in stacks.values() for s in each]
        assert len(matching) == 1, f"{account}\n{[frames for frames in seen if frames]}"
        assert all(stack.is_whole for stack in matching[0])
        found.append(next(iter(matching[0])))
    return found


@pytest.mark.parametrize("version", VERSIONS)
def test_each_tier_has_the_frames_and_lines_of_its_stack_trace(version):
    (stack,) = stacks_of(*scene(version, "tiers"))
    names = stack.names
    assert {"Cart.total", "Cart.größe", "Cart", "Old.method"} <= set(names)
    assert names[names.index("Cart.größe") + 1] == "Builtins_ArrayMap"
    assert "WebAssembly function" in names[names.index("replacer") : names.index("park")]
    assert any(name.startswith("node::fs::Read") for name in names[names.index("wait") :])

    last = [s for s in samples("parked.sl", "--measure", "wall") if "osr (osr.js:5)" in s.stack][-1]
    inlined = {frame.label.split()[0] for frame in last.frames if frame.inlined}
    assert {"inlinedOnce", "inlinedTwice", "inlinedInMaglev", "inlinedInDeoptimized"} <= inlined


@pytest.mark.parametrize(
    ("version", "flag"),
    [(26, "--jitless"), (20, "--interpreted-frames-native-stack"), (24, "--always-sparkplug")],
)
def test_flags_that_change_the_frames(version, flag):
    stacks_of(*scene(version, "tiers", flag))


def test_a_deep_stack_is_whole():
    (stack,) = stacks_of(*scene(24, "deep"))
    assert stack.names.count("descend") == 1025


@pytest.mark.parametrize("version", [20, 26])
def test_workers_with_scripts_that_look_alike(version):
    _, *workers = stacks_of(*scene(version, "workers"))
    assert sorted(name for s in workers for name in s.names if name in ("first", "other")) == [
        "first",
        "other",
    ]


@pytest.mark.parametrize("version", [18, 26])
def test_an_addon_stands_between_its_caller_and_its_callback(version):
    headers = node(version).parents[1] / "include/node"
    compile_c("v8/addon.c", "-shared", "-fPIC", f"-I{headers}", output="addon.node")
    (stack,) = stacks_of(*scene(version, "addon"))
    order = ["addon", "addon_call", "addon_inner", "napi_call_function", "calledBack", "park"]
    assert [name for name in stack.names if name in order] == order


def test_dump_reads_a_live_process():
    with dumps.running(*scene(22, "tiers")) as process:
        dumps.settle(process)
        threads = dumps.dump(process)
    assert any(agrees(replay.stack_in_dump(thread), process.truth[0]) for thread in threads)


def test_a_wait_is_placed_in_the_programs_own_function():
    stacks_of(*scene(24, "deep"))
    places = stackline("report", "parked.sl", "--by", "wait", "--limit", 0).stdout
    assert re.search(r"wait \(\S*scenes\.js:\d+\) in readSync", places), places


TYPESCRIPT = """\
interface Item {
    price: number;
}

declare const require: (name: string) => any;

class Cart {
    total(items: Item[]): void {
        require("fs").writeSync(1, JSON.stringify(new Error().stack) + "\\n"), require("fs").readSync(0, new Uint8Array(1));
    }
}

type Unused = Item[];

function checkout(): void {
    new Cart().total([]);
}
checkout();
"""  # noqa: E501


@pytest.mark.parametrize("option", ["--sourceMap", "--inlineSourceMap"])
def test_lines_go_through_a_source_map(option):
    Path("shop").mkdir()
    Path("package.json").write_text("{}")
    Path("shop/cart.ts").write_text(TYPESCRIPT)
    options = [option, "--target", "es2020", "--lib", "es5", "--skipLibCheck", "--outDir", "out"]
    subprocess.run([node(24), tsc(), *options, "shop/cart.ts"], check=True, timeout=120)
    with dumps.running(node(24), "out/cart.js") as process:
        dumps.settle(process)
        threads = dumps.dump(process)
    frames = [f for t in threads for f in t["frames"] if "cart" in (f["filename"] or "")]
    assert [(f["name"], f["short_filename"], f["line"]) for f in frames] == [
        ("Cart.total", "shop/cart.ts", 9),
        ("checkout", "shop/cart.ts", 16),
        ("<anonymous>", "shop/cart.ts", 18),
    ]


@pytest.mark.parametrize("version", [18, 20, 26])
def test_a_stripped_v8_is_walked_and_its_builtins_keep_their_names(version):
    with_symbols, without = (
        [name for name in stack.names if name.startswith("Builtins_")]
        for prefix in ((), stripped(version))
        for stack in stacks_of(*prefix, *scene(version, "tiers"))
    )
    assert "Builtins_ArrayMap" in without
    assert without == with_symbols


def test_an_unknown_version_falls_back_and_says_why():
    def renumber(path):
        symbols = subprocess.check_output([needs.tool("nm"), "-D", path], text=True)
        address = next(int(s[:16], 16) for s in symbols.split("\n") if "Version6major_E" in s)
        headers = subprocess.check_output([needs.tool("readelf"), "-lW", path], text=True)
        loads = [[int(n, 16) for n in s.split()[1:3]] for s in headers.split("\n") if "LOAD" in s]
        offset, start = max(load for load in loads if load[1] <= address)
        # It checks its snapshot's version against its own.
        changed = bytearray(path.read_bytes().replace(b"13.6.233.", b"77.6.233."))
        changed[address - start + offset] = 77
        path.write_bytes(changed)

    script = WORKLOADS / "jit/chain.js"
    recorded = record(*with_changed_library(24, renumber), node(24), "--perf-basic-prof", script)
    for process in recorded.info["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    assert "and not 77.6" in " ".join(recorded.stderr.split())
    assert any("chain.js" in stack[-1] and "JS:" in stack[-1] for stack in recorded.stacks())
