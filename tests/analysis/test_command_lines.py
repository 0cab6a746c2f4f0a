"""An export has each program and its script, and no more of a command line."""

import gzip
import json
import os
import re
import shutil
import time
from pathlib import Path

import pytest
import zstandard
from support import needs
from support.backends import READERS, deliver, received, server
from support.cli import stackline, stackline_json
from support.record import compile_c, record
from support.synthetic import Synthetic, python

FORMATS = re.findall(r"^  (\w+) +\.", stackline("export", "--help").stdout, re.M)
WITH_COMMANDS = {"flamegraph", "html", "speedscope", "perfetto", "firefox", "pprof", "otlp"}
PYTHON = "/usr/bin/python3"
SPIN = "import time\nwhile time.process_time() < 0.1: pass\n"


def exported(path, name, *options):
    data = stackline("export", path, "-f", name, "-o", "-", *options, text=False).stdout
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def page(path, *options):
    found = re.search(rb'id="profile">(.*?)</script>', exported(path, "html", *options))
    return json.loads(found[1])


def made_of(command, program, name="main", script="/src/other.py", session=None):
    made = Synthetic(command=session or command, start_unix_ns=time.time_ns())
    thread = made.thread(made.process(100, program, command=command), 100, name)
    made.note(f"{name} cannot be sampled")
    made.samples(thread, [python("<module>", script, 1)])
    return made.save("a.sl")


CASES = """
app         ./app --password=X                      | ./app
app         ./app X.py                              | ./app
app         app --key X.java -m X                   | app
python3.11  python3 -u app.py --password X          | python3 app.py
python3.11  python3 app.py X.py                     | python3 app.py
python3.13t python -X X.py -Wignore -- app.py X     | python app.py
python3.11  /venv/bin/python /venv/bin/tool X       | /venv/bin/python /venv/bin/tool
python3.11  python3 -Im http.server X               | python3 -Im http.server
python3.11  python3 -mpip install X.py              | python3 -mpip
python3.11  python3 -c X.py                         | python3
python3.11  python3 -uc import X; X.py              | python3
python3.11  python3 -cX X.py                        | python3
python3.11  python3 - X.py                          | python3
python3.11  python3 --unheard-of X.py app.py        | python3
python3.11  python3 X                               | python3
python3.11  python3 db://me:X@host/a.py             | python3
python3.11  celery: worker X.py                     | python3.11
python3.11  X                                       | python3.11
python3.11  /my env/bin/python3 app.py X            | python3 app.py
postgres    postgres: X shop 10.0.0.1 SELECT        | postgres
dash        sh -c app --password X                  | sh
dash        sh -ec X.sh                             | sh
bash        bash -s X                               | bash
bash        bash -euo pipefail +x ./build X         | bash ./build
java        java -Dpw=X Main X1                     | java Main
java        java -Xmx1g -cp X.jar com.shop.Main X   | java com.shop.Main
java        java -Dpw=two Xwords Main               | java
java        java -Dpw=X -jar app.jar X.jar          | java -jar app.jar
java        java --add-opens X -m shop/a.Main X     | java -m shop/a.Main
java        java --source 17 Main.java X            | java Main.java
java        java @options X                         | java
node        node --perf-prof -r X.js app.js X.js    | node app.js
node        node --inspect app.js --password X      | node app.js
node        node --unheard-of X.js app.js           | node
node        node -e X X.js                          | node
node        node --eval=X X.js                      | node
ruby3.1     ruby -I X.rb -w bin/rails X             | ruby bin/rails
ruby3.1     ruby -e X.rb                            | ruby
perl        perl -w -MData::Dumper job.pl X         | perl job.pl
perl        perl -ne X X.pl                         | perl
php8.2      php -d pw=X index.php X                 | php index.php
php8.2      php -r X X.php                          | php
dotnet      dotnet exec Shop.dll X                  | dotnet Shop.dll
dotnet      dotnet nuget push -k X                  | dotnet
cc1         cc1 -quiet -D K=X.c -o X.s lex.c -DX    | cc1 lex.c
x86_64-linux-gnu-gcc-12 cc -O2 -include X.c -c a.c  | cc a.c
rustc       rustc --crate-name X --cfg X.rs lib.rs  | rustc lib.rs
app         /lib64/ld-linux-x86-64.so.2 ./app X     | app
"""


def test_what_is_left_of_each_command():
    made, expected = Synthetic(), []
    for pid, case in enumerate(CASES.strip().split("\n"), 100):
        program, command, short = re.fullmatch(r"(\S+) +(.*?) +\| (.*)", case).groups()
        made.samples(
            made.thread(made.process(pid, f"/bin/{program}", command=command), pid, ""), "f"
        )
        expected.append(short)
    processes = sorted(page(made.save("a.sl"))["processes"], key=lambda process: process["pid"])
    assert [process["command"] for process in processes] == expected


@pytest.mark.parametrize("script", ["manage", "My Projects/app.py", "/home/a b/c d"])
def test_a_script_of_any_name_is_known_by_its_frames(script):
    path = made_of(f"python3 {script} X.py", PYTHON, script=str(Path("/src", script)))
    assert page(path)["session"]["command"] == f"python3 {script}"


