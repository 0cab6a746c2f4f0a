"""The .deb's unit under a real systemd, on the whole system of a QEMU guest."""

import json
import subprocess

import pytest
from support import debian_guest
from support.cli import BUILD, ROOT, stackline_json
from support.record import Recorded, compile_c

pytestmark = [pytest.mark.slow, pytest.mark.full, pytest.mark.timeout(1800)]

SYSTEM = "linux-image-cloud-amd64", "busybox-static", "systemd", "dash", "coreutils"
POD, DOCKER, NAMELESS = ("a1" * 32, "b2" * 32, "c3" * 32)
PROGRAMS = "in_unit", "declares", "in_pod", "in_docker", "nameless", "loose"
UNITS = "etc/systemd/system"


def unit(program, *lines):
    start = f"ExecStart=/usr/local/bin/{program} work 250000"
    return "\n".join(["[Service]", "Type=exec", "User=ada", "Nice=19", start, *lines, ""])


TEXTS = {
    "init": "#!/bin/sh\nexec /usr/lib/systemd/systemd --unit=script.service\n",
    "etc/passwd": "root:x:0:0::/:/bin/sh\nada:x:1234:1234::/:/bin/sh\n",
    "etc/group": "root:x:0:\nada:x:1234:\n",
    "etc/machine-id": "5a" * 16 + "\n",
    f"{UNITS}/script.service": "[Service]\nExecStart=/run-script\n",
    f"{UNITS}/shop.service": unit("in_unit"),
    f"{UNITS}/billing@.service": unit("declares", "Environment=OTEL_SERVICE_NAME=invoices"),
    f"var/log/containers/web-7_prod_front-{POD}.log": "",
    f"var/lib/docker/containers/{DOCKER}/config.v2.json": json.dumps(
        {"ID": DOCKER, "Name": "/cache", "Driver": "overlay2"}, separators=(",", ":")
    ),
}

SCRIPT = f"""
enter() {{
    mkdir -p /sys/fs/cgroup/$1
    sh -c "echo 0 > /sys/fs/cgroup/$1/cgroup.procs; exec nice -n 19 $2 work 250000" &
}}
echo 'interval = 2s' >> /etc/stackline/agent.conf
systemctl start shop stackline-agent
enter kubepods.slice/kubepods-pod1.slice/cri-containerd-{POD}.scope in_pod
until ls /var/lib/stackline/*.sl || ! systemctl is-active stackline-agent; do sleep 1; done

systemctl start billing@1
enter system.slice/docker-{DOCKER}.scope in_docker
enter machine.slice/libpod-{NAMELESS}.scope nameless
enter user.slice/session-1.scope loose
for name in {" ".join(PROGRAMS)}; do
    until stackline export /var/lib/stackline/ -f folded | grep -q "^$name;.*;work;"
    do systemctl is-active stackline-agent || break; sleep 1; done
done
grep -E '^(Uid|CapEff)' /proc/$(systemctl show -P MainPID stackline-agent)/status > status
systemctl stop stackline-agent
systemctl show -P Result stackline-agent > result
journalctl -u stackline-agent > journal
cp -r /var/lib/stackline/ history

stackline record -a --process '^in_(unit|pod)$|ameless work' -r 99 -d 4 -o chosen.sl
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("systemd")
    subprocess.run([ROOT / "packaging/deb.sh", BUILD, folder], check=True)
    subprocess.run(["dpkg-deb", "-x", *folder.glob("*.deb"), folder / "deb"], check=True)
    program = compile_c("portable/frames.c", output=folder / "frames")
    files = {"usr": folder / "deb/usr", "etc": folder / "deb/etc"}
    files |= {f"usr/local/bin/{name}": program for name in PROGRAMS}
    root = debian_guest.unpacked("systemd", "amd64", *SYSTEM, *debian_guest.SYSTEM_LIBRARIES)
    disk = debian_guest.disk_of(root)
    return debian_guest.run("amd64", root, disk, SCRIPT, folder, files, texts=TEXTS)


def by_program(info):
    return {
        process["exe"].rpartition("/")[2]: process
        for process in info["processes"]
        if process["exe"]
    }


def test_the_unit_names_the_code_of_another_users_process(out):
    log = (out / "log").read_text()[-2000:] + (out / "journal").read_text()
    assert (out / "result").read_text() == "success\n", log
    assert (out / "status").read_text().split()[1] not in ("0", "1234")
    made = Recorded(out / "history")
    assert made.info["engine"] == "bpf"
    for program in PROGRAMS:
        assert made.count(program, "_start", "main", "work"), log


def test_each_process_has_its_service(out):
    processes = by_program(stackline_json("info", out / "history"))
    keys = "service", "container_name", "pod", "pod_namespace"
    assert {name: tuple(processes[name][key] for key in keys) for name in PROGRAMS} == {
        "in_unit": ("shop", "", "", ""),
        "declares": ("invoices", "", "", ""),
        "in_pod": ("front", "front", "web-7", "prod"),
        "in_docker": ("cache", "cache", "", ""),
        "nameless": (NAMELESS[:12], "", "", ""),
        "loose": ("", "", "", ""),
    }


def test_process_chooses_by_name_and_by_command_line(out):
    made = Recorded(out / "chosen.sl")
    assert {stack[0] for stack in made.stacks()} == {"in_unit", "in_pod", "nameless"}
    assert set(by_program(made.info)) == {"in_unit", "in_pod", "nameless"}
