"""What a newcomer types, and the first answer: it names the cause, or the next thing to try."""

from pathlib import Path

import pytest
from support import dumps, needs
from support.cli import stackline
from support.record import record
from support.synthetic import one_thread

PYTHON = "/usr/bin/python3"


@pytest.mark.parametrize(
    ("typed", "advice"),
    [
        ("python3 app.py", "stackline record -- python3"),
        ("ruby app", "stackline record -- ruby"),
        ("run.sl", "stackline report run.sl"),
        ("record 4242", "give -p 4242"),
        ("record app.py", 'give "python3 app.py"'),
        ("record app", 'give "./app"'),
    ],
)
def test_a_mistake_gets_the_right_line(typed, advice):
    Path("app.py").touch()
    Path("app").touch()
    result = stackline(*typed.split(), status=None)
    assert result.returncode
    assert advice in result.stderr


def test_time_without_a_cpu_is_not_called_idle():
    made = one_thread({"main": 100})
    made.samples(1, ["main"], at_us=1_000_000)
    text = stackline("report", made.save("a.sl")).stdout
    assert "On a CPU for only 0.101 s of 1.001 s. To see what it waited for" in text


SLOW_AWAIT = """
import asyncio
async def quick(): await asyncio.sleep(0.001)
async def lookup(): await asyncio.sleep(0.5)
async def main():
    await quick()
    await asyncio.gather(*(lookup() for _ in range(20)))
asyncio.run(main())
"""


@pytest.mark.slow
def test_the_summary_names_a_slow_await():
    summary = record(PYTHON, "-c", SLOW_AWAIT, options=["--idle"]).stderr
    assert " lookup (" in summary.partition("In asyncio's tasks")[2].split("\n")[2]
    assert summary.endswith("--by task\n")


DEADLOCK = """\
import queue, sys, threading
accounts, audit, both = threading.Lock(), threading.Lock(), threading.Barrier(3)
def transfer():
    with accounts:
        both.wait()
        with audit: pass
def report():
    with audit:
        both.wait()
        accounts.acquire()
for work in transfer, report, queue.Queue().get, queue.SimpleQueue().get:
    threading.Thread(target=work, name=work.__name__, daemon=True).start()
both.wait()
print("{}", flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
def test_a_deadlock_of_plain_locks():
    needs.root()
    Path("stuck.py").write_text(DEADLOCK)
    with dumps.running(PYTHON, "stuck.py") as process:
        pid = dumps.settle(process)
        assert "stackline dump" in stackline("record", "-p", pid, "-d", "0.05").stderr
        lines = stackline("dump", "-p", pid).stdout.partition("suspect a deadlock:\n")[2]
    assert [line.split(maxsplit=2)[2] for line in lines.splitlines()] == [
        '"transfer" (stuck.py:6): with audit: pass',
        '"report" (stuck.py:10): accounts.acquire()',
    ]


def test_a_function_whose_loop_became_a_slower_call_is_listed_as_slower():
    before = one_thread({"main;count": 300}).save("before.sl")
    after = one_thread({"main;count": 20, "main;count;strlen": 900}).save("after.sl")
    text = stackline("diff", before, after).stdout
    assert "(+206.7%)  count\n" in text.partition("Slower in what they call")[2]