@pytest.mark.parametrize(
    ("session", "title"),
    [
        *((text, text) for text in ("pid 42", "the whole system", "cgroup /sys/fs/cgroup/a")),
        ("env KEY=X ./app.py --password X", "python3 ./app.py"),
        ("/usr/bin/perf record -g -- python3 app.py X", "python3 ./app.py"),
        ("sudo -u X other X", "sudo"),
        ("./app.py --password X", "./app.py"),
        ("pid X", "pid"),
    ],
)
def test_the_title(session, title):
    path = made_of("python3 ./app.py --password X", PYTHON, session=session)
    assert page(path)["session"]["command"] == title


@pytest.mark.parametrize(
    ("name", "left"),
    [("app --pw=hunter", "app"), ("app hunter2", "app"), ("Web Content", "Web Content")],
)
def test_a_thread_that_is_named_after_a_command_line(name, left):
    path = made_of("app hunter2", "/bin/app", name)
    assert exported(path, "folded", "-t").startswith(f"{left} (tid 100);".encode())
    assert name.encode() in exported(path, "folded", "-t", "--command-lines")
    assert exported(path, "folded", "--thread", name)
    assert page(path)["losses"]["notes"] == [{"text": f"{left} cannot be sampled"}]
    stackline("diff", path, shutil.copy(path, "b.sl"), "-t", "-o", "diff.svg")
    graph = Path("diff.svg").read_text()
    assert f">{left}" in graph and "hunter" not in graph


def assert_no_format_has(secret, path):
    assert len(FORMATS) >= 10
    for name in FORMATS:
        assert secret not in exported(path, name, "--root", "thread"), name


def test_real_processes_give_nothing_away_in_any_format():
    Path("app.py").write_text(SPIN)
    Path("title.pl").write_text('$0 = "t -p $ARGV[0]"; 1 while (times)[0] < 0.1;')
    script = f"""
        {PYTHON} app.py --password=hunter2 hunter2.py
        KEY=1 env KEY=hunter2 {PYTHON} -c "key = 'hunter2'; exec(open('app.py').read())"
        {needs.tool("perl")} title.pl hunter2
        bash -c 'exec -a hunter2 {PYTHON} app.py'
    """
    made = record("env", "KEY=hunter2", "sh", "-c", script)
    assert "hunter2" in stackline_json("info", made.path)["command"]
    assert_no_format_has(b"hunter2", made.path)
    commands = {process["command"] for process in page(made.path)["processes"]}
    assert {f"{PYTHON} app.py", PYTHON, f"{needs.tool('perl')} title.pl"} <= commands
    for name in WITH_COMMANDS:
        assert b"hunter2" in exported(made.path, name, "--command-lines"), name


@pytest.mark.engines("perf", "ptrace", short=["java Main"])
@pytest.mark.parametrize(
    ("command", "short"),
    [
        (["java", "-Dpw=two Words", "Main", "Secret"], "java Main"),
        (["java", "-cp", "my Libs", "main", "Secret"], "java main"),
        (["java", *["-Da=b c"] * 40, "-Dpw=two Words", "Main"], "java"),
        (["node", "--title=a b.js", "server", "c.js"], "node server"),
        (["my tools/bash", "my job", "secret"], "bash my job"),
    ],
)
def test_a_space_inside_an_argument_is_known(command, short):
    Path("my tools").mkdir()
    compile_c("sharing/tokens.c", output=command[0])
    made = page(record(*command, env=os.environ | {"PATH": f".:{os.environ['PATH']}"}).path)
    assert made["session"]["command"] == made["processes"][-1]["command"] == short


@pytest.mark.slow
def test_java_keeps_its_source_file():
    Path("Main.java").write_text("class Main { public static void main(String[] a) {} }")
    made = record(needs.tool("java"), "-Dpw=hunter2", "Main.java", "hunter2", options=["-r", "99"])
    assert_no_format_has(b"hunter2", made.path)
    assert page(made.path)["session"]["command"].endswith("java Main.java")


def test_record_and_view_hide_them_too():
    Path("app.py").write_text(SPIN)
    command = PYTHON, "app.py", "--password=hunter2"
    record(*command)
    for options in ((), ("--command-lines",)):
        stackline("record", "-o", "a.svg", *options, "--", *command)
        env = os.environ | {"TMPDIR": "."}
        viewed = stackline("view", "test.sl", "--no-open", *options, env=env).stdout.strip()
        for text in (Path("a.svg").read_text(), Path(viewed).read_text()):
            assert f"{PYTHON} app.py" in text and ("hunter2" in text) == bool(options)


@pytest.mark.slow
@pytest.mark.parametrize("backend", READERS)
def test_the_agent_delivers_none(backend):
    with server() as mock:
        deliver([made_of("app -p hunter2", "/bin/app", "app -p hunter2")], f"--{backend}", mock.url)
    (request,) = mock.accepted
    if backend == "datadog":
        packed = request.body[request.body.index(b"\x28\xb5\x2f\xfd") :]
        body = zstandard.ZstdDecompressor().decompressobj().decompress(packed)
    else:
        body = gzip.decompress(request.body)
    assert received(backend, mock) and b"hunter2" not in body + request.body
