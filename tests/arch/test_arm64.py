"""The build for arm64, in a QEMU guest. What it records there is read here, on x86-64."""

import json
import re
import subprocess
from collections import Counter
from itertools import pairwise

import pytest
from support import arm64, gdb, jvms, nodes, zone_runs
from support.cli import samples, stackline_json
from support.heaps import BROKEN, EXACT, broken_heap_stacks, bytes_under
from support.record import WORKLOADS, Recorded, in_order

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

ENGINES = "bpf", "ptrace"
SIGNED = "-mbranch-protection=standard"
NO_TABLES = "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"
SECOND_KEY = "-mbranch-protection=bti+pac-ret+b-key"  # It has a letter of its own in .eh_frame.
BUILDS = {"plain": ["-g"], "signed": ["-g", SECOND_KEY], "bare": [SIGNED, *NO_TABLES]}
DEPTH = 20
MIB = 1 << 20

SCRIPT = f"""
grep -m 1 KernelPageSize /proc/self/smaps > pages
for engine in {" ".join(ENGINES)}; do
    record() {{ name=$1; shift; stackline record -q --engine $engine -o $name-$engine.sl "$@"; }}
    for build in {" ".join(BUILDS)} musl; do record $build -r 999 -- $build work 700; done
    record python -r 999 -- python3 {WORKLOADS}/guest_job.py 0.7
    record sleep --idle -- signed sleep 400 > slept-$engine
    record memory {" ".join(EXACT)} -- known {MIB} 3 {MIB} 5 {MIB} 7 {MIB} 2
    record zone -r 999 -- zoned
done
stackline record -q --engine perf -r 999 -o signed-perf.sl -- signed work 700
stackline record -q -e cycles -o cycles.sl -- signed work 200
stackline record -q -e call:in_qsort --period 1 -o calls.sl -- plain work 1
stackline record -q --engine ptrace --pause -r 999 -o handled.sl -- plain handled 300 > handled

mkfifo input; signed wait < input > ready & exec 3> input
until [ -s ready ]; do sleep 0.2; done
stackline dump --pause --json --frames all -p $! > live.json
exec 3>&-; rm input
ulimit -c unlimited; signed crash; mv core* core
stackline dump --json --frames all --core core > core.json
"""

ZONED = """
#include <stackline.h>
#include <time.h>
__attribute__((noipa)) static void busy(long end) { while (clock() < end) continue; }
int main(void) {
    for (int i = 1; i <= 5; i++) { STACKLINE_ZONE("app", "turn"); busy(i * CLOCKS_PER_SEC / 50); }
}
"""

every_engine = pytest.mark.parametrize("way", ENGINES)


