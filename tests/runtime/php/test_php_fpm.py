"""PHP-FPM under load. Its pages differ only in their names, so their addresses recur."""

import contextlib
import itertools
import re
import socket
import struct
import threading
from pathlib import Path

import pytest
from support import needs, replay
from support.cli import samples
from support.runtimes import php

pytestmark = pytest.mark.slow

PAGES = range(10, 30)
PAGE = """<?php
require "{library}/PhpParser/autoload.php";
require "shared.php";
class Page{number} {{ use Formats; }}
function serve{number}() {{ echo (new Page{number})->format("{library}/PhpParser/Comment.php"); }}
serve{number}();
"""
SHARED = """<?php
trait Formats {
    function format($path) {
        $parser = (new PhpParser\\ParserFactory)->create(PhpParser\\ParserFactory::ONLY_PHP7);
        $tree = $parser->parse(file_get_contents($path));
        return (new PhpParser\\PrettyPrinter\\Standard)->prettyPrintFile($tree);
    }
}
"""
POOL = """
error_log = /dev/stderr
[www]
listen = 127.0.0.1:{port}
pm = static
pm.max_children = 2
pm.max_requests = 200
"""


def request(port, script):
    """One of FastCGI. Returns all that comes back."""

    def record(kind, body=b""):
        return struct.pack(">BBHHxx", 1, kind, 1, len(body)) + body

    values = {b"SCRIPT_FILENAME": bytes(script), b"REQUEST_METHOD": b"GET"}
    pairs = (struct.pack(">BI", len(k), len(v) | 1 << 31) + k + v for k, v in values.items())
    begin = record(1, struct.pack(">H6x", 1))
    with socket.create_connection(("127.0.0.1", port), timeout=replay.PATIENCE_S) as server:
        server.sendall(begin + record(4, b"".join(pairs)) + record(4) + record(5))
        return server.makefile("rb").read()


@contextlib.contextmanager
def load(port):
    """Yields the set of the pages that have been served well."""
    served, done = set(), threading.Event()

    def run():
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(PAGES)):
            try:
                if b"class Comment" in request(port, Path(f"page{number}.php").resolve()):
                    served.add(number)
            except OSError:
                done.wait(0.01)  # It is starting or ending.

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield served
    finally:
        done.set()
        thread.join()


def server(*options):
    library = php.from_debian("php-parser") / "share/php"
    for number in PAGES:
        Path(f"page{number}.php").write_text(PAGE.format(number=number, library=library))
    Path("shared.php").write_text(SHARED)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    Path("pool.conf").write_text("[global]" + POOL.format(port=port))
    fpm = php.from_debian(f"php{php.DEBIAN}-fpm") / f"sbin/php-fpm{php.DEBIAN}"
    options += "-dextension=tokenizer", "-dextension=ctype", "-FRy", Path("pool.conf").resolve()
    return port, ["timeout", "--foreground", replay.LIFETIME_S, fpm, "-n", *options]


@pytest.mark.parametrize("options", [[], php.opcache(php.DEBIAN, "tracing")], ids=["plain", "jit"])
def test_every_request_has_its_own_names(options):
    needs.root()
    port, command = server(*options)
    order = "{main}", "PhpParser\\ParserAbstract::parse", "PhpParser\\Lexer::startLexing"

    def has_enough(run):
        return served == set(PAGES) and run.count(*order) and replay.is_nearly_complete(run, 4000)

    with load(port) as served:
        run = replay.sampled("-r", 4999, "--", *command, until=has_enough, terminate=True)
    seen, named, lost = set(), 0, 0
    for sample in samples(run.path, "--frames", "managed", "--root", "none"):
        numbers = set(re.findall(r"(?i)(?:page|serve)(\d+)", " ".join(sample.stack)))
        assert len(numbers) <= 1, sample.stack
        seen |= numbers
        named += len(sample.stack)
        lost += sum(frame.startswith("[lost symbol]") for frame in sample.stack)
    assert len(seen) > len(PAGES) / 2
    assert lost <= 0.005 * named
    assert bool(run.count("[compiled code]", options=["--frames", "all"])) >= bool(options)
