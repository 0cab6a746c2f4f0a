"""Parked threads, walked in the kernel and from a core, against V8's own stack traces."""

import re
import subprocess
from pathlib import Path

import pytest
from support import dumps, needs, replay
from support.cli import stackline
from support.nodes import agrees, node, renumbered, scene, stripped, tsc
from support.record import WORKLOADS, compile_c, record

pytestmark = pytest.mark.slow


def stacks_of(*command):
    """The stack of each thread that has given an account, in their order."""
    needs.root()
    stacks, accounts = replay.walk(*command, frames="all")
    found = []
    for account in accounts:
        matching = [
            s
            for s in stacks.values()
            if all(agrees(stack.lines("javascript"), account) for stack in s)
        ]
        seen = [s.lines("javascript") for each in stacks.values() for s in each]
        assert len(matching) == 1, f"{account}\n{[frames for frames in seen if frames]}"
        assert all(stack.is_whole for stack in matching[0])
        found.append(next(iter(matching[0])))
    return found


@pytest.mark.parametrize(
    ("version", "flag"),
    [(26, "--jitless"), (20, "--interpreted-frames-native-stack"), (24, "--always-sparkplug")],
)
def test_flags_that_change_the_frames(version, flag):
    stacks_of(*scene(version, "tiers", flag))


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


def test_an_unknown_version_falls_back_on_a_perf_map():
    script = WORKLOADS / "jit/chain.js"
    recorded = record(*renumbered(), node(24), "--perf-basic-prof", script)
    for process in recorded.info["processes"]:
        Path(f"/tmp/perf-{process['pid']}.map").unlink(missing_ok=True)
    assert "and not 77.6" in " ".join(recorded.stderr.split())
    assert any("chain.js" in stack[-1] and "JS:" in stack[-1] for stack in recorded.stacks())
