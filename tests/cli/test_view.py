"""stackline view, with a fake browser and a client on loopback. No hosted viewer is contacted."""

import http.client
import os
import pwd
import re
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from support import needs
from support.cli import STACKLINE, stackline
from support.synthetic import Synthetic

ORIGINS = {"firefox": "https://profiler.firefox.com", "perfetto": "https://ui.perfetto.dev"}


@pytest.fixture(autouse=True)
def recording_and_no_desktop(tmp_path, monkeypatch, in_scratch_folder):
    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "SUDO_UID", "SSH_CONNECTION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    save(["main", "work"])


def save(frames):
    made = Synthetic()
    made.samples(made.thread(made.process(1, "/bin/app"), 1, "app"), frames, count=3)
    made.save("stackline.sl")


def exported(name, *options):
    return stackline("export", "-f", name, "-o", "-", *options, text=False).stdout


def fake_browser(name="browser"):
    """A program that writes its user and its arguments to the FIFO "opened" in this folder."""
    Path(name).write_text('#!/bin/sh\necho "$(id -u) $*" >opened\n')
    Path(name).chmod(0o755)
    os.mkfifo("opened")
    Path("opened").chmod(0o666)
    return os.fdopen(os.open("opened", os.O_RDWR))


def test_the_page_is_private_and_honours_the_selection():
    result = stackline("view", "--no-open", "--focus", "absent")
    page = Path(result.stdout.strip())
    assert page.stat().st_mode & 0o777 == 0o600
    assert page.read_bytes() == exported("html", "--focus", "absent") != exported("html")


@pytest.mark.parametrize(
    ("setting", "arguments"),
    [
        ("./browser", "{}"),
        ("./browser --tab '--url=%s' last", "--tab --url={} last"),
        ("./missing::./browser", "{}"),
    ],
)
def test_browser_setting(monkeypatch, setting, arguments):
    Path("a b;$(c)").mkdir()
    monkeypatch.setenv("TMPDIR", "a b;$(c)")
    monkeypatch.setenv("BROWSER", setting)
    with fake_browser() as opened:
        page = stackline("view").stdout.strip()
        assert opened.readline() == f"{os.getuid()} {arguments.format(page)}\n"
    assert Path(page).is_absolute() and Path(page).exists()


def test_xdg_open_is_used_only_on_a_desktop(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
    with fake_browser("xdg-open") as opened:
        result = stackline("view")
        assert re.search(rf"No browser.*scp \S+@\S+:{result.stdout.strip()} ", result.stderr, re.S)
        monkeypatch.setenv("DISPLAY", ":99")
        stackline("view", "--no-open")
        page = stackline("view").stdout
        assert opened.readline() == f"{os.getuid()} {page}"


def test_under_sudo_the_page_and_the_browser_belong_to_the_user(monkeypatch):
    needs.root()
    user = pwd.getpwnam("nobody").pw_uid
    Path.cwd().chmod(0o755)
    monkeypatch.setenv("BROWSER", "./browser")
    with fake_browser() as opened:
        monkeypatch.setenv("SUDO_UID", "4000000")  # No such user.
        assert "No browser" in stackline("view").stderr
        monkeypatch.setenv("SUDO_UID", str(user))
        page = stackline("view").stdout
        assert opened.readline() == f"{user} {page}"
    assert Path(page.strip()).stat().st_uid == user


def test_a_failure_leaves_no_page():
    assert "absent.sl" in stackline("view", "absent.sl", status=1).stderr
    assert "builtin" in stackline("view", "--in", "other", status=2).stderr
    assert os.listdir() == ["stackline.sl"]


class Served:
    def __init__(self, link):
        self.link = link
        self.url = urlsplit(unquote(re.split(r"/from-url/|/#!/\?url=", link)[1]))

    def ask(self, method="GET", path=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.url.port, timeout=60)
        connection.request(method, path or self.url.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.url.port), timeout=60)


@contextmanager
def serve(viewer, stop=signal.SIGINT):
    command = [STACKLINE, "view", "--in", viewer]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        try:
            link = process.stdout.readline().strip()
            if not link:
                error = process.stderr.read()
                assert "already in use" in error, error
                needs.lack("another program has port 9001")
            served = Served(link)
            yield served
            process.send_signal(stop)
            served.messages = process.stderr.read()
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("viewer", ORIGINS)
def test_the_viewer_gets_the_export(monkeypatch, viewer):
    monkeypatch.setenv("BROWSER", "./browser")
    with fake_browser() as opened, serve(viewer) as served:
        assert opened.readline().split()[1] == served.link
        forms = {
            "firefox": r"/from-url/http%3A%2F%2F127\.0\.0\.1%3A\d+%2F[0-9a-f]{32}%2F[\w.]+",
            "perfetto": r"/#!/\?url=http://127\.0\.0\.1:9001/[0-9a-f]{32}/[\w.]+",
        }
        assert re.fullmatch(ORIGINS[viewer] + forms[viewer], served.link)
        for _ in ("load", "reload"):
            status, headers, body = served.ask(Origin=ORIGINS[viewer])
            assert (status, body) == (200, exported(viewer))
            assert headers["Access-Control-Allow-Origin"] == ORIGINS[viewer]
        status, headers, body = served.ask("OPTIONS")
        assert (status, headers["Access-Control-Allow-Private-Network"], body) == (200, "true", b"")


def test_a_busy_port_is_explained():
    with serve("perfetto"):
        error = stackline("view", "--in", "perfetto", status=1).stderr
    assert "127.0.0.1:9001" in error and "export -f perfetto" in error


def test_without_a_browser_it_prints_the_ssh_line():
    with serve("firefox", stop=signal.SIGTERM) as served:
        port = served.url.port
    assert re.search(rf"ssh -N -L {port}:127\.0\.0\.1:{port} \S+@\S+", served.messages)


def test_only_the_token_on_loopback_is_served():
    with serve("firefox") as served, serve("firefox") as other:
        path, port = served.url.path, served.url.port
        assert f" 0100007F:{port:04X} 00000000:0000 0A " in Path("/proc/net/tcp").read_text()
        refused = [
            (404, served.ask(path="/")),
            (404, served.ask(path=other.url.path)),
            (404, served.ask(path=path[:-1])),
            (404, served.ask(path=path + "/../stackline.sl")),
            (405, served.ask("POST")),
            (403, served.ask(Host=f"elsewhere.example:{port}")),
            (403, served.ask(Host="127.0.0.1.elsewhere.example")),
            (403, served.ask(Host="localhost:1@elsewhere.example")),
        ]
        for expected, (status, headers, body) in refused:
            assert (status, body, headers["Access-Control-Allow-Origin"]) == (expected, b"", None)
        assert served.ask(Host="localhost:8000")[0] == 200


@pytest.mark.slow
def test_slow_and_rude_clients_block_nobody():
    save([f"{number}{'x' * 2000}" for number in range(8000)])  # More than a socket holds.
    whole = exported("firefox")
    with serve("firefox") as served, ExitStack() as stack:
        request = f"GET {served.url.path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        slow = stack.enter_context(served.connect())
        for part in (request[:9], request[9:]):
            slow.sendall(part)
        received = slow.recv(1)
        for junk in [b"", b"GET /", b"\0\xff\r\n\r\n", b"x" * 20_000] * 50:
            stack.enter_context(served.connect()).sendall(junk)
        with served.connect() as gone:
            gone.sendall(request)

        assert served.ask()[2] == whole
        received += stack.enter_context(slow.makefile("rb")).read()
        assert received.partition(b"\r\n\r\n")[2] == whole
