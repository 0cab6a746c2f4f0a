"""Every sample arrives through an outage, and none twice; or else it is counted as dropped."""

import json
import os
import random
import resource
import signal
import time
from email.utils import formatdate
from pathlib import Path

import pytest
from support import otlp
from support.agents import agent
from support.backends import (
    HANG_UP,
    READERS,
    STALL,
    deliver,
    delivery,
    interval,
    received,
    server,
)
from support.cli import stackline_json
from support.record import wait_for

pytestmark = pytest.mark.slow

every_backend = pytest.mark.parametrize("backend", READERS)


def arrived(backend, mock):
    """Each acknowledged sample's function, in order."""
    return "".join(sample.stack[-1] * sample.value for sample in received(backend, mock))


def spooled():
    return sorted(Path("spool").iterdir())


@every_backend
def test_every_sample_arrives_once(backend):
    with server(listening=False) as mock:
        with delivery(f"--{backend}", mock.url) as made:
            made.tell(interval("a"), interval("b"))
            made.await_count(backend, "failed_attempts", 1)
            mock.replies = [200, (429, {"Retry-After": 1}, b""), 200, 503, 200, STALL]
            mock.listen()
            made.tell(interval("c"), interval("d"))
            wait_for(lambda: len(mock.attempts) == 6)
            made.tell(interval("e"))
            made.await_count(backend, "waiting", 6)
            made.process.kill()
            assert "HTTP 429" in made.log and "takes profiles again" in made.log
        result = deliver([interval("f")], f"--{backend}", mock.url)
    assert arrived(backend, mock) == "aaabbbcccdddeeefff"
    assert mock.attempts[2].time - mock.attempts[1].time >= 1
    assert result[backend]["sent"] == 9 and not spooled()


def test_the_agent_samples_on_through_an_outage_and_a_restart_sends_the_rest():
    command = "--", "/usr/bin/python3", "-c", "for _ in range(10**9): pass"
    env = os.environ | {"OTEL_EXPORTER_OTLP_TIMEOUT": "100000"}
    with server(200, 503, 200, STALL, listening=False) as mock:
        options = "--dir", "history", "--interval", "100ms", "-r", "199", "--otlp", mock.url
        with agent(*options, "--flush-timeout", "0.1", *command, env=env) as made:
            wait_for(lambda: "will try again" in made.log)
            mock.listen()
            wait_for(lambda: len(mock.attempts) == 4)
            made.await_intervals(3)
            made.stop()
        assert len(mock.accepted) == 2 and "for the next start" in made.log
        with agent(*options, "--flush-timeout", "100", *command, env=env) as made:
            made.await_intervals(1)
            made.stop()
    total = sum(sample.value for sample in received("otlp", mock))
    assert total == stackline_json("info", "history")["samples"]
    assert not os.listdir("history/spool")


def test_a_stalled_reply_times_out_and_holds_up_no_other_backend():
    with server(usual=STALL) as stalled, server() as sound:
        options = "--otlp", stalled.url, "--datadog", sound.url, "--flush", "0"
        with delivery(*options, env={"OTEL_EXPORTER_OTLP_TIMEOUT": "200"}) as made:
            made.tell(interval("a"), interval("b"))
            made.await_count("datadog", "sent", 6)
            made.await_count("otlp", "failed_attempts", 2)
            result = made.finish()
    assert "timed out" in result["log"] or "Timeout" in result["log"]
    assert result["otlp"]["waiting"] == 6 and len(spooled()) == 2


@pytest.mark.parametrize(
    ("backend", "status"),
    [*((name, 400) for name in READERS), ("otlp", 500), ("otlp", 307), ("pyroscope", 422)],
)
def test_a_refusal_is_not_retried(backend, status):
    with server((status, {"Location": "/elsewhere"}, b"no \x1b[2Jgood\n")) as mock:
        result = deliver([interval("a", 2), interval("b")], f"--{backend}", mock.url)
    assert len(mock.attempts) == 2 and not spooled()
    assert (result[backend]["dropped"], result[backend]["sent"]) == (2, 3)
    assert "dropped 2 samples" in result["log"]
    assert f"HTTP {status}: no \\x1b[2Jgood\n" in result["log"]


@pytest.mark.parametrize(
    ("backend", "reply"), [("otlp", 502), ("otlp", 504), ("otlp", HANG_UP), ("datadog", 408)]
)
def test_a_passing_fault_is_retried_with_the_same_body(backend, reply):
    with server(reply, usual=202) as mock:
        result = deliver([interval("a")], f"--{backend}", mock.url)
    first, second = mock.attempts
    assert first.body == second.body and result[backend]["sent"] == 3


PUSH = "pushing IngestInput-pprof failed push series with index 0 and id  failed: "


def unprocessable(message):
    return 422, {}, json.dumps({"code": "unknown", "message": message}).encode()


