"""dump --core: cores of the kernel and of gdb, whole, compressed, cut, moved and corrupt."""

import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest
from support import dumps, guest, needs, pythons, sanitized
from support.cli import STACKLINE, stackline
from support.dumps import dump, dump_core, kernel_core, names, python_scene, settle

PT_LOAD, PT_NOTE = 1, 4


def segments(core):
    """(type, offset, address, size in the file) of each."""
    (start,), (count,) = struct.unpack_from("Q", core, 32), struct.unpack_from("H", core, 56)
    return [struct.unpack_from("I4xQQ8xQ", core, start + 56 * i) for i in range(count)]


def native_core(scene, program=None):
    """A core, and the dump of the process just before."""
    with dumps.running(program or dumps.native_program(), scene) as process:
        settle(process)
        live = dump(process, "--pause")  # A core has all registers.
        return kernel_core(process), live


@pytest.mark.parametrize("scene", ["stacks", "ring", "waits"])
def test_a_kernel_core_shows_what_the_process_did(scene):
    core, live = native_core(scene)
    threads = dump_core(core)
    assert dumps.user_part(threads) == dumps.user_part(live)
    assert threads[0]["process_info"]["exe"] == str(dumps.native_program())
    assert [thread["signal"] for thread in threads if thread["signal"]] == [
        {
            "number": signal.SIGQUIT,
            "name": "SIGQUIT",
            "address": None,
            "sender_pid": os.getpid(),
            "instruction": None,
        }
    ]


