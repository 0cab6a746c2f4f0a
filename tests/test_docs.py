"""Runs the stackline commands in the README, the docs and each --help.

Programs, recordings and pids that they name get stand-ins. Of a command that reaches beyond its own
folder and children, or whose block follows `<!-- not run: REASON -->`, only options are checked.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support import dumps, needs, perf
from support.cli import BUILD, COMMANDS, ROOT, stackline
from support.record import WORKLOADS

APP = WORKLOADS / "docs_app.py"
PYTHON = "/usr/bin/python3"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run: [^\n]+ -->\s*)?^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
CALL = re.compile(
    rf"(?:^|[|&] |\b[A-Z_]+=\S+ )(?:sudo )?stackline ({'|'.join(COMMANDS)})\b([^|&>]*)"
)
RECORDERS = ("record", "top", "agent")
RUNNABLE = re.compile(r"python3?|node|sh|CMD|COMMAND|\./\w+")


def examples_in(text):
    """(line, whether its page allows it to be run)"""
    for mark, language, body in BLOCK.findall(text):
        for line in body.replace("\\\n", "").split("\n"):
            line = re.sub(r"^\$ |\s+#.*|\bsudo ", "", line.strip())
            # A synopsis has brackets, and a screen has columns.
            if language in ("", "sh", "console") and not re.search(r"\[|  \S.*   ", line):
                yield from [(line, not mark)] * bool(CALL.search(line))


def stays_here(line):
    if re.search(r"[ =](/|~|\w+://)|\$\(|--cgroup|--config|--user|--in |\d:\d\d", line):
        return False
    for command, rest in CALL.findall(line):
        options, _, program = f"{rest} ".partition(" -- ")
        has_target = RUNNABLE.fullmatch(program.split(" ")[0]) if program else " -p " in options
        if command in RECORDERS and (not has_target or re.search(r" -\w*a| --all", options)):
            return False
    return not re.search(r"perf record.* -a\b", line)


def check_options(line):
    for command, rest in CALL.findall(line):
        for word in shlex.split(rest.partition(" -- ")[0]):
            if re.match(r"--?[a-zA-Z]", word):
                answer = stackline(command, word, "-h", "-h", status=None).stderr
                assert "unknown option" not in answer, line


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A process to attach to, and a folder of what examples read."""
    needs.root()
    folder = tmp_path_factory.mktemp("scene")
    stackline("record", "--idle", "-o", folder / "stackline.sl", "--", PYTHON, APP)
    perf.record("-g", PYTHON, APP, path=folder / "perf.data")
    with dumps.running(PYTHON, APP, "--stay") as process:
        yield process, folder


def provide(line, scene):
    process, folder = scene
    for word in re.findall(r"[\w./]+", line):
        if Path(word).exists() or f"-o {word}" in line:
            continue
        if word.endswith(".sl"):
            shutil.copy(folder / "stackline.sl", word)
        elif word.endswith(".py"):
            shutil.copy(APP, word)
        elif word.endswith(".js"):
            Path(word).write_text("for (const end = Date.now() + 100; Date.now() < end; );")
        elif re.fullmatch(r"\./\w+", word):
            Path(word).write_text(f"#!/bin/sh\nexec {PYTHON} {APP}\n")
            Path(word).chmod(0o755)
        elif re.search(rf"(-c|--core) {word}", line) and "dump" in line:
            dumps.gcore(process).rename(word)
    line = re.sub(r"(-p|--pid) (\d+|PID)", f"-p {process.pid}", line)
    if re.search(rf"({'|'.join(RECORDERS)}) .*-p ", line):
        line = re.sub(r" (-d|--duration) \S+", "", line).replace(" -p ", " -d 0.2 -p ")
    return re.sub(r"\b(CMD|COMMAND)\b", f"{PYTHON} {APP}", line)


