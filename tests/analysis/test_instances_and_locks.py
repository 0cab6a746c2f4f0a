"""--slowest, --by label, --by lock, the kinds of waits, and the tree of processes."""

import shlex

import pytest
from support.cli import stackline, stackline_json
from support.synthetic import ON_IO, ON_LOCK, Frame, Synthetic, coroutine, one_thread, python
from support.synthetic_zones import server


def rows(path, keys, *options):
    found = stackline_json("report", path, *options)["rows"]
    return [tuple(row[key] for key in keys.split()) for row in found]


def test_the_slowest_zones_with_their_awaits_texts_and_labels():
    path = server().save("a.sl")
    keys = "name start_s duration_s text labels pid tid"
    assert rows(path, keys, "--by", "zone", "--slowest", "2", "--zone", "request") == [
        ("request", 0, 0.04, "GET /a", {"request": "a1"}, 100, 100),
        ("request", 0.05, 0.02, "GET /b", {"request": "b2", "user": "ann"}, 100, 100),
    ]
    everything = rows(path, "name duration_s suspended_s", "--slowest", "100")
    assert everything[0] == ("sleep", 0.05, 0)
    assert ("task", 0.013, 0.005) in everything
    assert [row[1] for row in everything] == sorted((row[1] for row in everything), reverse=True)


def test_the_command_of_an_instance_shows_its_inside():
    path = server().save("a b.sl")
    command = rows(path, "command", "--slowest", "2", "--zone", "request")[1][0]
    inside = stackline_json(*shlex.split(command)[1:])
    assert inside["samples"] == 20
    assert inside["rows"][0]["name"] == "handle (app/web.py)"


def test_by_label():
    found = dict(rows(server().save("a.sl"), "name total_samples", "--by", "label"))
    assert found == {"request=a1": 40, "request=b2": 20, "user=ann": 20, "[no labels]": 70}
    none = stackline("report", one_thread({"main": 1}).save("b.sl"), "--by", "label", status=1)
    assert "the recording has no labels" in none.stderr


def libc(name):
    return Frame(name, module="/usr/lib/x86_64-linux-gnu/libc.so.6")


@pytest.fixture
def pool():
    made = Synthetic(idle=True)
    process = made.process(100, "/usr/bin/app")
    holder, first, second, idle = (made.thread(process, 100 + n, "worker") for n in range(4))
    made.samples(holder, ["main", "flush"], 300)
    made.wait(
        first,
        ["main", "append", libc("pthread_mutex_lock")],
        200_000,
        ON_LOCK,
        holder,
        futex=0x1000,
    )
    made.wait(
        second,
        ["main", "rotate", libc("pthread_mutex_lock")],
        100_000,
        ON_LOCK,
        holder,
        futex=0x1000,
    )
    made.wait(
        second, ["main", "count", libc("pthread_mutex_lock")], 50_000, ON_LOCK, holder, futex=0x2000
    )
    made.wait(second, ["main", "load", libc("read")], 20_000, ON_IO)
    made.wait(idle, ["main", "take", libc("pthread_cond_wait")], 900_000, ON_LOCK, futex=0x3000)
    return made.save("a.sl")


def test_contention_ranks_above_idle_workers(pool):
    assert rows(pool, "kind total_s", "--by", "wait") == [
        ("contention", 0.2),
        ("contention", 0.1),
        ("contention", 0.05),
        ("other", 0.02),
        ("idle", 0.9),
    ]


def test_each_lock_has_its_waiters_and_its_holder(pool):
    locks = stackline_json("report", pool, "--by", "lock")["rows"]
    assert [
        (lock["address"], lock["total_s"], lock["holder_tid"], lock["holder_function"])
        for lock in locks
    ] == [
        (0x1000, 0.3, 100, "flush"),
        (0x2000, 0.05, 100, "flush"),
    ]
    assert [waiter["total_s"] for waiter in locks[0]["waiters"]] == [0.2, 0.1]
    text = stackline("report", pool, "--by", "lock").stdout
    assert "worker (tid 100)" in text
    assert "append in pthread_mutex_lock" in text


def test_a_blocked_event_loop_is_flagged_and_its_own_poll_is_not():
    def asyncio(name):
        return python(name, "/usr/lib/python3.12/asyncio/base_events.py", 5)

    made = Synthetic(idle=True)
    thread = made.thread(made.process(100, "/usr/bin/python3"), 100, "main")
    loop = [python("<module>", "/srv/app.py", 9), asyncio("BaseEventLoop._run_once")]
    made.wait(thread, [*loop, asyncio("EpollSelector.select"), libc("epoll_wait")], 900_000, ON_IO)
    made.wait(thread, [*loop, asyncio("Handle._run"), coroutine("view", "/srv/app.py", 3)], 100_000)
    found = rows(made.save("a.sl"), "kind blocks_loop total_s", "--by", "wait")
    assert found == [("other", True, 0.1), ("idle", False, 0.9)]


def test_tasks_that_cannot_be_seen_are_said_to_be_so():
    made = Synthetic(idle=True)
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "tokio-runtime-w")
    made.wait(thread, ["tokio::runtime::scheduler::multi_thread::park::Parker::park"], 900_000)
    sentence = "Suspended tasks of tokio cannot be seen"
    assert sentence in stackline("report", made.save("a.sl"), "--by", "wait").stdout
    assert sentence in stackline("report", "a.sl", "--by", "task", status=1).stderr


def test_processes_form_a_tree_with_their_starts_and_ends():
    made = Synthetic()
    for pid, parent, name, start_ms, count in [
        (1, 0, "make", 0, 1),
        (3, 2, "cc1", 20, 50),
        (2, 1, "gcc", 10, 2),
        (4, 1, "ld", 80, 9),
    ]:
        span = {"start_ns": start_ms * 10**6, "end_ns": (start_ms + count) * 10**6}
        made.samples(
            made.thread(made.process(pid, f"/usr/bin/{name}", parent, **span), pid, name, **span),
            ["main"],
            count,
        )
    path = made.save("a.sl")
    assert rows(path, "name ppid start_s end_s", "--by", "process")[0] == ("cc1", 2, 0.02, 0.07)
    lines = stackline("report", path, "--by", "process").stdout.strip().split("\n")[-4:]
    assert [line.rpartition("/")[2] for line in lines] == ["make", "gcc", "cc1", "ld"]
    make, gcc, cc1, ld = (line.index("/usr/bin") for line in lines)
    assert make < gcc == ld < cc1
