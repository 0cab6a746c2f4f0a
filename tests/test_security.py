"""Root reads nothing for a target that its user could not read, and writes nowhere else for it.

Each test that something is left out has a twin in which the same file is readable and shows up.
"""

import json
import os
import re
import shutil
import stat
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
import zstandard
from support import dumps, engines, needs, perf
from support.cli import BUILD, STACKLINE, stackline
from support.record import compile_c, record
from support.synthetic import Synthetic, one_thread, python

USER = 65534
AS_USER = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--clear-groups"]
PYTHON = "/usr/bin/python3"


@pytest.fixture(autouse=True)
def folder(in_scratch_folder, monkeypatch):
    """The current folder, which any user can reach, with a "vault" in it that only root can."""
    needs.root()
    monkeypatch.delenv("SUDO_UID", raising=False)
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        os.chmod(path, 0o755)
        monkeypatch.chdir(path)
        Path("vault").mkdir(0o700)
        yield Path(path)


def run(*command):
    subprocess.run(command, check=True, timeout=100)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    into = tmp_path_factory.mktemp("built")
    compile_c("leaves_root.c", output=into / "program")
    library = compile_c(
        "leaves_root.c", "-g", "-DLIBRARY", "-shared", "-fPIC", output=into / "libwork.so"
    )
    run("objcopy", "--only-keep-debug", library, into / "work.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={into}/work.debug", library)
    return into


@pytest.fixture
def debug_file(built, folder):
    for file in built.iterdir():
        shutil.copy(file, folder)
    return folder / "work.debug"


def hide(path, how):
    """Leaves at `path` something that the user cannot read. "open" leaves the file as it is."""
    if how == "mode":
        path.chmod(0o640)
    elif how != "open":
        kept = path.rename(Path("vault", path.name).resolve())
        if how == "fifo":
            os.mkfifo(path)
        else:
            path.symlink_to(kept if how == "link" else how)


HIDDEN = ["open", "mode", "link", "fifo", "/dev/zero", "/proc/self/environ"]


def has_frame(recorded, name):
    assert recorded.count("work")
    return bool(recorded.count(name))


@pytest.mark.slow
@pytest.mark.parametrize("how", HIDDEN)
def test_a_debug_link(debug_file, how):
    hide(debug_file, how)
    recorded = record("./program", 0.05, options=["--user", "nobody"])
    assert has_frame(recorded, "private_name") == (how == "open")


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [["./program", 0.1, USER], ["./program", 0.1, USER, "fork"], [*AS_USER, "./program", 0.02]],
    ids=["setuid", "child", "brief"],
)
def test_a_process_that_leaves_root_loses_its_rights(debug_file, command):
    assert has_frame(record(*command), "private_name")
    hide(debug_file, "mode")
    assert not has_frame(record(*command), "private_name")
    assert has_frame(record("./program", 0.05), "private_name")


@pytest.mark.slow
def test_the_groups_of_the_process_count(debug_file):
    hide(debug_file, "mode")
    os.chown(debug_file, 0, 4242)
    assert has_frame(record(*AS_USER[:-1], "--groups=4242", "./program", 0.4), "private_name")


@pytest.mark.slow
def test_a_folder_that_the_user_names_is_read_with_our_rights(debug_file):
    hide(debug_file, "link")
    recorded = record("./program", 0.05, USER, options=["--symbol-dir", "vault"])
    assert has_frame(recorded, "private_name")


@pytest.mark.slow
@pytest.mark.parametrize("how", ["open", "mode", "fifo"])
def test_split_dwarf(debug_file, folder, how):
    flags = ["-g", "-gsplit-dwarf", "-DLIBRARY", "-shared", "-fPIC"]
    compile_c("leaves_root.c", *flags, output="libwork.so")
    hide(next(folder.glob("*.dwo")), how)
    assert has_frame(record("./program", 0.05, USER), "inlined_secret") == (how == "open")


@pytest.mark.slow
def test_a_core_has_the_rights_of_its_owner(debug_file):
    with dumps.running("./program", "0") as process:
        core = dumps.gcore(process)
    hide(debug_file, "mode")
    assert "private_name" in stackline("dump", "-c", core).stdout
    os.chown(core, USER, USER)
    shown = stackline("dump", "-c", core).stdout
    assert "work" in shown
    assert "private_name" not in shown
    hide(Path("libwork.so"), "link")
    assert "libwork.so: it is missing or unreadable" in stackline("dump", "-c", core).stderr


@pytest.mark.slow
@pytest.mark.parametrize("mode", [0o755, 0o700])
def test_capabilities_do_not_reach_into_a_closed_folder_of_another_root(debug_file, folder, mode):
    with dumps.running("./program", "0") as process:
        core = dumps.gcore(process)
    os.chown(core, USER, USER)
    inside = Path("sysroot", *folder.parts[1:])
    inside.mkdir(parents=True)
    shutil.copy("libwork.so", inside)
    inside.chmod(mode)
    as_agent = ["setpriv", "--reuid=4242", "--inh-caps=+dac_read_search"]
    as_agent += ["--ambient-caps=+dac_read_search", STACKLINE]
    command = [*as_agent, "dump", "-c", core, "--sysroot", "sysroot"]
    warnings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert ("libwork.so: it is missing or unreadable" in warnings) == (mode == 0o700)