def run_examples(examples, scene):
    shutil.copytree(scene[1], ".", dirs_exist_ok=True)
    shutil.copytree(ROOT / "examples", "examples")
    path = f"{BUILD}:/usr/bin:{needs.node().parent}:{os.environ['PATH']}"
    here = str(Path.cwd())
    settings = {"PATH": path, "BROWSER": "true", "TMPDIR": here, "HOME": here}
    for line, may_run in examples:
        check_options(line)
        if may_run and stays_here(line):
            result = subprocess.run(
                ["bash", "-o", "pipefail", "-c", provide(line, scene)],
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=120,
            )
            assert result.returncode == 0, f"{line}\n{result.stderr.decode()}"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples_in(page.read_text()))], ids=lambda p: p.name
)
def test_the_commands_of_a_page(page, scene):
    run_examples(examples_in(page.read_text()), scene)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_the_examples_of_a_help(command, scene):
    text = stackline("help", command).stdout.partition("\nExamples:\n")[2]
    examples = list(examples_in(f"```\n{text}```"))
    assert any(f"stackline {command}" in line for line, _ in examples)
    run_examples(examples, scene)


@pytest.mark.parametrize(
    "line",
    [
        "stackline record -a -d 1",
        "stackline top -ia -- ./app",
        "stackline agent --dir history",
        "stackline agent -p 1 --otlp http://collector:4318",
        "stackline record -o /var/run.sl -- ./app",
        "stackline record -- rm run.sl",
        "perf record -a -o - | stackline import -",
    ],
)
def test_what_reaches_further_is_never_run(line):
    assert not stays_here(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!\w+://)([^)#\s]*)#?([^)\s]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.slow
def test_the_tutorial_finds_what_it_says():
    needs.root()
    page = (ROOT / "docs/tutorial.md").read_text()
    slow, fixed = ROOT / "examples/log_report.py", ROOT / "examples/fixed/log_report.py"
    outputs = [
        stackline("record", "-q", "-o", name, "--", PYTHON, program).stdout
        for name, program in (("before.sl", slow), ("after.sl", fixed))
    ]
    assert outputs[0] == outputs[1] and outputs[0] in page

    report = stackline("report", "before.sl", "--by", "line", "--frames", "python", "--json")
    rows = [row for row in json.loads(report.stdout)["rows"] if row["file"] == str(slow)]
    rows = [row for row in rows if row["function"] not in ("main", "<module>")]
    heaviest = {row["line"] for row in sorted(rows, key=lambda row: -row["total_s"])[:2]}
    assert heaviest == set(map(int, re.findall(r"^- Line (\d+)", page, re.M)))

    diff = stackline("diff", "before.sl", "after.sl", "--json")
    assert json.loads(diff.stdout)["total"]["verdict"] == "faster"
    for sign, program in (("-", slow), ("+", fixed)):
        lines = re.findall(rf"^[{sign}](    .*)", page, re.M)
        assert lines and set(lines) <= set(program.read_text().splitlines())


def test_troubleshooting_quotes_real_messages():
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.[ch]"))
    texts = "\n".join(re.findall(r'"(.*)"', re.sub(r'"[\s\\]*\n\s*"', "", sources)))
    symptoms = re.findall(r"^\| (.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quotes = [quote for symptom in symptoms for quote in re.findall(r"`(.*?)`", symptom)]
    patterns = [".*".join(map(re.escape, quote.split("…"))) for quote in quotes]
    assert patterns
    assert [pattern for pattern in patterns if not re.search(pattern, texts)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_paths_exist(page):
    text = page.read_text()
    from_root = re.findall(r"`((?:src|tests|tools|bench|viewer|packaging)/[\w/.*-]*)`", text)
    layers = "|".join(folder.name for folder in (ROOT / "src").iterdir())
    from_src = re.findall(rf"`((?:{layers})/[\w/]+\.[ch])`", text)
    paths = [*from_root, *(f"src/{path}" for path in from_src)]
    assert [path for path in paths if not any(ROOT.glob(path.replace("NAME", "*")))] == []
