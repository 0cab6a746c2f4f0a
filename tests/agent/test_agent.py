"""The agent at work, on processes of the test's own. test_kernels.py has the whole system."""

import contextlib
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from itertools import chain, pairwise
from pathlib import Path

import pytest
from support import engines, needs, system
from support.agents import add_interval, agent, resting
from support.cli import ROOT, STACKLINE, folded, samples, stackline, stackline_json
from support.listing import descriptor_links
from support.record import WORKLOADS, Recorded, compile_c, in_order, running, wait_for
from support.scheduling import stop
from support.zone_runs import INCLUDES, SHARED

pytestmark = pytest.mark.slow

PYTHON = "/usr/bin/python3"
FAST = "--dir", "history", "--interval", "100ms"


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    return compile_c("family.c", output=tmp_path_factory.mktemp("agent") / "family")


def run_agent(*arguments, **options):
    engines.need_rights()
    return Recorded("history", stackline("agent", *FAST, *arguments, **options))


def run_agent_across_intervals(*arguments):
    """The command prints a line, and then reads its input, which ends two intervals later."""
    with agent(*FAST, *arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as made:
        line = made.process.stdout.readline()
        made.await_intervals(2)
        made.process.stdin.close()
        assert made.process.wait(timeout=60) == 0
    return Recorded("history", subprocess.CompletedProcess(arguments, 0, line, made.log))


def intervals():
    return sorted(Path("history").glob("*.sl"))


def disk_bytes():
    files = [path for path in Path("history").rglob("*") if path.is_file()]
    return sum(path.stat().st_blocks * 512 for path in files)


@pytest.mark.parametrize("name", ["bpf", "perf", "ptrace"])
def test_each_sample_is_in_one_interval(family, name):
    """As root, whose recorder goes before other work, so that the scheduler excuses no loss."""
    command = "sh", "-c", '"$0" threads 2 500; read x; exit 0', family
    made = run_agent_across_intervals("--engine", name, "-r", "999", "--", *command)
    files = made.info["files"]
    assert len(files) >= 3
    assert all(file["finished"] and not file["damaged_chunks"] for file in files)
    for file, following in pairwise(files):
        assert file["offset_s"] + file["duration_s"] == pytest.approx(
            following["offset_s"], abs=1e-5
        )

    counted = int(re.search(r"stopped after (\d+) samples", made.stderr)[1])
    assert made.info["samples"] == counted
    # A tick in an exec or an exit may find nothing to read from outside. No tick in the work does.
    ticks = samples("history")
    missed = [tick for tick in ticks if tick.stack[-1] == "[unattributed: recorder was late]"]
    assert made.info["lost_samples"] <= (3 * len(missed) if name == "ptrace" else 0)
    for miss in missed if name == "ptrace" else []:
        work = [tick.time for tick in ticks if tick.tid == miss.tid and "work" in tick.stack]
        assert not work or not work[0] < miss.time < work[-1]
    assert made.info["cpu_s"] == pytest.approx(float(made.stdout), rel=0.2)
    assert made.count("thread_main", "work") > 0.9 * counted

    # A process and its threads are each one, however many files they are in.
    [process] = [each for each in made.info["processes"] if each["exe"] == str(family)]
    assert process["threads"] <= 3
    rows = stackline_json("report", "history", "--by", "thread")["rows"]
    sampled = {(tick.process, tick.pid, tick.tid) for tick in ticks}  # An exec begins a new one.
    assert sorted((row["process"], row["pid"], row["tid"]) for row in rows) == sorted(sampled)


def test_no_tick_is_doubled_or_misnamed_at_a_high_rate(family):
    """Each tick has the time of the kernel's clock, so a doubled one would show as a twin."""
    made = run_agent("-r", "4999", "--", family, "deep", "20", "600")
    ticks = samples("history")
    starts = {round(file["offset_s"], 6) for file in made.info["files"]}
    times = [(tick.tid, tick.time) for tick in ticks if tick.time not in starts]
    assert len(set(times)) == len(times) > 0.9 * len(ticks)
    assert made.count(*["descend"] * 20) == made.count("descend") > 0.9 * len(ticks)
    assert made.count(*["descend"] * 21) == 0


def test_each_interval_has_its_own_names():
    def is_sampled_enough():
        busy = [path for path in intervals() if Recorded(path).count("arrange")]
        return len(busy) >= 3 and Recorded("history").count("arrange", "weigh") > 100

    with agent(*FAST, "-r", "499", "--", PYTHON, WORKLOADS / "guest_job.py", "60") as made:
        wait_for(is_sampled_enough)
        made.stop()
    whole = Recorded("history")
    assert whole.info["lost_symbols"] == 0
    parts = [Counter(folded(path)) for path in intervals()]
    busy = [[stack for stack in part if in_order(stack, ["arrange"])] for part in parts]
    assert sum(map(bool, busy)) >= 3
    assert all(in_order(stack, [system.PYTHON, "Thread.run", "arrange"]) for stack in chain(*busy))
    assert sum(parts, Counter()) == whole.stacks()
    assert whole.count("arrange", "weigh", options=["--thread", "sorter"]) > 100

    stackline("export", "history", "-f", "html", "--source", "whole", "-o", "page.html")
    assert 'guest_job.py","text":' in Path("page.html").read_text()  # Only an original has it.


def test_generated_code_keeps_its_names():
    made = run_agent("-r", "999", "--", PYTHON, WORKLOADS / "agent_churn.py", "code")
    pairs = [
        re.fullmatch(r"outer_(\d+) \((\d+)\.py:\d+\);inner_(\d+) .*", ";".join(stack[-2:]))
        for stack in made.stacks("--frames", "python")
        if stack[-1].startswith("inner_")
    ]
    assert len(pairs) > 50
    assert all(pair and len(set(pair.groups())) == 1 for pair in pairs)


def test_what_has_ended_or_been_unloaded_is_let_go_of():
    library = compile_c("family.c", "-shared", "-fPIC")
    command = PYTHON, WORKLOADS / "agent_churn.py", "files", library
    with agent(*FAST, "--", *command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as made:
        assert made.process.stdout.readline() == "done\n"

        def holds_only_what_runs():
            made.await_intervals(1)
            metrics = made.metrics()
            held = "tracked_processes", "tracked_threads", "bpf_process_entries"
            libraries = Path(f"/proc/{made.process.pid}/maps").read_text().count("/library-")
            return [metrics[f"stackline_{name}"] for name in held] == [1, 1, 1] and libraries < 20

        wait_for(holds_only_what_runs)
        made.process.stdin.close()
        assert made.process.wait(timeout=60) == 0


def test_symbols_are_given_up_and_come_back(family):
    """libc is unused between the two programs."""
    for name in ("one", "two"):
        shutil.copy(family, name)
    script = "./one one 1 300 > /dev/null; echo; read x; ./two one 1 300"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with agent(*FAST, "-r", "499", "--", "sh", "-c", script, **pipes) as made:
        made.process.stdout.readline()
        made.await_intervals(33)
        made.process.stdin.close()
        assert made.process.wait(timeout=60) == 0
    recorded = Recorded("history")
    for name in ("one", "two"):
        assert recorded.count(name, "__libc_start_main", "main", "work") > 20
    assert recorded.count("__libc_start_main", "main", "work") == recorded.count("work")


def test_zones_are_counted_once_across_intervals():
    source = "#include <stackline.h>\n#include <unistd.h>\n"
    source += 'int main(void) { STACKLINE_ZONE("app", "all");'
    source += 'for (int i = 0; i < 200; i++) { STACKLINE_ZONE("app", "step"); usleep(2000);'
    source += 'if (i == 100 && write(1, "\\n", 1)) read(0, &(char){ 0 }, 1); } }'
    Path("zones.c").write_text(source)
    library = *INCLUDES, *SHARED
    run_agent_across_intervals("--", compile_c(Path("zones.c").resolve(), *library))
    assert len(intervals()) > 1
    rows = stackline_json("report", "history", "--by", "zone")["rows"]
    assert {row["name"]: row["count"] for row in rows} == {"all": 1, "step": 200}


def test_a_long_wait_is_spread_over_the_intervals():
    with agent(*FAST, "--idle", "--", "sleep", "120") as watcher:
        wait_for(lambda: intervals() and Recorded("history").count("clock_nanosleep"))
        start_s = time.monotonic()
        watcher.await_intervals(5)
        watched_s = time.monotonic() - start_s
        watcher.stop()
    made = Recorded("history")
    assert made.info["off_cpu_s"] + made.info["cpu_s"] <= made.info["duration_s"] + 0.1
    asleep = sum(us for stack, us in made.stacks().items() if "clock_nanosleep" in stack)
    assert asleep > watched_s * 1e6
    assert sum(bool(folded(path, "--focus", "clock_nanosleep")) for path in intervals()) > 1


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_flushes_the_interval_and_leaves_the_target(family, number):
    with running(family, "one", "1", "60000") as target:
        with agent("--dir", "history", "--interval", "1h", "-r", "499", "-p", target.pid) as made:
            clock = ~target.pid << 3 | 2
            wanted = time.clock_gettime(clock) + 0.2
            wait_for(lambda: time.clock_gettime(clock) > wanted)
            assert not intervals()
            made.process.send_signal(number)
            assert made.process.wait(timeout=60) == 0
        assert target.poll() is None
    recorded = Recorded("history")
    assert [file["finished"] for file in recorded.info["files"]] == [True]
    assert recorded.count("main", "work") > 50


def test_it_ends_with_its_command_and_passes_on_the_status():
    assert run_agent("--", "sh", "-c", "exit 7", status=7).info["rate_hz"] == 19
    assert "absent" in stackline("agent", *FAST, "--", "absent", status=127).stderr


def test_the_oldest_make_room_and_nothing_else_is_touched():
    old = [add_interval("history", 1_700_000_000 + 10 * n, "old") for n in range(30)]
    foreign = [Path("history", name) for name in ("mine.sl", "x" + old[0].name, "notes.txt")]
    for path in foreign:
        shutil.copy(old[0], path)
    limit = 64 * 1024 + sum(path.stat().st_blocks * 512 for path in foreign)

    with resting() as target, agent(*FAST, "--max-disk", "64K", "-p", target.pid) as made:
        left = [path.exists() for path in reversed(old)][::-1]  # More may go meanwhile.
        assert left == sorted(left) and not any(left[:14])
        made.await_intervals(18)
        assert made.stop() == 0
    assert limit - 8192 <= disk_bytes() <= limit
    assert not any(path.exists() for path in old)
    assert all(path.exists() for path in foreign)
    assert not any(path.stat().st_mode & 0o007 for path in set(intervals()) - set(foreign))


def test_history_and_spool_share_the_limit(family):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        options = "--max-disk", "96K", "--otlp", url, "--flush-timeout", "0", "-r", "499"
        with agent(*FAST, *options, "--", family, "deep", "20", "60000") as made:
            wait_for(lambda: made.metrics()["stackline_delivery_dropped_samples_total otlp"])
            metrics = made.metrics()
            status, health = made.request("/health")
            made.stop()
    assert metrics["stackline_history_bytes"] >= 32 * 1024
    assert metrics["stackline_delivery_sent_samples_total otlp"] == 0
    assert status == 200 and "otlp: the last attempt failed" in health
    assert 64 * 1024 < disk_bytes() <= 96 * 1024


def test_a_full_disk_stops_nothing_and_shows_in_the_health():
    needs.root()
    script = 'mount -t tmpfs -o size=64k none disk && exec "$@"'
    Path("disk").mkdir()
    with resting() as target:
        options = "--dir", "disk/history", "--interval", "100ms", "-p", target.pid
        with agent(*options, prefix=["unshare", "-m", "sh", "-c", script, "-"]) as made:
            disk = Path(f"/proc/{made.process.pid}/root{Path.cwd()}/disk")
            made.await_intervals(18)  # More than there is room for: the oldest go.
            assert made.request("/health") == (200, "ok\n")

            def fill():
                shutil.rmtree(disk / "history", ignore_errors=True)
                with contextlib.suppress(OSError), (disk / "filler").open("ab", 0) as filler:
                    filler.write(bytes(1 << 16))
                made.await_intervals(2)
                return made.request("/health")[0] == 503

            wait_for(fill)
            assert made.metrics()["stackline_history_dropped_intervals_total"] > 0
            (disk / "filler").unlink()
            wait_for(lambda: made.request("/health")[0] == 200)
            assert list(disk.glob("history/*.sl"))
            assert made.stop() == 0
    assert "cannot write to disk/history: No space left on device" in made.log
    assert "the history goes on" in made.log


def test_metrics_agree_with_the_history_and_the_kernel(family):
    with agent(*FAST, "-r", "499", "--", family, "one", "1", "60000") as made:
        wait_for(lambda: made.metrics()["stackline_samples_total"] > 50)
        metrics = made.metrics()
        status = Path(f"/proc/{made.process.pid}/status").read_text()
        made.stop()
    so_far = intervals()[: int(metrics["stackline_intervals_total"])]
    assert metrics["stackline_samples_total"] == stackline_json("info", *so_far)["samples"]
    assert metrics["stackline_history_files"] == len(so_far)
    assert metrics["stackline_rate_hertz"] == 499
    assert any(re.fullmatch(r"stackline_info [\d.]+ bpf", name) for name in metrics)
    peak, code = (
        1024 * int(re.search(rf"{key}:\s*(\d+)", status)[1]) for key in ("VmHWM", "RssFile")
    )
    assert code / 2 < metrics["process_resident_memory_bytes"] < 1.1 * peak


def test_prometheus_reads_the_metrics_and_the_docs_name_them():
    reader = Path(needs.pip("prometheus-client", "prometheus-client==0.26.0")) / "bin/python"
    script = "import sys, prometheus_client.parser as parser\n"
    script += "for family in parser.text_string_to_metric_families(sys.stdin.read()):\n"
    script += "    print(family.type, *{row.name for row in family.samples})"
    with socket.socket() as refusing, resting() as target:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}"
        with agent(*FAST, "--otlp", url, "--pyroscope", url, "-p", target.pid) as made:
            text = made.request("/metrics")[1]
    listing = subprocess.check_output([reader, "-c", script], input=text, text=True)
    families = [line.split() for line in listing.splitlines()]
    assert len(families) == text.count("# TYPE") > 25
    page = (ROOT / "docs/agent.md").read_text()
    for kind, name in families:
        assert kind == ("counter" if name.endswith("_total") else "gauge")
        assert f"`{name}`" in page or f"`{name.removeprefix('stackline_')}`" in page


def listening_addresses(pid):
    links = descriptor_links(pid)
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    return [row[1] for row in rows if f"socket:[{row[9]}]" in links and row[3] == "0A"]


def test_the_server_is_on_loopback_and_outlasts_bad_clients():
    with resting() as target, agent("--dir", "history", "-p", target.pid) as made:
        assert listening_addresses(made.process.pid) == [f"0100007F:{made.port:04X}"]
        with contextlib.ExitStack() as clients:
            for request in [b"", b"GET /met", b"\0\xff\n\n", b"\n\n", b"x" * 9000] * 8:
                client = socket.create_connection(("127.0.0.1", made.port))
                with contextlib.suppress(ConnectionError):
                    clients.enter_context(client).sendall(request)
            assert made.request("/health?verbose") == (200, "ok\n")
        assert made.request("/metrics", "HEAD") == (200, "")
        assert made.request("/metrics", "POST")[0] == 405
        assert made.request("/")[0] == 404

        second = "agent", "-p", target.pid
        taken = stackline(*second, "--dir", "other", "--metrics-port", made.port, status=1)
        assert f"127.0.0.1:{made.port}: Address already in use" in taken.stderr
        assert "another agent is using" in stackline(*second, "--dir", "history", status=1).stderr


def test_no_port_is_open_unless_asked_for():
    needs.root()
    with resting() as target, running(STACKLINE, "agent", *FAST, "-p", target.pid) as process:
        wait_for(intervals)
        stop(process)
        assert listening_addresses(process.pid) == []


def test_the_command_line_wins_over_the_file():
    with resting() as target:
        text = '\ufeffDir\xa0=\xa0"my #1" # Quoted.\r\nMAX_DISK=1.5 MB\r'
        text += f"rate = 7\npid = {os.getpid()}\n"
        Path("agent.conf").write_bytes(text.encode())
        with agent("-r", "11", "--config", "agent.conf", "-p", target.pid) as made:
            metrics = made.metrics()
            made.stop()
    assert metrics["stackline_disk_limit_bytes"] == 1_500_000
    info = stackline_json("info", "my #1")
    assert (info["rate_hz"], info["command"]) == (11, f"pid {target.pid}")


def test_a_folder_that_cannot_be_used_is_named_before_the_command_runs():
    Path("file").touch()
    result = stackline("agent", "--dir", "file/history", "--", "echo", "ran", status=125)
    assert "file/history: Not a directory" in result.stderr
    assert not result.stdout