@pytest.mark.slow
def test_a_perf_data_has_the_rights_of_its_owner(debug_file):
    def imported():
        stackline("import", data)
        return stackline("export", "-f", "folded").stdout

    data = perf.record("--", "./program", "0.05")
    hide(debug_file, "mode")
    assert "private_name" in imported()
    os.chown(data, USER, USER)
    assert "[libwork.so+0x" in imported()
    assert "private_name" not in imported()


GENERATES_CODE = """
import ctypes, mmap, os, sys
code = mmap.mmap(-1, 4096, prot=7, flags=mmap.MAP_PRIVATE)
code.write(bytes.fromhex("554889e5 b900000020 ffc9 75fc 5dc3"))  # Counts down from 2**29.
address = ctypes.addressof(ctypes.c_char.from_buffer(code))
os.write(int(sys.argv[1]), f"{address:x} 10 generated_name\\n".encode())
ctypes.CFUNCTYPE(None)(address)()
"""


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["644", "600"])
def test_a_perf_map_of_roots(mode):
    script = f'map=/tmp/perf-$$.map; echo $map; exec 3>$map; chmod {mode} $map; exec "$@"'
    recorded = record("sh", "-c", script, "sh", *AS_USER, PYTHON, "-c", GENERATES_CODE, 3)
    os.unlink(recorded.stdout.strip())
    assert bool(recorded.count("generated_name")) == (mode == "644")
    assert ("permission denied" in recorded.stderr) == (mode == "600")


def source_in_page(recording, *prefix):
    command = [*prefix, STACKLINE, "export", recording, "-f", "html", "-o", "-"]
    page = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    files = json.loads(re.search(r'id="profile">(.*?)</script>', page)[1])["files"]
    (file,) = (file for file in files if file["path"].endswith("/wanted.py"))
    assert ("hunter2" in page) == ("text" in file)
    return file.get("text") or file["missing"]


# Passes its own code off as that of the file.
CLAIMS_A_FILE = """
import sys, time
exec(compile(sys.argv[2], sys.argv[1], "exec"))
"""
WORK = "while time.process_time() < 0.1: pass"
TEXT = "key = 'hunter2'\n"


def wanted_file(where):
    path = Path(where, "wanted.py").resolve()
    path.write_text(TEXT)
    os.utime(path, (0, 0))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("how", HIDDEN)
def test_source_that_a_target_names(how):
    path = wanted_file(".")
    hide(path, how)
    recorded = record(*AS_USER, PYTHON, "-c", CLAIMS_A_FILE, path, WORK)
    assert (source_in_page(recorded.path) == TEXT) == (how == "open")

    waits = "print('{}', flush=True); sys.stdin.read()"
    with dumps.running(*AS_USER, PYTHON, "-c", CLAIMS_A_FILE, path, waits) as process:
        shown = stackline("dump", "-p", dumps.settle(process)).stdout
    assert "wanted.py:1" in shown
    assert ("hunter2" in shown) == (how == "open")


def crafted(path, **process):
    made = Synthetic()
    thread = made.thread(made.process(1, "/bin/app", **process), 1, "app")
    made.samples(thread, [python("f", str(path), 1)])
    return made.save("crafted.sl").resolve()


def test_a_recording_has_the_rights_of_its_owner():
    recording = crafted(wanted_file("vault"))
    assert source_in_page(recording) == TEXT
    os.chown(recording, USER, USER)
    assert "may not read it" in source_in_page(recording)


def test_an_ordinary_user_goes_by_the_modes():
    as_other = engines.confined(BUILD, user=4242)
    os.chown("vault", 4242, 4242)
    assert source_in_page(crafted(wanted_file("."), file_uid=USER), *as_other) == TEXT
    assert source_in_page(crafted(wanted_file("vault")), *as_other) == TEXT
    recording = crafted(wanted_file("vault"), file_uid=USER)
    assert "may not read it" in source_in_page(recording, *as_other)


@pytest.mark.slow
def test_a_copied_recording_gets_only_the_source_of_the_current_folder(folder, monkeypatch):
    original = record(PYTHON, "-c", CLAIMS_A_FILE, wanted_file("."), WORK).path.resolve()
    copy = shutil.copy(original, folder / "copy.sl")
    assert source_in_page(copy) == TEXT
    monkeypatch.setenv("HOME", str(folder))
    for elsewhere in (folder, "vault", "/tmp", "/"):
        monkeypatch.chdir(elsewhere)
        assert "is a copy" in source_in_page(copy)
    assert source_in_page(original.rename(folder / "renamed.sl")) == TEXT


