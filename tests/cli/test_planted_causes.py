"""Each program has one cause of slowness, on the line that ends in "cause". A new user records it
with no option. The summary, or the one command that it suggests, must have that in its first five
rows."""

import contextlib
import http.client
import http.server
import re
import shlex
import shutil
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import frameworks, tasks
from support.cli import folded, stackline, stackline_json
from support.record import WORKLOADS, compile_c, record, recording, wait_for

pytestmark = pytest.mark.slow

PLANTED = WORKLOADS / "planted"
SOCKET = "server.sock"


def cause(name):
    lines = (PLANTED / name).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(" cause"))


def first_rows(text):
    return "\n".join(re.findall(r"^ +[-+<]?\d[\d.]*(?:%| +\d| m?s ).*", text, re.MULTILINE)[:5])


def suggestion(summary):
    return shlex.split(re.search(r"^Next: .*, or stackline (.*)", summary, re.MULTILINE)[1])


def get(path):
    with contextlib.closing(http.client.HTTPConnection("localhost", timeout=60)) as connection:
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(60)
        connection.sock.connect(SOCKET)
        connection.request("GET", path)
        assert connection.getresponse().status == 200


def listens():
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(SOCKET) == 0


def serve(arguments, paths, clients=1, **options):
    """The summary of `record ARGUMENTS`, whose server is asked for each path and then stopped."""
    Path(SOCKET).unlink(missing_ok=True)
    with recording("-d", "100", *arguments, **options) as recorder:
        try:
            wait_for(listens)
            with ThreadPoolExecutor(clients) as pool:
                list(pool.map(get, paths))
        finally:
            recorder.send_signal(signal.SIGTERM)
            summary = recorder.communicate(timeout=60)[1]
    return summary


def serve_and_follow(command, paths, **options):
    """What the user sees after doing as a first summary says, which is to record the waits."""
    then = suggestion(serve(["--", *command], paths, **options))
    assert then[:2] == ["record", "--idle"]
    return serve(then[1:], paths, **options)


def gunicorn(*arguments):
    return [
        frameworks.program("gunicorn"),
        "--no-control-socket",
        "-b",
        f"unix:{SOCKET}",
        *arguments,
    ]


def uvicorn():
    return [frameworks.program("uvicorn"), "--log-level", "error", "--uds", SOCKET, "api:app"]


def test_an_n_plus_one_in_a_django_view_that_is_installed_in_site_packages():
    site = Path("lib/python3.11/site-packages").absolute()
    shutil.copytree(PLANTED / "shop", site / "shop")
    summary = serve(
        ["--", *gunicorn("shop.wsgi")],
        ["/orders", "/customers"] * 30,
        env=frameworks.environment(site),
    )
    line = cause("shop/views.py")
    assert re.match(rf".* order_list \(shop/views.py\)\n.*`- line {line}, in ", first_rows(summary))
    rows = stackline_json("annotate", "order_list", "test.sl")["rows"]
    assert max(rows, key=lambda row: row["total_samples"])["text"].endswith("# cause")


def test_a_blocking_call_in_fastapi():
    paths = ["/quote", "/health", "/health"] * 30
    summary = serve_and_follow(uvicorn(), paths, clients=4, env=frameworks.environment(PLANTED))
    assert re.search(rf"\(!\).* quote \(api.py:{cause('api.py')}\)", first_rows(summary)), summary


class Upstream(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(float(self.path[1:]))
        self.send_response_only(200)
        self.end_headers()


def test_a_slow_upstream_call_under_gevent():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Upstream) as upstream:
        threading.Thread(target=upstream.serve_forever, args=[0.05], daemon=True).start()
        address = f"http://127.0.0.1:{upstream.server_port}"
        summary = serve_and_follow(
            gunicorn("-k", "gevent", "gateway"),
            ["/"] * 24,
            clients=4,
            env=frameworks.environment(PLANTED, UPSTREAM=address),
        )
        upstream.shutdown()
    assert "load_prices (gateway.py)" in first_rows(summary).split("\n")[0], summary
    assert "Contending" not in summary, "gevent's idle threads wait at Python's locks"
    rows = stackline_json("annotate", "load_prices", "test.sl", "--measure", "task")["rows"]
    assert max(rows, key=lambda row: row["total_s"])["line"] == cause("gateway.py")


def test_a_slow_import():
    summary = record(frameworks.program(), PLANTED / "tool.py").stderr
    assert f"line {cause('tool.py')}, in <module> (fastapi/__init__.py)" in first_rows(summary), (
        summary
    )

    def longest_run():
        """Of frames of the import machinery."""
        stacks = folded("test.sl")
        marks = ["".join("x" if "importlib._bootstrap" in f else " " for f in s) for s in stacks]
        return max(map(len, " ".join(marks).split()))

    assert longest_run() == 1
    assert any(
        "_load_unlocked" in f for stack in folded("test.sl", "--frames", "all") for f in stack
    )


def test_one_slow_request_in_500():
    paths = [f"/items/{number}" for number in range(500)]
    summary = serve(["--", *uvicorn()], paths, env=frameworks.environment(PLANTED))
    assert "GET /items/337" in first_rows(stackline(*suggestion(summary)).stdout).split("\n")[0]
    assert "context_run" not in summary.partition("Module")[0], "it is the package's, and not own"
    slowest = stackline_json("report", "test.sl", "--by", "zone", "--slowest", "1")["rows"]
    assert [(row["text"], row["labels"]) for row in slowest] == [
        ("GET /items/337", {"item": "337"})
    ]
    assert slowest[0]["duration_s"] >= 0.6


def test_a_contended_mutex_beside_an_idle_pool():
    program = compile_c("planted/contended.cc", "-g", compiler="g++")
    result = stackline(*suggestion(record(program).stderr))
    waiting = f"append_to_journal (contended.cc:{cause('contended.cc')})"
    assert waiting in first_rows(result.stderr), result.stderr
    assert "await_work" not in result.stderr.partition("Idle, ")[0]
    lock = stackline_json("report", "test.sl", "--by", "lock")["rows"][0]
    assert (lock["address"], lock["holder_function"]) == (
        int(result.stdout, 16),
        "append_to_journal",
    )


def test_a_go_handler_that_sleeps():
    command = [tasks.go_program(PLANTED / "sleepy.go"), SOCKET]
    summary = serve_and_follow(command, ["/checkout", "/health"] * 16, clients=4)
    assert "main.checkout" in first_rows(summary), summary


def test_a_regression_under_diff():
    for name in ("fast", "slow"):
        record(frameworks.program(), PLANTED / "render.py", name, output=f"{name}.sl")
    result = stackline("diff", "fast.sl", "slow.sl", "--fail-above", "20", status=1)
    assert "render_header (render.py)" in first_rows(result.stdout).split("\n")[0], result.stdout
    assert "render_header" in result.stderr
