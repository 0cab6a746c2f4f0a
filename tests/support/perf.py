"""Runs Linux's perf, and takes its files apart."""

import re
import struct
import subprocess
from pathlib import Path
from typing import NamedTuple

from support import needs

MMAP, SAMPLE, ATTR, END_OF_ROUND, FEATURE = 1, 9, 64, 68, 80
PIPE_HEADER = b"PERFILE2" + struct.pack("<Q", 16)


def command(*options, events=("cpu-clock",), cache=None):
    """The start of a `perf record` line. With `cache`, perf keeps its copies of files there."""
    where = ["--buildid-dir", Path(cache).resolve()] if cache else []
    chosen = [word for event in events for word in ("-e", event)]
    # The rings hold a whole run, so that a late perf loses nothing.
    flags = ["-q", "-m", "4M", "--no-bpf-event", *([] if cache else ["--no-buildid-cache"])]
    return [needs.tool("perf"), *where, "record", *flags, *chosen, *map(str, options)]


def record(*options, path="perf.data", pipe=False, **more):
    """`options` end in the command to record."""
    needs.root()
    line = command("-o", "-" if pipe else path, *options, **more)
    result = subprocess.run(line, capture_output=True, timeout=300)
    assert result.returncode == 0, result.stderr
    if pipe:
        Path(path).write_bytes(result.stdout)
    return Path(path)


class Sample(NamedTuple):
    pid: int
    tid: int
    time_ns: int
    event: str
    frames: list  # (name, file), root first.


def run_script(path, *options):
    line = [needs.tool("perf"), "script", "-i", path, *options]
    return subprocess.run(line, capture_output=True, text=True, check=True, timeout=300).stdout


def script(path):
    """The samples, as `perf script` prints them. They must have been recorded with callers."""
    text = run_script(path, "--ns", "--no-inline", "-F", "pid,tid,time,event,ip,sym,dso")
    samples = []
    for block in text.split("\n\n")[:-1]:
        pid, tid, seconds, ns, event = re.match(
            r"\s*(\d+)/(\d+) +(\d+)\.(\d+): +(\S+):", block
        ).groups()
        frames = re.findall(r"^\t *\w+ (.*) \((.*)\)$", block, re.M)[::-1]
        samples.append(Sample(int(pid), int(tid), int(seconds + ns), event, frames))
    return samples


def symbol_addresses(program):
    """{name: ELF address}, by nm."""
    text = subprocess.run(["nm", program], capture_output=True, text=True, check=True).stdout
    return {name: int(value, 16) for value, name in re.findall(r"^(\w+) . (\S+)$", text, re.M)}


class Record(NamedTuple):
    type: int
    misc: int
    body: bytes

    def __bytes__(self):
        return struct.pack("<IHH", self.type, self.misc, 8 + len(self.body)) + self.body


def read_pipe(path):
    data, at, records = Path(path).read_bytes(), len(PIPE_HEADER), []
    while at < len(data):
        kind, misc, size = struct.unpack_from("<IHH", data, at)
        records.append(Record(kind, misc, data[at + 8 : at + size]))
        at += size
    return records


def write_pipe(path, records):
    Path(path).write_bytes(PIPE_HEADER + b"".join(map(bytes, records)))
    return Path(path)
