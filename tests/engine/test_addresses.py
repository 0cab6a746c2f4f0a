"""Every engine keeps the instruction that a sample's innermost frame was at."""

import re
from pathlib import Path

import pytest
from support.cli import samples
from support.record import compile_c, record
from support.unwind import output

pytestmark = pytest.mark.slow

SPIN = """
#include <time.h>

__attribute__((noipa)) void spin(void)
{
    for (volatile int i = 0; i < 1000000; i++) {}
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 5)
        spin();
}
"""


@pytest.mark.engines("perf", "ptrace")
def test_an_address_is_an_instruction_of_its_function():
    Path("spin.c").write_text(SPIN)
    program = compile_c(Path("spin.c").resolve(), "-pie", "-fPIE")
    listing = output("objdump", "--disassemble=spin", "--no-show-raw-insn", program)
    instructions = {int(at, 16) for at in re.findall(r"^ +(\w+):\t", listing, re.M)}
    found = samples(record(program).path)
    addresses = {int(sample.address, 16) for sample in found if sample.stack[-1] == "spin"}
    assert addresses and addresses <= instructions
    assert not any(hasattr(s, "address") for s in found if s.frames[-1].kind == "kernel")
