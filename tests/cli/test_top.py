"""`stackline top`, in tmux and without a terminal."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from support import engines, needs, tmux
from support.cli import STACKLINE, stackline, stackline_json
from support.record import WORKLOADS, Recorded, running, wait_for

PHASES = "/usr/bin/python3", WORKLOADS / "phases.py"
SPIN = r"spin \(phases.py\)$"
slow = pytest.mark.slow


def order(what):
    Path("next").write_text(what)
    Path("next").rename("order")


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


@pytest.fixture(autouse=True)
def workloads_end(in_scratch_folder):
    order("work")
    yield
    order("exit")


@pytest.fixture
def terminal(engine):
    engines.need_rights()
    with tmux.terminal() as made:
        yield made


@pytest.fixture
def target(engine):
    engines.need_rights()
    with running(*PHASES) as process:
        yield process


def start(terminal, *arguments, prefix=()):
    command = *prefix, STACKLINE, "top", "--delay", "0.1", *arguments
    terminal.run(*engines.in_current_way(command, STACKLINE))
    return terminal.expect(r"\Astackline top", r"^\? help")


def figure(screen, title):
    return int(re.search(rf"\b{title} (\d+)", screen)[1])


def is_sorted_by_total(screen):
    totals = [float(time) for time in re.findall(r"([\d.]+) s +[^\d ]", screen)]
    return len(totals) > 5 and totals == sorted(totals, reverse=True)


def first_row(name):
    return rf"Own time.*\n.*{name}"


@slow
@pytest.mark.engines("pause")
def test_tables_and_the_ways_between_them(terminal):
    terminal.resize(120, 100)
    start(terminal, "--frames", "python", *PHASES)
    terminal.expect(first_row(SPIN), r"Active [1-9]\d*% +GIL [1-9]\d*%", r"Lost \d", r"right \(")
    terminal.press("4")
    wait_for(lambda: is_sorted_by_total(terminal.screen()))
    terminal.press("3", "Enter")
    terminal.expect(r"Callers of spin", "Called by", r"left \(", r"right \(", without=r" main \(")

    terminal.type("/RIGHT")
    terminal.expect("Filter RIGHT", first_row("right"), without=r"left \(")
    terminal.press("Enter")
    terminal.expect(r"Callers of spin \(phases.py\) < right", first_row("work_aside"))
    terminal.press("Left", "Left", "Left")
    terminal.expect("Function$", first_row(SPIN), without="Callers|Filter")

    terminal.press("t")
    terminal.expect("All threads", r"MainThread \(tid", r"aside \(tid")
    terminal.type("/aside")
    terminal.press("Enter")
    terminal.expect(r"Thread aside \(tid", r"right \(", without=r"left \(")
    terminal.press("Escape")
    terminal.expect(r"left \(", without="Thread aside")

    source = PHASES[1].read_text().split("\n")
    terminal.press("l")
    terminal.expect(rf"left \(phases.py:{source.index('def left():') + 3}\)")
    terminal.press("l", "f")
    terminal.type("/EvalFrame")
    terminal.expect("Frames all", first_row("_PyEval_EvalFrameDefault"))
    terminal.press("?")
    terminal.expect("Keys and columns", "sort by that column")
    terminal.press("q", "i")
    terminal.expect("Losses and notes")
    terminal.press("q", "q")
    assert terminal.status() == 0
    assert re.search(r"Saw \d+ samples(.*\n)*.*spin \(", terminal.history())


@slow
def test_pause_save_and_reset(terminal, target):
    Path("stackline.sl").write_text("precious")
    start(terminal, "--frames", "python", "-p", target.pid, "-o", "all.sl")
    terminal.expect(SPIN)
    terminal.press("Space")
    paused = terminal.expect("^Paused", "p resume")
    order("odd")
    wait_for(lambda: "計算する" in stackline("report", "all.sl").stdout)
    assert terminal.screen() == paused

    terminal.press("s")
    terminal.expect("Save as: stackline-2.sl")
    terminal.press("C-u")
    terminal.type("stackline.sl")
    terminal.expect("Not saved: that file exists")
    terminal.press("C-u")
    terminal.type("nowhere/a.sl")
    terminal.expect("Not saved: No such file")
    terminal.press("C-u")
    terminal.type("é.sl")
    terminal.expect(r"Saved \d+ samples in é.sl")
    assert Path("stackline.sl").read_text() == "precious"
    report = stackline("report", "é.sl", "--frames", "python")
    assert not report.stderr
    assert Recorded("é.sl").info["samples"] == figure(paused, "Samples")
    own_time = re.search(r"([\d.]+ s) .*" + SPIN, paused, re.MULTILINE)[1]
    assert re.search(rf"% +{own_time} .*" + SPIN, report.stdout, re.MULTILINE)

    terminal.press("p")
    terminal.expect("計算する", SPIN, without="Paused")
    terminal.press("r")
    terminal.expect("計算する", without=SPIN)
    terminal.press("q")
    assert terminal.status() == 0
    assert target.poll() is None
    assert Recorded("all.sl").count("left", "spin")


@slow
@pytest.mark.parametrize("locale", ["C.UTF-8", "C"])
def test_odd_names_at_every_size(terminal, locale):
    order("odd")
    terminal.resize(150, 30)
    start(terminal, "--frames", "python", *PHASES, prefix=["env", f"LC_ALL={locale}"])
    wide, cut = ("計算する", "長…長") if locale != "C" else (r"\\u8a08\\u7b97", "~")
    names = r"\\x1b\]2;owned\\x07\\x1b\[2Jhostile\\x0a\\u202e", wide, rf"long_.*{cut}.*_end \(ph"
    terminal.expect(*names)
    assert terminal.ask("pane_title") != "owned"

    for width, height in (1, 1), (200, 2), (2, 50), (13, 5), (31, 9):
        terminal.resize(width, height)
        terminal.press("End", "t", "t", "?", "NPage", "q", "o", "o", "/", "x", "Escape")
        terminal.expect(rf"\A(.{{0,{width}}}\n){{{height}}}\Z")
    terminal.expect(r"\Astackline top", r"^ Own time  Function$", r"^\? help  q quit.*\n\Z")
    terminal.resize(150, 40)
    terminal.press("Home")
    terminal.expect(*names, r"\A.{150}\n(.*\n){38}\? help.*\n\Z")


@slow
@pytest.mark.parametrize(
    ("way", "status"),
    [("q", 0), ("C-c", 0), ("C-\\", 131), ("TERM", 0), ("HUP", 0), ("ABRT", 134), ("target", 0)],
)
def test_the_terminal_is_restored(terminal, target, way, status):
    terminal.type("ulimit -c 0")
    before = terminal.modes()
    start(terminal, "-p", target.pid)
    assert terminal.modes() != before
    if way == "target":
        order("exit")
    elif way.isalpha() and way.isupper():
        os.kill(terminal.foreground_pid(), signal.Signals["SIG" + way])
    else:
        terminal.press(way)
    assert terminal.status() == status
    assert terminal.modes() == before


@slow
def test_suspend_background_and_hang_up(terminal, target):
    before = terminal.modes()
    start(terminal, "-p", target.pid, "-o", "all.sl")
    top, on_screen = terminal.foreground_pid(), terminal.modes()
    for _ in range(2):
        terminal.press("C-z")
        assert terminal.status() == 128 + signal.SIGTSTP
        assert (state_of(top), terminal.modes()) == ("T", before)
        samples = Recorded("all.sl").info["samples"]
        terminal.type("bg")
        wait_for(lambda least=samples: Recorded("all.sl").info["samples"] > least)
        assert terminal.modes() == before
        terminal.type("fg")
        terminal.expect(r"\Astackline top", SPIN)
        assert terminal.modes() == on_screen

    terminal.tmux("kill-server")
    wait_for(lambda: state_of(top) == "Z")
    assert not stackline("report", "all.sl").stderr


@slow
@pytest.mark.engines("perf", "ptrace")
def test_a_command_is_suspended_with_us(terminal, engine):
    Path("talk").write_text('echo $$ >pid; exec "$@"')
    start(terminal, "sh", "talk", *PHASES)
    terminal.expect(rf"CPU time, {engine} at 999 Hz", r"Samples [1-9]\d\d")
    command = Path("pid").read_text().strip()
    terminal.press("C-z")
    assert terminal.status() == 128 + signal.SIGTSTP
    wait_for(lambda: state_of(command) in "Tt")
    terminal.type("fg")
    terminal.expect(r"\Astackline top")
    order("exit")
    assert terminal.status() == 7


@slow
@pytest.mark.engines("auto")
def test_output_is_held_and_the_status_passed_on(terminal):
    Path("talk").write_text(
        "test -t 1 && echo on a terminal; read line || echo no input; seq 1500 >/dev/stdout\n"
        r"printf '\033[31mwarning\033[0m\nhalf\rwhole\n' >&2" + '\nexec "$@"'
    )
    start(terminal, "sh", "talk", *PHASES)
    terminal.expect(r"\Astackline top", SPIN, "^o output: whole$", without="^1500")
    terminal.press("o")
    terminal.expect("^1500\nwarning\nwhole$")
    terminal.press("Home")
    terminal.expect("^on a terminal\nno input\n1$")
    order("exit")
    assert terminal.status() == 7
    numbers = "".join(f"{n}\n" for n in range(1, 1501))
    assert f"on a terminal\nno input\n{numbers}warning\nwhole\n\nSaw " in terminal.history()


@slow
def test_streams_that_lead_elsewhere_stay_the_commands(terminal):
    terminal.type(f"echo data | {STACKLINE} top -q sh -c 'cat >&2; exec sleep 100' 2>log")
    terminal.expect(r"\Astackline top")
    wait_for(lambda: Path("log").read_text() == "data\n")
    terminal.press("C-c")
    assert terminal.status() == 128 + signal.SIGINT


@slow
@pytest.mark.parametrize("killed", [False, True])
def test_output_outlives_top(terminal, killed):
    say = "echo; echo"  # A killed top leaves the cursor anywhere, and a word may wrap there.
    Path("talk").write_text(f'{say} early; (trap "" HUP; "$@"; {say} late) & {"wait" * killed}\n')
    terminal.run(STACKLINE, "top", "-q", "sh", "talk", *PHASES)
    if killed:
        terminal.expect("output: early")
        os.kill(terminal.foreground_pid(), signal.SIGKILL)
    terminal.expect("(?<!output: )early")
    order("exit")
    terminal.expect("late")


@slow
def test_a_command_gets_the_first_interrupt(terminal):
    Path("talk").write_text('trap "" INT; "$@"; echo last words; exit 3')
    start(terminal, "sh", "talk", *PHASES)
    terminal.expect(SPIN)
    terminal.press("C-c")
    terminal.expect("The command got the signal")
    terminal.press("C-c")
    terminal.expect(without="^stackline top")
    order("exit")
    assert terminal.status() == 3
    assert "last words\n" in terminal.history()


@slow
def test_a_full_disk_loses_no_output(terminal):
    Path("talk").write_text('seq 1000; seq 1000 | tr 0-9 a-j; exec "$@"')
    terminal.tmux("pipe-pane", f"cat >{Path('raw').resolve()}")
    terminal.run("prlimit", "--fsize=5000", STACKLINE, "top", "sh", "talk", *PHASES)
    terminal.expect("cannot write the temporary recording: File too large")
    order("exit")
    assert terminal.status() == 125
    wait_for(lambda: b"baaa" in Path("raw").read_bytes())
    assert b"\n998\n999\n1000\n" in Path("raw").read_bytes().replace(b"\r", b"")


@slow
def test_terminals_without_a_screen(terminal):
    before = terminal.modes()
    terminal.run(STACKLINE, "top", "no-such-command")
    terminal.expect("command not found")
    assert terminal.status() == 127
    for prefix, options in (["TERM=dumb"], []), (["TERM=unheard-of"], []), ([], ["--plain"]):
        terminal.type("clear")
        terminal.expect(without="Own time")
        terminal.run("env", *prefix, STACKLINE, "top", *options, "sh", "-c", "exit 4")
        terminal.expect("^sh -c exit 4: CPU time", "Own time")
        assert terminal.status() == 4
    assert terminal.modes() == before


@slow
def test_plain_tables():
    needs.root()
    order("odd")
    options = "--delay", "0.2", "--frames", "python", "--rate", "500", "--subprocesses", "-n"
    command = STACKLINE, "top", *options, "-o", "all.sl", "--", *PHASES
    with running(*command, stdout=subprocess.PIPE) as top:
        next(line for line in top.stdout if "hostile" in line)
        order("exit")
        text = top.stdout.read()
        assert top.wait() == 7
    assert "\x1b" not in text
    last = text.split("\n\n")[-2]
    assert figure(last, "Samples") == Recorded("all.sl").info["samples"]
    report = stackline_json("report", "all.sl", "--frames", "python")["rows"]
    times = [line.split()[2:5:2] for line in last.split("\n")[3:]]
    assert times == [[f"{row['self_s']:.3f}", f"{row['total_s']:.3f}"] for row in report[:20]]


@slow
def test_a_reader_that_stalls_holds_up_nothing(target):
    reader, writer = os.pipe2(os.O_NONBLOCK)
    os.write(writer, bytes(1 << 20))
    os.set_blocking(writer, True)
    command = STACKLINE, "top", "--delay", "10ms", "-p", target.pid, "-o", "all.sl"
    with running(*command, stdout=writer, stderr=subprocess.PIPE) as top:
        wait_for(lambda: Path("all.sl").exists() and Recorded("all.sl").count("spin") > 100)
        os.close(reader)
        assert top.wait(60) == 128 + signal.SIGPIPE
        assert not top.stderr.read()
    os.close(writer)


def test_duration_and_no_file_left(tmp_path):
    needs.root()
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    text = stackline("top", "-d", "50ms", "--by", "thread", *PHASES, env=environment).stdout
    assert "All threads" in text
    assert os.listdir() == ["order"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "say what to record"),
        (["--delay", "0", "true"], 2, "--delay must be at least"),
        (["--by", "tree", "true"], 2, "function"),
        (["-o", "flame.svg", "true"], 2, "not exports"),
        (["-o", "-", "touch", "ran"], 125, "must be a regular file"),
        (["-p", "2147483647"], 1, "there is no process"),
    ],
)
def test_mistakes(arguments, status, message):
    assert message in stackline("top", *arguments, status=status).stderr
    assert not Path("ran").exists()


@slow
def test_idle_shows_wall_time(terminal):
    order("rest")
    start(terminal, "--idle", "--frames", "python", *PHASES)
    terminal.expect("Wall time", r"Active \d?\d%.*GIL wait \d+%", r"[1-9]\.\d+ s .*work_aside \(")
    terminal.press("t")
    terminal.expect("CPU time +GIL wait", r"aside \(tid")


@slow
def test_a_wait_shows_while_it_lasts(terminal):
    start(terminal, "--idle", "sleep", "60")
    terminal.expect(r"[1-9]\.\d+ s .*nanosleep")


@slow
def test_memory_with_a_reset_and_the_other_measures(terminal):
    Path("holds.py").write_text(
        "import os, time\n"
        "def early(): return bytes(300 << 20)\n"
        "def late(): return bytes(100 << 20)\n"
        "def wait(what):\n"
        "    for _ in range(3000):\n"
        "        if open('order').read() not in (what, 'exit'): time.sleep(0.02)\n"
        "old = early(); wait('grow'); new = late(); wait('free'); del new; wait('exit')\n"
    )
    start(terminal, "--memory-interval", "1M", "/usr/bin/python3", "holds.py")
    early, late = r"300 MiB +300 MiB .*early \(", r"100 MiB +100 MiB .*late \("
    terminal.expect(r"\Astackline top.* live, ", r"Heap 3\d\d MiB ± ", early)
    terminal.press("r")
    terminal.expect("Own new", without="early")
    order("grow")
    terminal.expect(late, without="early")
    order("free")
    terminal.expect("Own new", without="late")
    terminal.press("m", "m", "m")  # Past time and rss-growth.
    terminal.expect("Allocated 4", early, late)
    terminal.press("m", "m")
    terminal.expect(r"Heap at peak 4\d\d MiB", early, late)
    terminal.press("q")
    assert terminal.status() == 0