@pytest.fixture(scope="module", params=["4K", pytest.param("16K", marks=pytest.mark.full)])
def out(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64")
    source = "portable/frames.c"
    programs = [arm64.compile(source, *flags, output=folder / n) for n, flags in BUILDS.items()]
    programs.append(arm64.compile_with_musl(source, folder / "musl"))
    programs.append(arm64.compile("known_heap/known.c", output=folder / "known"))
    (folder / "zoned.c").write_text(ZONED)
    library = arm64.build() / "libstackline.so.1"
    flags = *zone_runs.INCLUDES, library, f"-Wl,-rpath,{library.parent}"
    programs.append(arm64.compile(folder / "zoned.c", *flags, output=folder / "zoned"))
    in_place = WORKLOADS / "guest_job.py", library
    results = arm64.run_in_guest(SCRIPT, folder, programs, in_place, request.param == "16K")
    assert (results / "pages").read_text().split()[1] + "K" == request.param
    return results


def recorded(out, name):
    assert (out / f"{name}.sl").exists(), (out / "log").read_text()[-3000:]
    return Recorded(out / f"{name}.sl")


def whole(out, name, at_least=500):
    made = recorded(out, name)
    assert made.info["samples"] >= at_least
    assert made.complete_share >= 0.995, made.broken_stacks()
    return made


# Who may call whom in frames.c, whatever the C library puts between them.
CALLERS = {
    "leaf": {"middle"},
    "middle": {"in_calls", "in_alloca", "in_large_frame", "compare", "on_signal", "in_thread"},
    "compare": {"in_qsort"},
    "on_signal": {"in_handler"},
    "work": {"main"},
} | {
    f"in_{name}": {"work"}
    for name in ("calls", "alloca", "large_frame", "vdso", "qsort", "handler")
}


@pytest.mark.parametrize(
    "name", [*(f"{build}-{way}" for build in [*BUILDS, "musl"] for way in ENGINES), "signed-perf"]
)
def test_native_stacks_are_whole_and_true(out, name):
    made = recorded(out, name) if name.endswith("perf") else whole(out, name)
    assert made.info["engine"] == name.split("-")[1]
    met = set()
    for stack in made.stacks("--root", "none"):
        own = [frame for frame in stack if frame in {*CALLERS, "main", "in_thread"}]
        if stack[0] not in BROKEN:
            assert not own or own[0] in ("main", "in_thread"), stack
        elif name.endswith("perf") and own:  # Its copy of a handler's own stack has no other.
            assert own[0] == "on_signal", stack
        for caller, callee in pairwise(own):
            assert caller in CALLERS[callee], stack
            met.add((caller, callee))
    assert met >= {(caller, "middle") for caller in CALLERS["middle"] - {"in_thread"}}
    assert made.count("main", "work", "in_vdso", "clock_gettime") > 5


def test_the_guest_signs_return_addresses(out):
    rows = stackline_json("annotate", "--asm", "middle", out / "signed-bpf.sl")["rows"]
    assert rows[0]["text"] == "pacibsp"
    notes = subprocess.check_output([f"{arm64.TOOLS}readelf", "-n", out / "core"], text=True)
    assert "NT_ARM_PAC_MASK" in notes


@every_engine
def test_python(out, way):
    made = whole(out, f"python-{way}")
    assert made.count("Thread.run", "arrange", "weigh") > 300


@every_engine
def test_a_known_sleep(out, way):
    made = recorded(out, f"sleep-{way}")
    waits = made.count("main", "nap", "usleep", options=["--measure", "off-cpu"])
    assert waits / 1e6 == pytest.approx(float((out / f"slept-{way}").read_text()), rel=0.05)


def test_cycles_have_stacks(out):
    stacks = recorded(out, "cycles").stacks("--measure", "cycles")
    under = sum(n for stack, n in stacks.items() if in_order(stack, ["main", "work"]))
    assert len(stacks) > 10 and under > 0.8 * sum(stacks.values())


def test_calls_are_counted(out):
    stacks = recorded(out, "calls").stacks("--measure", "call:in_qsort")
    assert [(stack[-3:], n) for stack, n in stacks.items()] == [(("main", "work", "in_qsort"), 20)]


@every_engine
def test_memory(out, way):
    made = recorded(out, f"memory-{way}")
    blocks = {"churn": 3, "keep": 5, "large": 7}
    assert bytes_under(made, "allocated", blocks) == {name: n * MIB for name, n in blocks.items()}
    assert bytes_under(made, "live", blocks) == {"churn": 0, "keep": 5 * MIB, "large": 7 * MIB}
    assert not broken_heap_stacks(made)


@every_engine
def test_a_zone(out, way):
    made = recorded(out, f"zone-{way}")
    zones, _, _ = zone_runs.zone_report(made.path)
    assert zone_runs.counts(zones) == {("app", "turn"): 5}
    assert made.count("busy", options=["--zone", "turn"]) == made.count("busy") > 50


def test_waits_that_a_stop_ends_go_on(out):
    assert (out / "handled").read_text().split() == ["300", "300"]


def test_a_core_agrees_with_gdb(out):
    program = out.parent / "signed"
    theirs = gdb.backtraces_in_core(program, out / "core", arm64.root())
    threads = json.loads((out / "core.json").read_text())
    assert len(threads) == len(theirs) == 4
    own = set(
        re.findall(r"^SITE [\w *]+?(\w+)\(", (WORKLOADS / "portable/frames.c").read_text(), re.M)
    )
    own.add("main")
    for thread in threads:
        assert not thread["stack_problem"]
        ours = [(f["name"], f["line"]) if f["name"] in own else "libc" for f in thread["frames"]]
        frames = theirs[thread["os_thread_id"]]
        assert ours == [(f.name, f.line) if f.name in own else "libc" for f in frames]


def test_a_live_dump(out):
    threads = json.loads((out / "live.json").read_text())
    stacks = [[frame["name"] for frame in reversed(thread["frames"])] for thread in threads]
    assert not any(thread["stack_problem"] for thread in threads)
    chains = [
        ["main"],
        ["wait_in_leaf", "syscall"],
        ["in_handler", "wait_in_handler"],
        ["wait_with_alloca"],
    ]
    assert all(in_order(stack, chain) for stack, chain in zip(stacks, chains, strict=True)), stacks


@pytest.mark.parametrize("function", ["middle", "leaf", "in_calls"])
def test_its_assembly_opens_here(out, function):
    options = "-d", "--no-show-raw-insn", f"--disassemble={function}", out.parent / "signed"
    text = subprocess.check_output([f"{arm64.TOOLS}objdump", *options], text=True)
    theirs = {int(at, 16): line for at, line in re.findall(r"^ *(\w+):\t(.*)", text, re.M)}
    rows = stackline_json("annotate", "--asm", function, out / "signed-bpf.sl")["rows"]
    assert [(row["address"], row["text"].split()[0].replace("movz", "mov")) for row in rows] == [
        (address, line.split()[0]) for address, line in theirs.items()
    ]
    for row in rows:
        target = re.search(rf"(\w+) <{function}\+", theirs[row["address"]])
        assert row.get("jumps_to") == (target and int(target[1], 16))


def runtime_commands():
    _, *java = jvms.spin(17, DEPTH, 0.5)
    _, *node = nodes.spin("20", DEPTH, 0.5)
    return {
        "java": [
            next(arm64.root().glob("usr/lib/jvm/java-*/bin/java")).relative_to(arm64.root()),
            *java,
        ],
        "javascript": ["usr/bin/node", *(word for word in node if "maglev" not in str(word))],
        "ruby": ["usr/bin/ruby", "--disable-gems", WORKLOADS / "ruby/suite.rb", "spin", DEPTH, 0.5],
        "php": [
            next(arm64.root().glob("usr/bin/php?.*")).relative_to(arm64.root()),
            "-n",
            WORKLOADS / "php/suite.php",
            "spin",
            DEPTH,
            0.5,
        ],
        "perl": ["usr/bin/perl", WORKLOADS / "perl/suite.pl", "spin", DEPTH, 1.5],
    }


@pytest.fixture(scope="module", params=["bpf", pytest.param("ptrace", marks=pytest.mark.full)])
def runtimes_out(request, tmp_path_factory):
    commands = runtime_commands()
    record = f"stackline record -q --engine {request.param} -r 199"
    lines = [
        f"{record} -o {kind}.sl -- /{' '.join(map(str, words))}" for kind, words in commands.items()
    ]
    java = list(map(str, commands["java"]))
    in_place = [WORKLOADS, java[java.index("-cp") + 1]]
    folder = tmp_path_factory.mktemp("arm64-runtimes")
    return arm64.run_in_guest("\n".join(lines), folder, in_place=in_place)


@pytest.mark.parametrize("kind", ["java", "javascript", "ruby", "php", "perl"])
def test_each_runtime_gives_its_chain(runtimes_out, kind):
    chains = Counter()
    for sample in samples(recorded(runtimes_out, kind).path):
        labels = " ".join(frame.label for frame in sample.frames if frame.kind == kind)
        levels = [int(number) for number in re.findall(r"(?i)level(\d+) ", labels)]
        if levels and sample.status == "complete":
            chains[tuple(levels)] += 1
    [(chain, count)] = chains.most_common(1)
    assert count > 50 and len(chain) >= DEPTH - 5
    step = chain[1] - chain[0]
    assert abs(step) == 1 and chain == tuple(range(chain[0], chain[-1] + step, step))
    assert all(other == chain[: len(other)] for other in chains), chains
