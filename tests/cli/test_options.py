"""The command lines and config files of the first release go on working, and mistakes are named."""

import re
from pathlib import Path

import pytest
from support.cli import COMMANDS, stackline

# Each is "[LETTER,]NAME[=VALUE|VALUE...]". Nothing may be taken from these lists.
SPELLING = """frames=mixed|python|all root=exe|process|thread|none t,threads F,function nolineno
    command-lines source=sampled|whole|none no-source full-filenames"""
SELECTION = f"""{SPELLING} measure=cpu|wall|off-cpu|gil-wait|task pid=1 thread=main
    from=1.5s|-10m|03:12 to=now zone=a/b label=a=b focus=^a"""
SAMPLING = """p,pid=1 a,all cgroup=. r,rate=1|100000 d,duration=2|1.5s|200ms|5m|unlimited i,idle
    g,gil engine=auto|bpf|perf|ptrace pause nonblocking user=nobody symbol-dir=. q,quiet"""
FORMAT = """f,format=folded|raw|flamegraph|samples|html|speedscope|chrometrace|perfetto|firefox\
|pprof|otlp"""
RECORD = f"{SAMPLING} {SPELLING} {FORMAT} o,output=a s,subprocesses n,native save-only no-open"
RELEASED = {
    "record": RECORD,
    "top": f"{RECORD} delay=10ms by=function|line|thread plain",
    "agent": f"""{SAMPLING} config=a check dir=a max-disk=64K|2G|1.5GiB|500MB interval=100ms|1h
        otlp=http://127.0.0.1:1 pyroscope=http://127.0.0.1:1 datadog=http://127.0.0.1:1
        label=a=b flush-timeout=0|10s metrics-port=0|65535""",
    "dump": """p,pid=1 c,core=a l,locals s,subprocesses j,json n,native frames=mixed|python|all
        full-filenames pause nonblocking sysroot=a""",
    "report": f"""{SELECTION} sort=self|total n,limit=0|5 min-percent=0.5|5% depth=0|5 all json
        by=function|line|tree|callers|module|thread|process|wait|gil|task|zone""",
    "view": f"{SELECTION} in=builtin|firefox|perfetto no-open",
    "export": f"{SELECTION} {FORMAT} o,output=a",
    "info": "json from=1s to=2s",
    "doctor": "p,pid=1 json",
    "diff": f"""{SELECTION} fail-above=5|0.5% before-from=1s before-to=2s normalize
        o,output=a.html n,limit=0|5 all json""",
    "import": "o,output=a e,event=cycles symbol-dir=a q,quiet",
}
# A shorter abbreviation may become ambiguous as options are added, as in any GNU program.
SHORTEST_KEPT = 4


def released(command):
    for word in RELEASED[command].split():
        letter, name, values = re.fullmatch(r"(?:(\w),)?([a-z-]+)(?:=(.*))?", word).groups()
        yield letter, name, values.split("|") if values else []


def is_accepted(command, *words):
    """The parser stops at --help, so nothing is run."""
    result = stackline(command, *words, "--help", status=None)
    return result.returncode == 0 and result.stdout.startswith(f"usage: stackline {command} ")


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_spelling_is_accepted(command):
    names = ["help", *(name for _, name, _ in released(command))]
    for letter, name, values in released(command):
        prefixes = (name[:size] for size in range(SHORTEST_KEPT, len(name)))
        unique = [p for p in prefixes if sum(other.startswith(p) for other in names) == 1]
        for form in [f"--{name}", *(f"--{p}" for p in unique[:1]), *[f"-{letter}"] * bool(letter)]:
            assert is_accepted(command, form, *values[:1]), form
        if values:
            assert is_accepted(command, *(f"--{name}={value}" for value in values)), name
        else:
            assert "takes no value" in stackline(command, f"--{name}=x", "-h", status=2).stderr


def test_every_released_key_is_read_from_a_config_file():
    for _, name, values in released("agent"):
        if name in ("config", "check"):
            continue
        for value in values or ["yes", "no"]:
            Path("agent.conf").write_text(f"{name} = {value}\n")
            stackline("agent", "--check", "--config", "agent.conf", "--dir", "history", "true")


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_has_each_option_once(command):
    text = stackline(command, "-h").stdout
    assert text == stackline("help", command).stdout
    listed = re.findall(r"^  (?:-(\w), |    )--([a-z-]+)", text, re.MULTILINE)
    names, letters = [name for _, name in listed], [letter for letter, _ in listed if letter]
    assert names and len(set(names)) == len(names) and len(set(letters)) == len(letters)
    assert "h" not in letters and "(null)" not in text
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("report --limt 3", "unknown option --limt\n  Did you mean --limit?"),
        ("report --colour", 'unknown option --colour\n  See "stackline report --help".'),
        ("report --fr 1s", "--fr may be short for --from or --frames"),
        ("report --json -x", "unknown option -x"),
        ("report --json -xF", "unknown option -x"),
        ("report --limit", "--limit needs a value"),
        ("report -n x", '--limit takes a whole number from 0 to 2147483647, not "x"'),
        ("report --sort up", '--sort takes self|total, not "up"'),
        ("report --measure=", "--measure needs a name"),
        ("report --from 2s --to 1s", "--to must be later than --from"),
        ("record -p 1 true", "record only one target"),
        ("agent --config a --config b", "name only one --config"),
    ],
)
def test_a_mistake_is_named(typed, message):
    assert f"stackline: {message}" in stackline(*typed.split(), status=2).stderr


def test_options_end_at_a_command_but_not_at_a_file():
    stackline("agent", "--check", "--dir", "history", "true", "--no-such-option")
    assert is_accepted("report", "absent.sl")
