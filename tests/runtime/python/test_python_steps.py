"""A sample may fall on any instruction, so this takes one at each, and checks them all."""

import itertools
import subprocess
from pathlib import Path

import pytest
from support import matrix, pythons
from support.cli import BUILD, ROOT

SCRIPT = ROOT / "tests/workloads/python_steps.py"


def source_for(version):
    """2.7 cannot delegate to a generator, so there it is used directly. Its map() is eager."""
    source = SCRIPT.read_text()
    if version != "2.7":
        return source
    source = source.replace("yield from", "return").replace("next(map", "list(map")
    return source.replace("# delegator", "# shared")


@pytest.mark.slow
@pytest.mark.parametrize("version", matrix.usually([*pythons.OLD, *pythons.ALL], but=pythons.ALIKE))
def test_every_instruction_has_a_true_stack(version):
    source = source_for(version)
    Path("steps.py").write_text(source)
    lines = dict(enumerate(source.splitlines(), 1))
    calls = {number: line.partition("  # ")[2].split() for number, line in lines.items()}
    throw_line = next(number for number, line in lines.items() if ".throw(" in line)

    command = [
        BUILD / "tests/bin/tool_python_steps",
        pythons.file_with_interpreter(version),
        pythons.python(version),
        "steps.py",
    ]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200).stdout
    seen, failing = set(), set()
    throwing = False
    for line in output.splitlines():
        address, result, *frames = line.split()
        stack = [frame.rpartition(".")[2].split(":") for frame in frames if frame != "*"]
        assert all(b[0] in calls[int(a[1])] for a, b in itertools.pairwise(stack)), line
        if result == "ok":
            assert stack[0][0] == "<module>", line
            seen |= {name for name, _ in stack}
            throwing = ["right", str(throw_line)] in stack
        elif not (throwing and version == "3.9"):
            failing.add(address)
    assert seen >= {"leaf", "other", "inner", "__init__", "shared", "raiser"}
    assert "delegator" in seen or version == "2.7"

    # 3.9's throw() cuts a generator off from its callers, and that of 3.10 does for a moment.
    # 3.11 and 3.12 publish a cframe before they link it.
    assert len(failing) <= {10: 3, 11: 6, 12: 2}.get(pythons.minor(version), 0), sorted(failing)