@pytest.mark.slow
@pytest.mark.parametrize("version", ["debian", "3.14"])
def test_a_core_of_gdb_shows_what_the_process_did(version):
    with python_scene(version, "locks") as process:
        settle(process)
        live = dump(process, "-l")
        core = dumps.gcore(process)
    assert stackline("dump", "-c", core).stderr == ""
    threads = dump_core(core, "-l")
    assert dumps.user_part(threads) == dumps.user_part(live)
    assert not any(thread["signal"] for thread in threads)

    os.truncate(core, core.stat().st_size // 2)  # gdb writes the registers last.
    assert "it is truncated" in stackline("dump", "-c", core, status=1).stderr


@pytest.mark.parametrize(("scene", "address"), [("bad_write", 0x1234), ("bad_call", 0)])
def test_the_fatal_signal_and_its_thread(scene, address):
    command = [dumps.native_program(), scene]
    with subprocess.Popen(command, preexec_fn=dumps.allow_cores) as process:
        core = kernel_core(process, kill_with=None)
    crashed, main = dump_core(core)
    assert (crashed["signal"]["name"], crashed["signal"]["address"]) == ("SIGSEGV", address)
    expected = ["[lost symbol]"] * (scene == "bad_call") + ["fault", "crash"]
    assert names(crashed)[: len(expected)] == expected
    assert crashed["stack_problem"] is None
    assert (main["os_thread_id"], main["signal"]) == (process.pid, None)
    line = (
        f"SIGSEGV (Segmentation fault) in thread {crashed['os_thread_id']}, at address {address:#x}"
    )
    text = stackline("dump", "-c", core).stdout
    assert line in text

    asked = ["-ex", "set disassembly-flavor intel", "-ex", "info registers", "-ex", "x/i $pc"]
    gdb = [needs.tool("gdb"), "-batch", "-nx", *asked, command[0], core]
    truth = subprocess.run(gdb, capture_output=True, text=True, timeout=120).stdout
    assert crashed["registers"] == dict(re.findall(r"^(r\w+) +(0x\w+)", truth, re.MULTILINE))
    assert f"rip {int(crashed['registers']['rip'], 16):#018x}" in text
    assert main["registers"]["rsp"] != crashed["registers"]["rsp"]
    instruction = crashed["signal"]["instruction"]
    if scene == "bad_call":
        assert instruction is None
    else:
        words = re.findall(r"[a-z]\w+", truth.rpartition(":\t")[2].lower())
        assert re.findall(r"[a-z]\w+", instruction)[:3] == words[:3]
        assert f"faulting instruction at {crashed['registers']['rip']}: {instruction}" in text


GUEST_SCRIPT = """
ulimit -c unlimited
sleep 300 | scenes ring &
until stackline dump -p $! | grep -q "Found a deadlock"; do sleep 1; done
stackline dump -p $! --json > live.json
kill -ABRT $!
while [ -e /proc/$!/exe ]; do sleep 1; done
stackline dump -c core --json > core.json
rm core
"""


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_debians_kernel_live_and_through_its_core(tmp_path):
    """Unlike the machine's own, a guest's kernel is sure to write a core."""
    out = guest.run_in_guest("6.1", GUEST_SCRIPT, tmp_path, [dumps.native_program()])
    live, core = (json.loads((out / name).read_text()) for name in ("live.json", "core.json"))
    assert dumps.user_part(core) == dumps.user_part(live)
    assert [len(thread["deadlock"] or []) for thread in live] == [0] + [6] * 6
    assert not any(thread["stack_problem"] for thread in core)
    assert core[0]["signal"]["name"] == "SIGABRT"


@pytest.mark.slow
@pytest.mark.parametrize("packer", ["gzip", "zstd", "xz"])
def test_compressed_cores(packer):
    core, _ = native_core("plain")
    packed = subprocess.check_output([needs.tool(packer), "-1c", core])
    Path("packed").write_bytes(packed)
    assert dump_core("packed") == dump_core(core)

    Path("packed").write_bytes(packed[: len(packed) * 9 // 10])
    assert "truncated" in stackline("dump", "-c", "packed", status=None).stderr

    middle = len(packed) // 2
    Path("packed").write_bytes(packed[:middle] + bytes(8) + packed[middle + 8 :])
    assert "damaged" in stackline("dump", "-c", "packed", status=1).stderr


def true_names(threads):
    marks = ("[lost symbol]", "[stack error]", "[truncated stack]")
    return {
        thread["os_thread_id"]: [
            (frame["name"], frame["line"])
            for frame in thread["frames"]
            if frame["kind"] != "kernel" and frame["name"] not in marks
        ]
        for thread in threads
    }


def assert_part_of(threads, whole):
    for tid, frames in true_names(threads).items():
        rest = iter(true_names(whole)[tid])
        assert all(frame in rest for frame in frames), frames


@pytest.mark.slow
def test_a_truncated_core_gives_partial_stacks():
    with python_scene("debian", "stacks") as process:
        settle(process)
        core = kernel_core(process)
    whole = dump_core(core, "--frames", "all")
    loads = [offset for kind, offset, _, size in segments(core.read_bytes()) if size][1:]
    complete_counts = set()
    for size in [*loads[:-1][::-6], loads[0]]:
        os.truncate(core, size + 100)
        assert "the core is truncated" in stackline("dump", "-c", core).stderr
        for options in ((), ("--sysroot", "/")):
            threads = dump_core(core, "--frames", "all", *options)
            assert_part_of(threads, whole)
            for thread, truth in zip(threads, whole, strict=True):
                assert thread["stack_problem"] or true_names([thread]) == true_names([truth])
            complete_counts.add(sum(not thread["stack_problem"] for thread in threads))
    assert {0, 3} <= complete_counts


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)])
def test_a_program_that_has_changed_gives_no_names_until_sysroot_has_it(flags):
    program = Path(shutil.copy(dumps.native_program(*flags), "scenes")).resolve()
    core, live = native_core("stacks", program)
    root = Path("root")
    for path in {frame["module"] for thread in live for frame in thread["frames"]} - {"[kernel]"}:
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, root / path[1:])

    def check(reason):
        assert re.search(f"{program}: {reason}.*--sysroot", stackline("dump", "-c", core).stderr)
        threads = dump_core(core)
        assert_part_of(threads, live)
        assert all(thread["stack_problem"] and names(thread)[0][0] != "[" for thread in threads)
        assert not any("sleep_deep" in names(thread) for thread in threads)

    if flags:
        os.utime(program, (core.stat().st_mtime + 10,) * 2)
        check("it has no build ID")
    shutil.copy(dumps.native_program("-fno-omit-frame-pointer"), program)
    check("it is not the file that the process ran")
    program.unlink()
    check("it is missing")

    def own_frames(threads):
        return {
            t["os_thread_id"]: [f["name"] for f in t["frames"] if f["module"] == str(program)]
            for t in threads
        }

    threads = dump_core(core, "--sysroot", root)
    assert not any(thread["stack_problem"] for thread in threads)
    assert own_frames(threads) == own_frames(live)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_agreement_with_pystack(version):
    pystack = needs.pip("pystack", "pystack==1.5.1") / "bin/pystack"
    with python_scene(version, "stacks") as process:
        settle(process)
        core = kernel_core(process)
    command = [pystack, "core", "--no-color", core, pythons.python(version)]
    report = subprocess.check_output(command, text=True, timeout=100)
    theirs = {
        int(block.split()[0]): [
            (file, int(line), name)
            for file, line, name in re.findall(r'File "(.*)", line (\d+), in (.*)', block)[::-1]
        ]
        for block in report.split("Traceback for thread ")[1:]
    }
    assert len(theirs) == 4
    assert {t["os_thread_id"]: dumps.python_lines(t) for t in dump_core(core)} == theirs


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("fifo", "not a regular file"),
        (b"", "it is empty"),
        (b"text" * 100, "not a core file"),
        (b"\x04\x22\x4d\x18 and more", "lz4 -d"),
        ("program", "an ELF file, but not a core"),
    ],
)
def test_files_that_are_no_cores(content, message):
    if content == "fifo":
        os.mkfifo("file")
    elif content is not None:
        Path("file").write_bytes(Path("/bin/sh").read_bytes() if content == "program" else content)
    assert message in stackline("dump", "-c", "file", status=1).stderr


