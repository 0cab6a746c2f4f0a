"""The agent names kernel frames without CAP_BPF, or says why it cannot."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import needs
from support.cli import ROOT, STACKLINE, folded

PACKAGING = ROOT / "packaging"


def granted(file="systemd/stackline-agent.service"):
    text = (PACKAGING / file).read_text()
    return set(re.findall(r"CAP_(\w+)", " ".join(re.findall(r"^Ambient.*", text, re.M))))


def test_every_way_to_run_the_agent_grants_the_same():
    unit = (PACKAGING / "systemd/stackline-agent.service").read_text()
    daemonset = (PACKAGING / "kubernetes/daemonset.yaml").read_text()
    docker = re.search(r"docker run .*?```", (ROOT / "docs/agent.md").read_text(), re.S)[0]
    assert set(re.findall(r"CAP_(\w+)", re.search("BoundingSet=.*", unit)[0])) == granted()
    assert set(re.search(r"add: \[(.*)\]", daemonset)[1].split(", ")) == granted()
    assert set(re.findall(r"--cap-add (\w+)", docker)) == granted()


@pytest.mark.parametrize("dropped", [{"BPF"}, {"BPF", "SYSLOG"}], ids=["unit", "no-syslog"])
def test_kernel_frames_have_names_or_the_log_has_the_cause(dropped):
    needs.root()
    names = granted() | granted("systemd/perf-paranoid.conf")
    listed = ",".join(f"+{name.lower()}" for name in names - dropped)
    user = [needs.tool("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    user += [f"--bounding-set=-all,{listed}", f"--inh-caps={listed}", f"--ambient-caps={listed}"]
    symbols = subprocess.check_output([*user, "grep", "-m1", " vfs_read$", "/proc/kallsyms"])
    is_hidden = int(symbols.split()[0], 16) == 0
    if "SYSLOG" not in dropped:
        assert is_hidden == (Path("/proc/sys/kernel/kptr_restrict").read_text() == "2\n")

    Path("history").mkdir()
    shutil.chown("history", 65534)
    agent = STACKLINE, "agent", "--engine", "perf", "--dir", "history", "-r", "499"
    command = "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"
    result = subprocess.run(
        [*user, *agent, "--", *command], capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 0, result.stderr
    frames = {frame for stack in folded("history") for frame in stack}
    assert ("vfs_read_[k]" in frames) != is_hidden
    assert result.stderr.count("CAP_SYSLOG") == is_hidden
