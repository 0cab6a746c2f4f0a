"""Who ended a wait, where a soft interrupt stands between the two."""

import socket

import pytest
from support import needs
from support.cli import samples, stackline_json
from support.record import compile_c, record

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def wakers(tmp_path_factory):
    return compile_c("wakers.c", "-g", output=tmp_path_factory.mktemp("wakers") / "wakers")


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("protocol", ["tcp", "udp"])
def test_an_answer_over_loopback_is_its_senders(wakers, protocol, address):
    try:
        socket.create_server((address, 0), family=socket.getaddrinfo(address, 0)[0][0]).close()
    except OSError:
        needs.lack(f"there is no address {address}")
    made = record(wakers, protocol, address, options=["--idle"])
    rows = stackline_json("report", made.path, "--by", "wait")["rows"]
    ended = {
        (row["function"], row["state"]): [waker["name"] for waker in row["wakers"] if waker["name"]]
        for row in rows
    }
    assert ended["ask", "blocked on I/O"] == ["server"]
    assert "server" not in ended["serve", "sleeping"]


def test_a_timer_that_breaks_into_a_delivery_is_not_the_senders(wakers):
    made = record(wakers, "timers", "127.0.0.1", options=["--idle"])
    naps = [s for s in samples(made.path) if "nap" in s.stack and s.state == "sleeping"]
    known = [sample.waker for sample in naps if sample.waker]
    assert len(naps) > 400
    assert len(known) >= len(naps) - 5  # Up to one wake-up in a thousand goes unseen.
    assert set(known) == {"interrupt"}