def places_that_are_read(image, threads):
    """Ranges of the file: its headers and notes, and the neighbourhoods of threads and objects."""
    addresses = [thread["thread_id"] - 4096 for thread in threads]
    for thread in threads:
        addresses += [v["addr"] for frame in thread["frames"] for v in frame["locals"] or []]
    places = [(0, 64 + 56 * len(segments(image)))]
    for kind, offset, start, size in segments(image):
        if kind == PT_NOTE:
            places += [(offset, offset + size), (offset, offset + min(size, 6000))] * 4
        inside = (offset + address - start for address in addresses if 0 <= address - start < size)
        places += [(at, min(at + 64, offset + size)) for at in inside if kind == PT_LOAD]
    return places + [places[0]] * 6


@pytest.mark.slow
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("scene", "is_sanitized", "rounds"), [("locks", False, 60), ("values", True, 60)]
)
def test_corrupt_cores(scene, is_sanitized, rounds):
    program = sanitized.build("stackline") / "stackline" if is_sanitized else STACKLINE
    with python_scene("debian", scene) as process:
        settle(process)
        core = kernel_core(process)
    image = core.read_bytes()
    places = places_that_are_read(image, dump_core(core, "-l"))
    words = [0, 1, 2**31, 2**32 - 1, 2**63, 2**64 - 8, 2**64 - 1]
    outputs = set()
    with core.open("r+b", buffering=0) as file:
        for seed in range(int(os.environ.get("STACKLINE_FUZZ_ROUNDS", rounds))):
            chance = random.Random(seed)
            offsets = [chance.randrange(*chance.choice(places)) & ~3 for _ in range(1 << seed % 7)]
            for offset in offsets:
                near = chance.randrange(*chance.choice(places)) & ~7
                values = [struct.pack("Q", chance.choice(words)), chance.randbytes(1)]
                os.pwrite(file.fileno(), chance.choice([*values, image[near : near + 8]]), offset)
            command = [program, "dump", "-c", core, "-l", *["--json"] * (seed % 2)]
            result = subprocess.run(command, capture_output=True, timeout=100)
            lines = result.stderr.decode().splitlines()
            assert result.returncode in (0, 1), (seed, lines)
            assert all(line.startswith(("stackline: ", "  ")) for line in lines), (seed, lines)
            outputs.add(result.stdout.decode())
            for offset in offsets:
                os.pwrite(file.fileno(), image[offset : offset + 8], offset)
    assert len(outputs) > rounds // 4, "the damage hardly mattered"
