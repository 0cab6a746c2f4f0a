"""Loopback stand-ins for the agent's backends, and a driver that delivers chosen recordings.

A Server keeps what it acknowledged. The read_* functions hold such a request to its protocol's
rules and default limits, and give its samples.
"""

import contextlib
import email
import gzip
import json
import os
import re
import socket
import socketserver
import subprocess
import threading
import time
from datetime import datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import zstandard

from support import otlp, readers
from support.cli import BUILD
from support.record import running, wait_for
from support.synthetic import one_thread

STALL, HANG_UP = "stall", "hang up"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 120

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            return
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        request = SimpleNamespace(
            path=url.path, query=query, headers=self.headers, body=body, time=time.monotonic()
        )
        reply = self.server.answer(request)
        if reply == STALL:
            self.rfile.read(1)
        if reply in (STALL, HANG_UP):
            self.close_connection = True
            return
        status, headers, text = reply
        self.send_response(status)
        for name, value in {"Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


class Server(socketserver.ThreadingTCPServer):
    """Gives `replies` in turn, then `usual`. Each is a status, (status, headers, body), STALL or
    HANG_UP. Connections are refused until listen()."""

    daemon_threads = True

    def __init__(self, replies, usual, tls, path):
        self.address_family = socket.AF_UNIX if path else socket.AF_INET
        super().__init__(path or ("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.replies, self.usual, self.tls = list(replies), usual, tls
        self.attempts, self.accepted = [], []
        self.thread = threading.Thread(target=self.serve_forever, args=[0.01])
        self.port = None if path else self.server_address[1]
        self.url = f"unix://{path}" if path else f"http{'s' * bool(tls)}://127.0.0.1:{self.port}"

    def listen(self):
        self.server_activate()
        self.thread.start()

    def finish_request(self, request, address):
        with contextlib.suppress(OSError):
            stream = self.tls.wrap_socket(request, server_side=True) if self.tls else request
            with stream:
                super().finish_request(stream, address)

    def answer(self, request):
        reply = self.replies.pop(0) if self.replies else self.usual
        reply = reply(request) if callable(reply) else reply
        reply = (reply, {}, b"") if isinstance(reply, int) else reply
        if isinstance(reply, tuple) and reply[0] // 100 == 2:
            self.accepted.append(request)
        self.attempts.append(request)
        return reply


@contextlib.contextmanager
def server(*replies, usual=200, tls=None, path=None, listening=True):
    with Server(replies, usual, tls, path) as made:
        if listening:
            made.listen()
        try:
            yield made
        finally:
            if made.thread.is_alive():
                made.shutdown()


def read_otlp(request):
    assert request.path.endswith("/v1development/profiles")
    assert request.headers["Content-Type"] == "application/x-protobuf"
    is_plain = "Content-Encoding" not in request.headers
    assert is_plain or request.headers["Content-Encoding"] == "gzip"
    data = request.body if is_plain else gzip.decompress(request.body)
    assert len(data) <= 20 << 20
    return otlp.samples(otlp.decode(data))


def read_pprof(data):
    """The types, the start and the samples, as `go tool pprof` sees them."""
    Path("body.pprof").write_bytes(data)
    raw = readers.go_pprof("body.pprof", "-raw")
    head, types, listed, places = re.fullmatch(
        r"(.*?)\nSamples:\n(.*?)\n(.*?)^Locations\n(.*?)^Mappings\n.*", raw, re.S | re.M
    ).groups()
    names = {}
    for number, name in re.findall(
        r"^ *(?:(\d+): 0x0 (?:M=\d+ )?)?(.*) \S*:\d+.* s=", places, re.M
    ):
        if number:
            location = names[number] = []
        location.append(name)
    found = []
    for numbers, ids, rest in re.findall(r"^([ \d]+): (.*)\n((?: {16}\D.*\n)*)", listed, re.M):
        values = [int(number) for number in numbers.split()]
        stack = tuple(name for number in ids.split() for name in names[number])[::-1]
        labels = dict(re.findall(r" *(.+?):\[(.*?)\]", rest))
        found.append(
            SimpleNamespace(
                stack=stack, value=values[0], weight=values[-1], values=values, labels=labels
            )
        )
    return types.replace("[dflt]", "").split(), re.search(r"Time: (.*)", head)[1], found


def read_pyroscope(request):
    assert request.path == "/ingest" and request.query["format"] == "pprof"
    service, listed = re.fullmatch(r"([\w./-]+)\{([^{}]*)\}", request.query["name"], re.A).groups()
    series = dict(pair.split("=", 1) for pair in listed.split(","))
    series |= {"service_name": service, "__name__": "", "__delta__": "", "pyroscope_spy": ""}
    assert time.time() - 3600 < int(request.query["from"]) < int(request.query["until"])
    assert int(request.query["until"]) < time.time() + 600
    # A profile may have 4 MiB, but the limit on the rate never lets more than this through.
    assert len(gzip.decompress(request.body)) <= 2 << 20
    types, start, found = read_pprof(request.body)
    assert not any("-" in name for name in types) and len(found) <= 16000
    for sample in found:
        sample.labels |= series
        sample.types, sample.start = types, start
        assert len(sample.labels) <= 30 and len(sample.stack) <= 1000
    for key, value in {pair for sample in found for pair in sample.labels.items()}:
        assert re.fullmatch(r"[A-Za-z_]\w{0,1023}", key, re.A) and len(value.encode()) <= 2048
    return found


DATADOG_TYPES = {
    "cpu.pprof": [["cpu-samples/count", "cpu-time/nanoseconds"]],
    "memory.pprof": [
        ["alloc-samples/count", "alloc-space/bytes", "inuse-objects/count", "inuse-space/bytes"],
        ["alloc-space/bytes"],
    ],
}


def read_datadog(request):
    assert request.path == (
        "/api/v2/profile" if "DD-API-KEY" in request.headers else "/profiling/v1/input"
    )
    head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
    form = email.message_from_bytes(head + request.body)
    assert form.get_content_type() == "multipart/form-data" and not form.defects
    parts = {
        (part.get_param("name", header="Content-Disposition"), part.get_filename()): part
        for part in form.get_payload()
    }
    event = json.loads(parts["event", "event.json"].get_payload(decode=True))
    assert (event["version"], event["family"]) == ("4", "ebpf")
    (name,) = event["attachments"]
    assert parts.keys() == {("event", "event.json"), (name, name)}
    start, end = (datetime.fromisoformat(event[key]) for key in ("start", "end"))
    assert start.tzinfo and start <= end
    tags = event["tags_profiler"].split(",")
    assert all(0 < len(tag) <= 200 for tag in tags)
    packed = parts[name, name].get_payload(decode=True)
    types, _, found = read_pprof(zstandard.decompress(packed))
    assert types in DATADOG_TYPES[name]
    for sample in found:
        sample.types = types
        sample.tags, sample.span = tags, (start.timestamp(), end.timestamp())
    return found


READERS = {"otlp": read_otlp, "pyroscope": read_pyroscope, "datadog": read_datadog}


def received(backend, made):
    return [sample for request in made.accepted for sample in READERS[backend](request)]


def interval(function, count=3, age_s=0):
    """The path of a recording of this moment, with that many samples in one function."""
    start_ns = time.time_ns() - age_s * 10**9
    return one_thread({function: count}, start_unix_ns=start_ns).save(f"{function}.sl")


class Delivery:
    def __init__(self, process):
        self.process = process

    @property
    def log(self):
        return Path("delivery.log").read_text()

    def tell(self, *lines):
        print(*lines, sep="\n", file=self.process.stdin, flush=True)

    def counters(self):
        self.tell("count")
        return json.loads(self.process.stdout.readline())

    def await_count(self, backend, name, least):
        wait_for(lambda: self.counters()[backend][name] >= least)

    def finish(self):
        """The last counters, with the log as "log"."""
        output, _ = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, self.log
        return json.loads(output) | {"log": self.log}


TOOL = BUILD / "tests/bin/tool_delivery"


@contextlib.contextmanager
def delivery(*options, env=None, spool=("--spool", "spool"), **more):
    """The agent's delivery alone. Its patience is long unless `env` says otherwise."""
    settings = os.environ | {"STACKLINE_DELIVERY_TIMEOUT_MS": "100000"} | (env or {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        Path("delivery.log").open("w") as log,
        running(TOOL, *spool, *options, env=settings, stderr=log, **pipes, **more) as process,
    ):
        yield Delivery(process)


def deliver(recordings, *options, **more):
    with delivery(*options, **more) as made:
        for path in recordings:
            made.tell(path)
        return made.finish()
