"""Runs `stackline agent`, and makes folders like an agent's."""

import contextlib
import http.client
import re
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from support import engines
from support.cli import STACKLINE
from support.record import running, wait_for
from support.synthetic import one_thread


class Agent:
    def __init__(self, process, log_path):
        self.process = process
        self.log_path = log_path

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def port(self):
        return int(re.search(r"http://127\.0\.0\.1:(\d+)", self.log)[1])

    def request(self, path, method="GET"):
        """The status and the body."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 60)) as server:
            server.request(method, path)
            reply = server.getresponse()
            return reply.status, reply.read().decode()

    def metrics(self):
        """{name: value}, with labels' values after the name."""
        rows = re.findall(r"^(\w+)(\S*) (\S+)$", self.request("/metrics")[1], re.MULTILINE)
        return {
            " ".join([name, *re.findall(r'"(.*?)"', labels)]): float(value)
            for name, labels, value in rows
        }

    def await_intervals(self, count):
        wanted = self.metrics()["stackline_intervals_total"] + count
        wait_for(lambda: self.metrics()["stackline_intervals_total"] >= wanted)

    def stop(self):
        self.process.terminate()
        return self.process.wait(timeout=60)


@contextlib.contextmanager
def agent(*arguments, prefix=(), **options):
    """From the moment that it is sampling. The arguments must name a target."""
    engines.need_rights()
    log_path = Path("agent.log").resolve()
    command = *prefix, STACKLINE, "agent", "--metrics-port", "0", *arguments
    with log_path.open("w") as log, running(*command, stderr=log, **options) as process:
        made = Agent(process, log_path)
        wait_for(lambda: "stackline: profiling" in made.log or process.poll() is not None)
        assert "stackline: profiling" in made.log, made.log
        yield made


def resting():
    """A process for an agent to attach to."""
    return running("sleep", "120", stdin=subprocess.DEVNULL)


def history_name(start_s, length_s):
    return f"{datetime.fromtimestamp(start_s, UTC):%Y%m%dT%H%M%S.%f}Z-{length_s * 1000}ms.sl"


def add_interval(folder, start_s, function, length_s=10):
    """With one sample in that function at each whole second."""
    made = one_thread({function: length_s}, rate=1, start_unix_ns=start_s * 10**9)
    Path(folder).mkdir(exist_ok=True)
    return made.save(Path(folder, history_name(start_s, length_s)))
