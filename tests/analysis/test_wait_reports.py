"""What the text reports say of time off the CPU and of the GIL."""

import re

import pytest
from support import pythons
from support.cli import folded, samples, stackline, stackline_json
from support.record import WORKLOADS, compile_c, record
from support.synthetic import ON_IO, ON_LOCK, Frame, Synthetic, kernel, one_thread
from support.waiting import AWAITS, HOLDS, NOBODY_HOLDS, line, service


@pytest.fixture
def path():
    return service().save("service.sl")


def rows(path, by, keys, *options):
    found = stackline_json("report", path, "--by", by, *options)["rows"]
    assert all(row["self_s"] == row["total_s"] for row in found)
    return {tuple(row[key] for key in keys.split()): row["total_s"] for row in found}


def blame(path, *options):
    return rows(path, "gil", "name line holder holder_function", *options)


def test_samples_have_weight_state_and_waker(path):
    waits = samples(path, "--measure", "off-cpu", "--thread", "MainThread")
    assert [(wait.time, wait.weight, wait.state, wait.waker) for wait in waits] == [
        (0.3, 0.1, "runnable", None),
        (0.4, 0.6, "blocked on a lock", 11),
    ]


@pytest.mark.parametrize(
    ("measure", "count", "heading"),
    [
        ("cpu", 600, "0.600 s of CPU time in 600 samples"),
        ("wall", 3_000_000, "3.000 s of wall time in 3 threads"),
        ("off-cpu", 2_400_000, "2.400 s of off-CPU time in 3 threads"),
        ("gil-wait", 800_000, "0.800 s of GIL wait time in 2 threads"),
    ],
)
def test_each_measure_has_its_unit_and_heading(path, measure, count, heading):
    assert sum(folded(path, "--measure", measure).values()) == count
    assert stackline("report", path, "--measure", measure).stdout.startswith(heading + "\n")
    assert (
        heading in stackline("export", path, "-f", "flamegraph", "-o-", "--measure", measure).stdout
    )


def test_waits_by_kind_place_and_waker(path):
    joining = "join (app/job.py:9) in Condition.wait (python3.12/threading.py:355)"
    assert rows(path, "wait", "state where waker") == {
        ("blocked on a lock", joining, "worker"): 0.6,
        ("sleeping", "tick (app/job.py:31)", ""): 0.6,
        ("awaiting the GIL", "parse (app/job.py:20)", "MainThread"): 0.4,
        ("awaiting the GIL", "tick (app/job.py:31)", "worker"): 0.4,
        ("blocked on I/O", "save (app/job.py:28)", ""): 0.3,
        ("runnable", "crunch (app/job.py:3)", ""): 0.1,
    }
    text = stackline("report", path, "--by", "wait", "-n", 1).stdout
    assert re.search(r"26\.7%  0\.800 s  awaiting the GIL\n", text)
    assert f"25.0%  0.600 s  blocked on a lock  worker    {joining}\n\nSome rows" in text


def test_a_native_wait_is_named_after_the_programs_function_and_its_call():
    made = Synthetic(idle=True)
    thread = made.thread(made.process(1, "/usr/bin/app"), 1, "app")
    libc = [Frame(name, module="/lib/libc.so.6") for name in ("fread", "read")]
    own = Frame("load", file="/src/load.c", line=7)
    made.wait(thread, ["main", own, *libc, kernel("pipe_read"), kernel("schedule")], 5000, ON_IO)
    made.wait(thread, [kernel("kthread"), kernel("worker_thread"), kernel("schedule")], 2000)
    assert rows(made.save("a.sl"), "wait", "name") == {
        ("blocked on I/O: load (load.c:7) in fread",): 0.005,
        ("sleeping: worker_thread_[k]",): 0.002,
    }


def test_gil_waits_are_blamed_on_holders_on_and_off_the_cpu(path):
    of_timer = {
        ("timer", 31, "MainThread", "crunch"): 0.2,
        ("timer", 31, "worker", "parse"): 0.2,
    }
    assert blame(path) == {("worker", 20, "MainThread", "crunch"): 0.4, **of_timer}
    assert blame(path, "--thread", "timer") == of_timer
    assert blame(path, "--from", "0.45s") == {("timer", 31, "worker", "parse"): 0.15}


