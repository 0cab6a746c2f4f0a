"""What only .NET has. tests/runtime/test_runtimes.py has the rest."""

import os
import shutil
import subprocess
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from support import dumps, needs, replay
from support.cli import samples
from support.replay import LIFETIME_S
from support.runtimes.dotnet import SETTINGS, Dotnet, copy_runtime, workload

pytestmark = pytest.mark.slow

# Those of the workload `mix`, without their class. Circle.Area ends in a tail call.
CALLERS = {
    "Outer": {"Main"},
    "Middle": {"Outer"},
    "Square.Area": {"Middle"},
    "Circle.Area": {"Middle"},
    "Leaf": {"Middle", "Square.Area", "Circle.Area"},
}


@pytest.mark.parametrize(
    ("version", "settings"),
    [
        ("8", {"DOTNET_TieredCompilation": "0"}),
        ("10", {"DOTNET_TC_BackgroundWorkerTimeoutMs": "0"}),
    ],
    ids=["optimized", "tiered"],
)
def test_no_method_is_skipped_at_any_instruction(version, settings):
    needs.root()

    def has_enough(run):
        return run.count("Shop.Suite.Leaf") >= 300 and replay.is_nearly_complete(run, 8000)

    command = Dotnet().command(version, "mix", str(LIFETIME_S))
    options = {"until": has_enough, "terminate": True, "env": os.environ | settings}
    run = replay.sampled("-r", 9999, "--", *command, **options)
    wrong = Counter()
    for stack in map(replay.stack_in_sample, samples(run.path)):
        names = [name.removeprefix("Shop.Suite.") for name in stack.names]
        if stack.is_whole and not {"[jit code]", "[lost symbol]"} & set(names):
            wrong.update((a, b) for a, b in pairwise(names) if b in CALLERS and a not in CALLERS[b])
    assert not wrong


@pytest.mark.parametrize("version", Dotnet.versions)
def test_precompiled_code_has_the_runtimes_own_lines(version):
    """No compiler for such code can be installed, so the class library gets a PDB."""
    library = copy_runtime(version) / "System.Private.CoreLib.dll"
    command = "env", *SETTINGS, "dotnet/dotnet", workload() / "Suite.dll"
    subprocess.run([*command, "number", library], check=True, timeout=120)
    with dumps.running(*command, "park", "generic") as process:
        dumps.settle(process)
        stack = replay.stack_in_dump(dumps.by_name(dumps.dump(process))["generic"])
    truth = process.truth["generic"]
    assert len({line for name, line in truth if name.startswith("System.")}) > 5
    assert Dotnet().agrees(stack.lines("dotnet"), truth), (stack.lines("dotnet"), truth)


def test_the_pdb_of_another_build_gives_no_lines():
    for path in workload().glob("Suite.*"):
        shutil.copy(path, ".")
    pdb = bytearray(Path("Suite.pdb").read_bytes())
    start = int.from_bytes(pdb[pdb.index(b"#Pdb\0") - 8 :][:4], "little")
    pdb[start] ^= 1
    Path("Suite.pdb").write_bytes(pdb)
    *host, _ = Dotnet().command("10")
    with dumps.running(*host, "Suite.dll", "park", "callback") as process:
        dumps.settle(process)
        stack = replay.stack_in_dump(dumps.by_name(dumps.dump(process))["callback"])
    assert ("Shop.Suite.Compare", 0) in stack.lines("dotnet")
    assert Dotnet().agrees(stack.lines("dotnet"), process.truth["callback"])
