"""Under default settings, a target cannot tell that it is being recorded or dumped."""

import os
import random
import shutil
import subprocess
import time
from subprocess import DEVNULL, PIPE

import pytest
from support import engines, needs
from support.agents import agent
from support.cli import BUILD, STACKLINE, stackline
from support.record import Recorded, compile_c, record, recording, running, wait_for
from support.scheduling import await_program, less_excused, record_watched

pytestmark = pytest.mark.slow

PYTHON = "/usr/bin/python3"
SEED = 14
UNPRIVILEGED = "perf", "ptrace", "auto", "seccomp"
DUMPERS = {
    "root": ([], None),
    "user": ([], engines.USER),
    "seccomp": (engines.NO_PERF, engines.USER),
}


class SystemCalls:
    """The program, and what it prints in a round when it is left alone. In Python it gets every
    engine's full attention."""

    def __init__(self, folder):
        self.program = compile_c("system_calls.c", output=folder / "system_calls")
        self.library = compile_c("system_calls.c", "-shared", "-fPIC", output=folder / "calls.so")
        self.round = subprocess.check_output(self.command("native", 1), text=True, timeout=100)

    def command(self, host, rounds):
        if host == "native":
            return [self.program, str(SEED), str(rounds)]
        call = f"import ctypes; ctypes.CDLL('{self.library}').make_calls({SEED}, {rounds})"
        return [PYTHON, "-c", call]

    def assert_undisturbed(self, output):
        rounds = output.count("\n\n")
        assert rounds > 0
        assert output.splitlines() == (self.round * rounds).splitlines()


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return SystemCalls(tmp_path_factory.mktemp("calls"))


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return compile_c("undisturbed.c", output=tmp_path_factory.mktemp("bin") / "undisturbed")


def test_the_calls_go_well_when_left_alone(calls):
    lines = calls.round.split("\n")[:-2]
    assert len(lines) >= 30
    for line in lines:
        words = line.replace(",", "").split()
        if " for " in line:
            assert line.endswith("on time, woken 0 times before")
        elif " of " in line:
            assert words[words.index("of") - 1] == words[words.index("of") + 1]
        else:
            assert line.endswith("-1, errno 4, handled 1")


@pytest.mark.engines(*UNPRIVILEGED)
@pytest.mark.parametrize("host", ["native", "python"])
def test_system_calls_go_as_they_do_alone(calls, host, engine):
    made = record_watched(*calls.command(host, 3), options=["--idle"] * (host == "python"))
    assert made.stdout.splitlines() == (calls.round * 3).splitlines()
    assert made.info["rate_hz"] == 999
    if engine != "seccomp":
        assert made.count("compute", options=["--measure", "cpu"]) > less_excused(made, 30)
    elif host == "python":
        assert made.count("<module>", options=["--measure", "cpu"]) > less_excused(made, 30)
    else:
        assert made.info["unattributed"]["no safe pause"] > less_excused(made, 30) / 999


@pytest.mark.engines("pause", only=True)
def test_the_calls_would_show_a_stop(calls):
    assert record(*calls.command("native", 3)).stdout != calls.round * 3


def looping(calls, prefix=()):
    return running(*prefix, *calls.command("python", 0), stdin=PIPE, stdout=PIPE)


def dumper_prefix(name):
    needs.root()
    return [str(word) for word in engines.confined(BUILD, *DUMPERS[name])]


@pytest.mark.parametrize("dumper", DUMPERS)
def test_system_calls_under_repeated_dumps(calls, dumper):
    prefix = dumper_prefix(dumper)
    with looping(calls, prefix) as target:
        first = target.stdout.readline()
        command = [*prefix, STACKLINE, "dump", "-p", str(target.pid)]
        seen = [subprocess.check_output(command, text=True, timeout=100) for _ in range(60)]
        target.stdin.close()
        calls.assert_undisturbed(first + target.stdout.read())
    assert sum("<module>" in text for text in seen) >= 57
    assert any("(running" in text for text in seen)


@pytest.mark.engines("ptrace", "auto", "seccomp")
def test_system_calls_while_recorders_are_killed(calls):
    chance = random.Random(SEED)
    with looping(calls) as target:
        first = target.stdout.readline()
        for _ in range(200 if engines.current in ("ptrace", "seccomp") else 30):
            with recording("-p", target.pid) as recorder:
                time.sleep(chance.random() / 50)
                assert recorder.poll() is None, recorder.stderr.read()
                recorder.kill()
        target.stdin.close()
        calls.assert_undisturbed(first + target.stdout.read())