@pytest.mark.parametrize(
    ("message", "is_retried"),
    [
        (f"{PUSH}unknown: rpc error: code = Unavailable desc = service is unavailable", True),
        (f"{PUSH}deadline_exceeded: context deadline exceeded", True),
        (f"{PUSH}unknown: at least 2 live replicas required, could only find 1", True),
        (
            f"{PUSH}invalid_argument: the profile with labels '{{a=\"service is unavailable\"}}'",
            False,
        ),
        (f"{PUSH}unknown: rpc error: code = InvalidArgument desc = no tenant", False),
        ("parsing IngestInput-pprof failed unexpected EOF", False),
    ],
)
def test_pyroscope_s_422_is_retried_unless_the_data_is_at_fault(message, is_retried):
    with server(unprocessable(message)) as mock:
        result = deliver([interval("a", 2), interval("b")], "--pyroscope", mock.url)
    assert arrived("pyroscope", mock) == ("aabbb" if is_retried else "bbb")
    assert result["pyroscope"]["dropped"] == (0 if is_retried else 2)


def test_a_request_that_breaks_the_server_lets_others_pass_and_the_backoff_grows():
    with server(500, 500, 500) as mock, delivery("--datadog", mock.url) as made:
        made.tell(interval("a"), interval("b"))
        made.await_count("datadog", "sent", 6)
    assert arrived("datadog", mock) == "bbbaaa"
    assert mock.attempts[3].time - mock.attempts[2].time >= 1


def test_the_end_does_not_wait_for_a_distant_retry_after():
    with server((503, {"Retry-After": formatdate(time.time() + 900, usegmt=True)}, b"")) as mock:
        result = deliver([interval("a")], "--otlp", mock.url, "--flush", "10m")
    assert len(mock.attempts) == 1 and result["otlp"]["waiting"] == 3


def test_a_partial_success_is_logged_and_not_retried():
    partial = {"rejected_profiles": 1, "error_message": "too old"}
    body = otlp.classes().ExportProfilesServiceResponse(partial_success=partial).SerializeToString()
    with server((200, {}, body)) as mock:
        result = deliver([interval("a")], "--otlp", mock.url)
    assert len(mock.attempts) == result["otlp"]["dropped"] == 1 and "too old" in result["log"]


def test_any_reply_is_survived():
    chance = random.Random(1)
    bodies = [b"\x0a" + chance.randbytes(chance.choice([0, 2, 9, 10**5])) for _ in range(40)]
    with server(*((chance.choice([200, 400]), {}, body) for body in bodies)) as mock:
        result = deliver([interval("a")] * 40, "--otlp", mock.url)
    assert result["otlp"]["sent"] + result["otlp"]["dropped"] == 120 and len(mock.attempts) == 40


def test_the_oldest_make_room_and_are_counted():
    with server(listening=False) as mock:
        deliver(map(interval, "abcdef"), "--otlp", mock.url, "--flush", "0")
        mock.listen()
        result = deliver([], "--otlp", mock.url, "--max-disk", str(2 * 4096))
    assert arrived("otlp", mock) == "eeefff" and result["otlp"]["dropped"] == 12
    assert "dropped 12 samples: the disk limit was reached" in result["log"]


def test_the_spool_keeps_to_its_limit_in_a_stall():
    with server(STALL) as mock, delivery("--otlp", mock.url, "--max-disk", "13000") as made:
        made.tell(interval("a"))
        wait_for(lambda: mock.attempts)
        made.tell(*map(interval, "bcdef"))
        made.await_count("otlp", "dropped", 9)
        assert made.counters()["spool_bytes"] == 4096 * len(spooled()) == 3 * 4096


def test_a_full_disk_does_not_stop_delivery():
    def forbid_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))

    with server(503) as mock:
        result = deliver(map(interval, "ab"), "--otlp", mock.url, preexec_fn=forbid_files)
    assert arrived("otlp", mock) == "aaabbb" and "requests wait in memory" in result["log"]


def test_what_is_only_in_memory_at_the_end_is_counted():
    with server(listening=False) as mock:
        result = deliver([interval("a")], "--otlp", mock.url, "--max-disk", "0", "--flush", "0")
    assert result["otlp"]["dropped"] == 3 and "dropped 3 samples" in result["log"]


def test_damaged_and_foreign_files_are_not_sent():
    with server(listening=False) as mock:
        deliver(map(interval, "abc"), "--otlp", mock.url, "--flush", "0")
        cut, changed, _ = spooled()
        cut.write_bytes(cut.read_bytes()[:-9])
        changed.write_bytes(changed.read_bytes().replace(b"gzip", b"gzap"))
        Path("spool/notes.txt").write_text("mine")
        mock.listen()
        result = deliver(["spool/notes.txt"], "--otlp", mock.url)
    assert arrived("otlp", mock) == "ccc" and spooled() == [Path("spool/notes.txt")]
    assert (result["otlp"]["dropped"], result["dropped_recordings"]) == (6, 1)
    assert "damaged" in result["log"]


def test_what_is_too_old_for_pyroscope_is_counted():
    with server() as mock:
        result = deliver([interval("a", age_s=3700), interval("b")], "--pyroscope", mock.url)
    assert arrived("pyroscope", mock) == "bbb" and result["pyroscope"]["dropped"] == 3


def test_without_a_folder_each_destination_has_a_spool_of_its_own():
    with server(listening=False) as mock, server() as other:
        deliver([interval("a")], "--otlp", mock.url, "--flush", "0", spool=())
        deliver([interval("b")], "--otlp", other.url, spool=())
        mock.listen()
        deliver([], "--otlp", mock.url, spool=())
    assert (arrived("otlp", mock), arrived("otlp", other)) == ("aaa", "bbb")
    assert not os.listdir("state/stackline")