def test_each_threads_use_of_the_gil(path):
    keys = "holding_s", "awaiting_s", "running_without_s", "idle_without_s"
    threads = stackline_json("report", path, "--by", "gil")["threads"]
    assert {thread["name"]: [thread[key] for key in keys] for thread in threads} == {
        "MainThread": [0.4, 0, 0, 0.6],
        "worker": [0.2, 0.4, 0.1, 0.3],
        "timer": [0, 0.4, 0, 0.6],
    }
    text = stackline("report", path, "--by", "gil").stdout
    assert re.search(r"0\.400 s +worker +MainThread +crunch +parse \(app/job.py:20\)\n", text)
    assert re.search(r"1\.000 s +20\.0% +40\.0% +10\.0% +30\.0% +11 +worker\n", text)


def test_a_holder_is_not_guessed():
    made = Synthetic(idle=True)
    process = made.process(1, "/usr/bin/python3")
    made.wait(made.thread(process, 1, "waiter"), [line("f", 1)], 100_000, ON_LOCK, trust=AWAITS)
    other = made.thread(process, 2, "other")
    made.samples(other, ["native"], 10, at_us=1000, trust=HOLDS)
    made.samples(other, [line("g", 2)], 30, trust=NOBODY_HOLDS)
    stranger = made.thread(made.process(3, "/usr/bin/python3"), 3, "stranger")
    made.samples(stranger, [line("h", 3)], 100, trust=HOLDS)
    assert blame(made.save("a.sl")) == {
        ("waiter", 1, "other", "unknown"): 0.02,
        ("waiter", 1, "nobody", ""): 0.03,
        ("waiter", 1, "unknown", "unknown"): 0.05,
    }


def test_info_tells_time_on_the_cpu_from_time_off_it(path):
    info = stackline_json("info", path)
    assert [info[key] for key in ("cpu_s", "off_cpu_s", "gil_wait_s")] == [0.6, 2.4, 0.8]
    assert info["states"]["blocked on I/O"] == 0.3
    assert "607, for 3.000 s of wall time" in stackline("info", path).stdout


@pytest.mark.parametrize("by", ["wait", "gil"])
def test_reports_of_waits_need_waits(path, by):
    plain = one_thread({"main": 5}).save("plain.sl")
    assert "Record with --idle" in stackline("report", plain, "--by", by, status=1).stderr
    refusal = stackline("report", path, "--by", by, "--measure", "cpu", status=1)
    assert "leaves out the waits" in refusal.stderr


@pytest.mark.slow
def test_the_summary_of_an_idle_program_leads_to_where_it_waits():
    assert "record with --idle" in record("sleep", 99, options=["-d", "0.5"]).stderr
    summary = record("sleep", 99, options=["-d", "0.5", "--idle"]).stderr
    assert re.search(r"sleeping .*nanosleep\n", summary) and "--idle" not in summary
    assert summary.endswith("--by wait\n")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["debian", "3.6", "3.9", "3.12", "3.15"])
def test_a_sleeper_beside_two_spinners(version):
    workload = WORKLOADS / "gil_contention.py"
    library = compile_c("gil_contention.c", "-shared", "-fPIC")
    run = record(pythons.python(version), workload, library, options=["--idle"])
    nap = workload.read_text().split("\n").index("        woken = library.nap()") + 1

    found = stackline_json("report", run.path, "--by", "gil")["rows"]
    waits = [row for row in found if (row["name"], row["line"]) == ("napper", nap)]
    waited = sum(row["total_s"] for row in waits)
    assert waited == pytest.approx(float(run.stdout), rel=0.1)
    named = [row for row in waits if row["holder"] not in ("unknown", "nobody")]
    spinning = sum(row["total_s"] for row in named if row["holder_function"] == "spin")
    assert spinning >= 0.95 * sum(row["total_s"] for row in named)
    assert spinning >= 0.7 * waited
    assert "waiting for the GIL" in run.stderr and run.stderr.endswith("--by gil\n")
