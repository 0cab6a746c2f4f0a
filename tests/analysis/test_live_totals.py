"""The totals behind `top`, taken from a file that grows."""

import random
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import synthetic
from support.cli import BUILD, ROOT, folded, stackline_json
from support.synthetic import PLUMBING, PROGRESS, SAMPLES, Frame, Synthetic, one_thread, python

MS = 10**6
HOLDS_GIL, AWAITS_GIL = (2, 1, 0, 0), (2, 7, 0, 0)


def follow(path, *settings, step=1, by="function", frames="mixed", status=0):
    """`rows` is {name: (own now, total now, own, total)}, in milliseconds like the rest.

    `listed` has the same as pairs, since two modules may each have a function of one name.
    """
    command = [BUILD / "tests/bin/tool_live_totals", path, str(step), by, frames, *settings]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == status, result.stderr
    tables = {"span": [], "thread": [], "row": []}
    for line in result.stdout.splitlines():
        kind, rest = line.split(" ", 1)
        *times, name = rest.split(" ", {"span": 2, "thread": 3, "row": 4}[kind])
        tables[kind].append((name, tuple(int(time) / MS for time in times)))
    return SimpleNamespace(
        span=tables["span"][0][1],
        threads=dict(tables["thread"]),
        rows=dict(tables["row"]),
        listed=tables["row"],
        stderr=result.stderr,
    )


def add_flush(path, end_ms, *samples):
    """Each sample is (start in ms, thread, stack, length of a wait in ms or 0)."""
    rows, last_us = [], 0
    for start_ms, thread, stack, wait_ms in samples:
        step, last_us = 2 * (start_ms * 1000 - last_us), start_ms * 1000
        state = synthetic.SLEEPING if wait_ms else synthetic.ON_CPU
        rows.append((step, thread, stack, 0, 0, 0, 0, 0, 0, wait_ms * 1000, state))
    with Path(path).open("ab") as file:
        file.write(synthetic.rows_chunk(SAMPLES, 0, rows))
        file.write(synthetic.rows_chunk(PROGRESS, 0, [(end_ms * MS, 0, 0, 0)]))


def random_recording():
    chance = random.Random(5)
    frames = ["main", "parse", "emit", Frame("evaluate", flags=PLUMBING), synthetic.kernel("read")]
    frames += [python(name, "/app/a.py", line) for name in "fg" for line in (3, 4)]
    stacks = {tuple(chance.choices(frames, k=chance.randint(1, 9))): n for n in range(1, 200)}
    return one_thread(stacks).save("random.sl")


def rounded(rows):
    return sorted((name, round(own, 2), round(total, 2)) for name, own, total in rows)


@pytest.mark.parametrize("by", ["function", "line"])
@pytest.mark.parametrize("frames", ["mixed", "python", "all"])
def test_rows_are_those_of_report(by, frames):
    for path in random_recording(), ROOT / "tests/recordings/v1.sl":
        rows = follow(path, step=97, by=by, frames=frames).listed
        report = stackline_json("report", path, "--by", by, "--frames", frames)["rows"]
        times = [(row["name"], row["self_s"] * 1000, row["total_s"] * 1000) for row in report]
        assert rounded((name, *row[2:]) for name, row in rows) == rounded(times)


def test_rows_follow_the_measure_and_threads_keep_their_time():
    made = one_thread({"main;work": 5})
    made.events(1, made.sample_type("allocated", synthetic.BYTES), ["main", "keep"], MS, count=3)
    of_time, of_bytes = follow(made.save("a.sl")), follow("a.sl", "measure=allocated")
    assert of_time.rows == {"main": (0, 5, 0, 5), "work": (5, 5, 5, 5)}
    assert of_bytes.rows == {"main": (0, 3, 0, 3), "keep": (3, 3, 3, 3)}
    assert of_bytes.threads == of_time.threads


def two_flushes():
    made = one_thread({"main;old": 100})
    new = made.stack(["main", "new"])
    path = made.save("two.sl")
    first_size = path.stat().st_size
    add_flush(path, 150, *[(100 + i, 1, new, 0) for i in range(20)])
    return path, first_size


def test_the_last_interval_is_kept_apart():
    seen = follow(two_flushes()[0])
    assert seen.span == (50, 150)
    assert seen.rows == {"main": (0, 20, 0, 120), "old": (0, 0, 100, 100), "new": (20,) * 4}


def test_reset():
    path, first_size = two_flushes()
    seen = follow(path, f"reset={first_size}")
    assert seen.span == (50, 50)
    assert seen.rows == {"main": (0, 20, 0, 20), "new": (20,) * 4}


def test_half_a_flush_is_neither_counted_nor_saved():
    path, _ = two_flushes()
    path.write_bytes(path.read_bytes()[:-1])
    assert "new" not in follow(path, "save=saved.sl").rows
    assert folded("saved.sl") == {("app", "main", "old"): 100}


def test_damage_is_an_error():
    path, first_size = two_flushes()
    data = bytearray(path.read_bytes())
    data[first_size + 25] ^= 1
    path.write_bytes(data)
    assert "damaged" in follow(path, status=1).stderr


def test_callers_share_out_the_callee():
    stacks = {"main;a;f": 5, "main;b;f;leaf": 7, "main;a;f;b;f;f": 2, "f": 1, "main;a": 30}
    path = one_thread(stacks).save("calls.sl")
    callers = {name: times[2:] for name, times in follow(path, "callee=f").rows.items()}
    assert callers == {"a": (5, 5), "b": (2, 9), "[no caller]": (1, 1)}
    further = follow(path, "callee=f", "callee=b").rows
    assert {name: times[3] for name, times in further.items()} == {"main": 7, "f": 2}


def test_waits_are_wall_time_but_no_activity():
    made = Synthetic(idle=True)
    process = made.process(100, "/usr/bin/app")
    first, second = (made.thread(process, tid, "worker") for tid in (100, 101))
    made.samples(first, ["compute"], 30, trust=HOLDS_GIL)
    made.samples(first, ["compress"], 10)
    made.wait(second, ["take"], 30_000, trust=AWAITS_GIL)
    made.suspended(first, [python("awaiting", "a.py", 1)], 5, 10_000)
    sleep = made.stack(["sleep"])
    path = made.save("waits.sl")
    first_size = path.stat().st_size
    add_flush(path, 100, (30, second, sleep, 70))

    seen = follow(path)
    assert seen.threads == {"0": (40, 30, 30), "1": (40, 30, 0), "2": (0, 0, 30)}
    # The wait began before the interval, and one thread has no more than all of that.
    assert (seen.span, seen.rows["sleep"]) == ((60, 100), (60, 60, 70, 70))
    assert "awaiting (a.py)" not in seen.rows  # A suspended task takes no time of a thread.
    assert set(follow(path, "thread=2").rows) == {"take", "sleep"}
    assert follow(path, f"reset={first_size}").rows == {"sleep": (60,) * 4}


def test_a_name_that_comes_late_replaces_its_draft():
    made = one_thread({("main", "[jit]"): 9, ("main", "named"): 1})
    replacement = made.frame("[jit]"), made.frame("named")
    path = made.save("late.sl")
    path.write_bytes(path.read_bytes() + synthetic.rows_chunk(PROGRESS + 1, 0, [replacement]))
    assert follow(path, "save=saved.sl").rows == {"main": (0, 10, 0, 10), "named": (10,) * 4}
    assert folded("saved.sl") == {("app", "main", "named"): 10}