def test_system_calls_while_dumps_are_killed(calls):
    chance = random.Random(SEED)
    with looping(calls) as target:
        first = target.stdout.readline()
        command = [STACKLINE, "dump", "-p", str(target.pid)]
        for _ in range(200):
            with subprocess.Popen(command, stdout=DEVNULL) as dumper:
                time.sleep(chance.random() / 50)
                dumper.kill()
        target.stdin.close()
        calls.assert_undisturbed(first + target.stdout.read())


@pytest.mark.engines("auto", "seccomp", only=True)
def test_the_agent_stops_nothing(calls):
    with looping(calls) as target:
        first = target.stdout.readline()
        with agent("--dir", "history", "--interval", "200ms", "-p", target.pid) as made:
            first += "".join(target.stdout.readline() for _ in calls.round.splitlines() * 2)
            made.await_intervals(1)
            wait_for(lambda: Recorded("history").count("<module>") > 10)
            assert made.stop() == 0
        target.stdin.close()
        calls.assert_undisturbed(first + target.stdout.read())


PRINTER = "line = 'x' * 1_000_000\nfor _ in range(200): print(line)"


@pytest.mark.engines("ptrace", "auto", "seccomp")
def test_unbuffered_output_into_a_pipe_is_whole():
    made = record("sh", "-c", f'{PYTHON} -u -c "$0" | wc -c', PRINTER)
    assert made.stdout == "200000200\n"


def test_unbuffered_output_is_whole_under_dumps():
    script = f"import sys\nprint(file=sys.stderr)\nwhile sys.stdin.readline():\n exec({PRINTER!r})"
    with (
        running("wc", "-c", stdin=PIPE, stdout=PIPE) as counter,
        running(
            PYTHON, "-u", "-c", script, stdin=PIPE, stdout=counter.stdin, stderr=PIPE
        ) as target,
    ):
        target.stderr.readline()
        for _ in range(10):
            print(file=target.stdin, flush=True)
            assert "<module>" in stackline("dump", "-p", target.pid).stdout
        target.communicate(timeout=100)
        assert counter.communicate(timeout=100)[0] == "2000002000\n"


@pytest.mark.engines(*UNPRIVILEGED, "pause", only=True)
@pytest.mark.parametrize("mode", [0o4755, 0o4711])
def test_a_set_uid_program_keeps_its_privileges(undisturbed, mode):
    needs.root()
    if os.statvfs(".").f_flag & os.ST_NOSUID:
        needs.lack("the tests' folder is mounted nosuid")
    shutil.copy(undisturbed, "app")
    os.chown("app", 65533, 65533)
    os.chmod("app", mode)
    made = record("sh", "-c", "WORD=kept ./app identity 'an argument'; ./app work")
    assert made.stdout == "65533 an argument kept\n"
    causes = made.info["unattributed"]
    assert 0.15 - causes.get("recorder was late", 0) < causes["may not be read"] < 0.25
    assert record("./app", "identity", "first").stdout.startswith("65533 first")


@pytest.mark.engines("ptrace", "seccomp", "pause", only=True)
@pytest.mark.parametrize("preloaded", [False, True], ids=["linked", "preloaded"])
def test_a_leak_checker_never_finds_a_tracer(undisturbed, preloaded):
    """It traces the program's threads, and ends the program if it cannot."""
    if preloaded:
        library = subprocess.check_output(["gcc", "-print-file-name=liblsan.so"], text=True).strip()
        command = "env", f"LD_PRELOAD={library}", undisturbed
    else:
        command = (compile_c("undisturbed.c", "-fsanitize=address"),)
    made = record(*command, "stops", options=["-r", 4000])
    assert made.stdout == "0\n"
    assert "LeakSanitizer" not in made.stderr


@pytest.mark.engines("ptrace", "pause", only=True)
def test_a_debugger_works_under_it(undisturbed):
    orders = "-ex", "break work", "-ex", "run", "-ex", "continue"
    made = record(needs.tool("gdb"), "-nx", "-batch", *orders, "--args", undisturbed, "work")
    assert "Breakpoint 1, " in made.stdout
    assert "exited normally" in made.stdout
    assert record(compile_c("debugger.c")).stdout == "0 refused\n"


@pytest.mark.engines("ptrace", "seccomp", only=True)
def test_a_debugger_can_attach_meanwhile(undisturbed):
    with running(undisturbed, "storm", stdin=PIPE, stdout=PIPE) as target:
        await_program(target.pid, "undisturbed")
        with recording("-p", target.pid):
            command = [needs.tool("gdb"), "-nx", "-batch", "-p", str(target.pid), "-ex", "bt"]
            assert "main" in subprocess.check_output(command, text=True, timeout=100)
