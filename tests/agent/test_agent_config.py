"""The agent's settings, and the files that run it as a service. Nothing is sampled here."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import needs
from support.cli import ROOT, STACKLINE, stackline

PACKAGING = ROOT / "packaging"


def check(text, *options, status=0):
    Path("agent.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
    return stackline("agent", "--check", "--config", "agent.conf", *options, status=status).stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("intervall = 5s", 'unknown setting "intervall"\n  Did you mean "interval"?'),
        ("colour = blue", 'unknown setting "colour"\n  The settings are'),
        ("interval = 5 seconds", 'interval takes a time such as 2, 1.5s, 200ms or 5m, not "5 se'),
        ("interval = 2h", "interval must be from 100ms to 1h"),
        ("max-disk = lots", 'max-disk takes a size such as 500M or 2G, not "lots"'),
        ("max-disk = 1,5G", "max-disk takes a size"),
        ("max-disk = 500", "max-disk must be at least 64K"),
        ("rate = 0", "rate takes a whole number"),
        ("engine = dtrace", "engine takes auto|bpf|perf|ptrace"),
        ("idle = maybe", 'idle takes yes or no, not "maybe"'),
        ("label = production", "label takes KEY=VALUE"),
        ("metrics-port = 70000", "metrics-port takes a whole number from 0 to 65535"),
        ("otlp = ftp://127.0.0.1", "otlp: "),
        ("dir = elsewhere", "dir was already set on line 2"),
        ("config = other.conf", "config is only for the command line"),
        ("interval: 5s", 'expected "name = value"'),
        ("--interval 5s", 'expected "name = value"'),
        ("interval =  # later", "interval has no value"),
        ('label = "a=b', "the closing quote is missing"),
        ('label = "a"=b', "there is text after the closing quote"),
        ("label = “a=b”", "the value begins with a typographic quote"),
        ("spool = ~/spool", "~ and variables are not expanded in this file"),
        ("spool = ${HOME}/spool", "~ and variables are not expanded in this file"),
        ("[agent]", "this file has no sections"),
        ("label = a=\0", "this is not UTF-8 text"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_mistake_is_named_with_its_line(line, message, ending):
    text = ending.join(["# The history.", "dir = history", "", line, "and another mistake"])
    assert f"stackline: agent.conf:4: {message}" in check(text, status=2)


@pytest.mark.parametrize("comment", [" # often", " ; often", "\t;often"])
def test_a_comment_can_follow_a_value(comment):
    assert check(f"dir = '~/a ; b'{comment}\ninterval = 5s{comment}") == ""
    assert 'not "5s;6s"' in check(f"dir = a\ninterval = 5s;6s{comment}", status=2)


def test_two_targets_are_a_mistake():
    assert "agent.conf:3: only one of" in check("dir = a\npid = 1\nall = yes", status=2)


def test_a_broken_line_is_not_repeated():
    assert "s3cret" not in check("pyroscope https://me:s3cret@127.0.0.1", status=2)


def test_a_check_touches_nothing():
    assert check("dir = history\nmax-disk = 1.5 GiB\nidle = off") == ""
    assert not Path("history").exists()


def test_the_profiles_must_go_somewhere():
    assert "say where the profiles go" in check("rate = 5", status=2)


def test_a_missing_file_is_named():
    errors = stackline("agent", "--check", "--config", "absent.conf", status=2).stderr
    assert "cannot read absent.conf: No such file" in errors


def test_the_example_is_right_with_every_line_switched_on():
    example = (PACKAGING / "systemd/agent.conf").read_text()
    check(example)
    check(re.sub(r"^#(\w)", r"\1", example, flags=re.MULTILINE))


@pytest.mark.slow
def test_systemd_accepts_the_unit():
    unit = (PACKAGING / "systemd/stackline-agent.service").read_text()
    Path("agent.service").write_text(unit.replace("/usr/bin/stackline", str(STACKLINE)))
    verify = [needs.tool("systemd-analyze"), "verify", "--man=no", "./agent.service"]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert result.returncode == 0
    assert "agent.service" not in result.stdout + result.stderr


@pytest.mark.slow
def test_the_daemon_set_fits_the_schema_and_the_agent():
    tools = Path(needs.pip("kubernetes-validate", "kubernetes-validate==1.37.0")) / "bin"
    manifest = PACKAGING / "kubernetes/daemonset.yaml"
    subprocess.run([tools / "kubernetes-validate", "--strict", manifest], check=True)
    arguments = re.findall(r"^ +- (--\S+)$", manifest.read_text(), re.MULTILINE)
    assert arguments
    stackline("agent", "--check", *arguments)


def test_the_image_runs_a_command_that_the_agent_takes():
    dockerfile = (PACKAGING / "docker/Dockerfile").read_text()
    words = re.search(r"^CMD \[(.*)\]", dockerfile, re.MULTILINE)[1].replace(",", "")
    stackline("agent", "--check", *shlex.split(words))


@pytest.mark.slow
def test_the_image_has_the_libraries_that_the_program_needs():
    dockerfile = (PACKAGING / "docker/Dockerfile").read_text()
    headers = subprocess.check_output([needs.tool("readelf"), "-d", STACKLINE], text=True)
    libraries = re.findall(r"NEEDED.*\[(.*)\]", headers)
    owners = subprocess.check_output(
        ["dpkg", "-S", *(f"*/{name}" for name in libraries)], text=True
    )
    packages = set(re.findall(r"^(\S+):amd64: ", owners, re.MULTILINE))
    assert "libbpf1" in packages
    assert packages - {"libc6", "libtinfo6"} <= set(dockerfile.split())
