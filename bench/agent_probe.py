"""Runs an agent over a command, and measures it from outside."""

import contextlib
import http.server
import json
import os
import re
import subprocess
import threading
import urllib.request
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support import needs
from support.cli import STACKLINE
from support.listing import descriptor_infos, descriptor_links, thread_files

from bench.program_time import program_seconds
from bench.targets import Command, process_cpu_seconds

MAPPED_MAP = r"anon_inode:bpf-map\n.*?Rss:\s*(\d+)"


@dataclass
class Usage:
    cpu_s: float
    kernel_s: float  # In its BPF programs, while the kernel counts that.
    resident_bytes: int
    anonymous_bytes: int
    bpf_bytes: int
    mapped_bpf_bytes: int  # These are among the resident ones too, and a ring's twice.
    descriptors: int
    mappings: int
    wakeups: int


class Agent:
    def __init__(self, process: subprocess.Popen[str], port: int) -> None:
        self.process = process
        self.port = port
        self.proc = Path(f"/proc/{process.pid}")

    def bpf_maps(self) -> list[dict[str, str]]:
        found = {}
        for text in descriptor_infos(self.process.pid):
            fields = dict(re.findall(r"^(\w+):\s*(.*)", text, re.MULTILINE))
            if "map_type" in fields:
                found[fields["map_id"]] = fields
        return list(found.values())

    def map_entries(self) -> int:
        """Of its hash maps. The others are arrays and rings, whose size is fixed."""
        dump = [needs.tool("bpftool"), "-j", "map", "dump", "id"]
        hashes = [fields["map_id"] for fields in self.bpf_maps() if fields["map_type"] == "1"]
        return sum(len(json.loads(subprocess.check_output([*dump, each]))) for each in hashes)

    def descriptor_kinds(self) -> Counter[str]:
        return Counter(re.sub(r"\d+", "N", link) for link in descriptor_links(self.process.pid))

    def usage(self) -> Usage:
        status = (self.proc / "status").read_text()
        kilobytes = {name: int(size) for name, size in re.findall(r"(\w+):\s*(\d+) kB", status)}
        threads = "".join(thread_files(self.process.pid, "status").values())
        smaps = (self.proc / "smaps").read_text()
        return Usage(
            cpu_s=process_cpu_seconds(self.process.pid),
            kernel_s=program_seconds("".join(descriptor_infos(self.process.pid)), r"\d+"),
            resident_bytes=1024 * kilobytes["VmRSS"],
            anonymous_bytes=1024 * kilobytes["RssAnon"],
            bpf_bytes=sum(int(fields["memlock"]) for fields in self.bpf_maps()),
            mapped_bpf_bytes=1024 * sum(map(int, re.findall(MAPPED_MAP, smaps, re.DOTALL))),
            descriptors=len(list((self.proc / "fd").iterdir())),
            mappings=len((self.proc / "maps").read_text().splitlines()),
            wakeups=sum(map(int, re.findall(r"\nvoluntary_ctxt_switches:\s*(\d+)", threads))),
        )

    def metrics(self) -> dict[str, float]:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.port}/metrics", timeout=30) as reply:
            lines = reply.read().decode().splitlines()
        return {line.split()[0]: float(line.split()[1]) for line in lines if line[0] != "#"}


@contextlib.contextmanager
def agent(options: Command, command: Command) -> Iterator[Agent]:
    """From the moment that it is sampling. The command's output is the process's `stdout`."""
    line: Command = [STACKLINE, "agent", "--engine", "bpf", "--metrics-port", "0", *options]
    pipe = subprocess.PIPE
    env = {"PATH": os.environ["PATH"]}  # No backend and no proxy of the user's.
    with subprocess.Popen(
        [*line, "--", *command], stdout=pipe, stderr=pipe, text=True, env=env
    ) as run:
        try:
            assert run.stderr
            log = ""
            while "stackline: profiling" not in log and run.poll() is None:
                log += run.stderr.readline()
            port = re.search(r"127\.0\.0\.1:(\d+)\n", log)
            if not port:
                raise RuntimeError(f"the agent did not start: {log}")
            yield Agent(run, int(port[1]))
        finally:
            run.terminate()


class Sink(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


@contextlib.contextmanager
def sink() -> Iterator[str]:
    """The URL of a server on loopback that accepts every request."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Sink) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