WRITERS = {
    "record": "record -o {} -- true",
    "record -f": "record -f folded -o {} -- true",
    "top": "top --plain -o {} -- true",
    "export": "export a.sl -f folded -o {}",
    "diff": "diff a.sl a.sl -o {}",
    "import": "import a.sl -o {}",
}


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("trap", ["file", "new file", "device", "folder", "fifo"])
def test_root_writes_through_nothing_of_another_users(folder, writer, trap):
    one_thread({"main": 1}).save("a.sl")
    name = "out.sl" if writer in ("record", "top", "import") else "out.svg"
    victim = folder / "vault" / name
    victim.write_text("precious")
    planted = Path("sub" if trap == "folder" else name)
    if trap == "fifo":
        os.mkfifo(planted)
    else:
        ends = {"new file": "vault/new", "device": "/dev/null", "folder": "vault"}
        planted.symlink_to(ends.get(trap, victim))
    os.lchown(planted, USER, USER)

    output = f"sub/{name}" if trap == "folder" else name
    result = stackline(*WRITERS[writer].format(output).split(), status=None)
    assert result.returncode
    assert re.search(rf"{planted} is a [a-z ]+ that belongs to user {USER}\n", result.stderr)
    assert [(file, file.read_text()) for file in victim.parent.iterdir()] == [(victim, "precious")]


@pytest.mark.slow
@pytest.mark.parametrize("options", [["-o", "sub/out.sl"], ["-o", "sub/out.folded"]])
def test_a_folder_that_is_swapped_meanwhile_is_not_written(options):
    Path("sub").mkdir()
    stackline("record", *options, "--", "sh", "-c", "mv sub moved; ln -s vault sub", status=None)
    assert not os.listdir("vault")
    assert os.listdir("moved")


@pytest.mark.slow
def test_the_old_recording_replaces_a_link_in_its_way():
    victim = wanted_file("vault")
    Path("test.sl").write_text("earlier")
    Path("test.sl.old").symlink_to(victim)
    record("true")
    assert (victim.read_text(), Path("test.sl.old").read_text()) == (TEXT, "earlier")


def test_an_export_under_sudo(monkeypatch):
    one_thread({"main": 1}).save("a.sl")
    planted = Path("out.folded")
    planted.touch()
    planted.chmod(0o666)
    os.chown(planted, USER, USER)
    Path("link.folded").symlink_to(planted)
    os.lchown("link.folded", 1234, 1235)

    monkeypatch.setenv("SUDO_UID", "1234")
    monkeypatch.setenv("SUDO_GID", "1235")
    stackline("export", "a.sl", "-o", "link.folded", umask=0o077)
    status = planted.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 1235, 0o600)
    assert planted.read_text() == "app;main 1\n"


@pytest.mark.slow
def test_the_agents_history(monkeypatch):
    monkeypatch.setenv("SUDO_UID", "1234")
    monkeypatch.setenv("SUDO_GID", "1235")
    Path("sub").symlink_to("vault")
    os.lchown("sub", USER, USER)
    for path in ("sub", "sub/new/history"):
        result = stackline("agent", "--dir", path, "--", "true", status=None)
        assert "sub is a link that belongs to user" in result.stderr
    assert not os.listdir("vault")

    stackline("agent", "--dir", "new/history/", "--", "true", umask=0)
    made = [path.stat() for path in (Path("new/history"), *Path("new/history").glob("*.sl"))]
    assert [(s.st_uid, stat.S_IMODE(s.st_mode)) for s in made] == [(1234, 0o700), (1234, 0o600)]


def test_links_of_our_own_are_followed(folder):
    one_thread({"main": 1}).save("a.sl")
    Path("one").symlink_to("two/")
    Path("two").symlink_to(folder / "vault/../vault")
    Path("loop").symlink_to("loop")
    stackline("export", "a.sl", "-o", "one//./out.folded")
    assert Path("vault/out.folded").read_text() == "app;main 1\n"
    export = ["export", "a.sl", "-f", "folded", "-o"]
    assert stackline(*export, "/dev/fd/1").stdout == "app;main 1\n"
    for path, cause in ("loop", "levels of"), ("a.sl/b", "Not a dir"), ("new/", "No such file"):
        assert cause in stackline(*export, path, status=1).stderr


def unpacked(path):
    data, at, parts = Path(path).read_bytes(), 16, []
    while at < len(data):
        size, raw_size = struct.unpack_from("<II", data, at + 12)
        parts.append(zstandard.decompress(data[at + 20 : at + 20 + size], raw_size))
        at += 20 + size
    return b"".join(parts)


@pytest.mark.slow
@pytest.mark.engines("perf", "ptrace")
def test_a_recording_is_private_and_holds_no_environment_or_memory(folder):
    folder.chmod(0o777)
    script = f"""
import os, time
def holds_it(secret=os.environ["TOKEN"]):
    copies = [secret.encode() * 100, "{{}}".format(secret)]
    {WORK}
    time.sleep(0.05)
holds_it()
"""
    environment = os.environ | {"TOKEN": "hunter2"}
    recorded = record(PYTHON, "-c", script, options=["--idle"], env=environment, umask=0)
    assert stat.S_IMODE(recorded.path.stat().st_mode) == 0o600
    content = unpacked(recorded.path)
    assert b"holds_it" in content
    assert b"hunter2" not in content
