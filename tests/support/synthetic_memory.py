"""One second of a program that leaks, has a spike, and is ended by the OOM killer."""

from support.synthetic import FREE, Frame, Synthetic

MIB = 1 << 20
NEW_PEAK, FINAL, NO_SIZES, OOM_KILLED = 1, 2, 4, 8

# One block of 64 bytes, sampled every 4,096, stands for this many, and for 64.5 blocks.
SMALL = 4128

BYTES_BY_SITE = {
    "allocated": {
        "churn": 10 * MIB,
        "early": 4 * MIB,
        "small": SMALL,
        "spike": 30 * MIB,
        "late": 8 * MIB,
    },
    "peak": {"early": 4 * MIB, "small": SMALL, "spike": 30 * MIB},
    "live": {"early": 4 * MIB, "small": SMALL, "late": 8 * MIB},
}


def leaky(leaf=(), **session):
    """Beside it `cache` holds much and `tiny` little, and neither has a sample."""
    made = Synthetic(**session)
    app = made.process(100, "/usr/bin/app", end_ns=10**9)
    main = made.thread(app, 100, "main", end_ns=10**9)
    made.samples(main, ["main", "work"], 50)

    def allocate(site, size, at_ms, freed_ms=0):
        block = made.allocation(main, ["main", site, *leaf], size, at_ms * 1000, interval=4096)
        if freed_ms:
            made.heap_change(app, FREE, freed_ms * 1000, block)

    for turn in range(10):
        allocate("churn", MIB, 10 * turn + 10, 10 * turn + 15)
    allocate("early", 4 * MIB, 200)
    allocate("small", 64, 250)
    allocate("spike", 30 * MIB, 400, 450)
    allocate("late", 8 * MIB, 700)

    made.rss(app, 100_000, 10 * MIB, 4 * MIB, 0, 14 * MIB, NEW_PEAK)
    made.rss(app, 300_000, 40 * MIB, 4 * MIB, 2 * MIB, 44 * MIB, NEW_PEAK)
    made.rss(app, 500_000, 20 * MIB, 4 * MIB, 2 * MIB, 90 * MIB, NEW_PEAK)
    made.rss(app, 1_000_000, 0, 0, 0, 90 * MIB, FINAL | NO_SIZES | OOM_KILLED)
    for pid, name, size in ((200, "cache", 60 * MIB), (300, "tiny", MIB)):
        process = made.process(pid, f"/usr/bin/{name}", start_ns=1000)
        made.thread(process, pid, name, start_ns=1000)
        made.rss(process, 1000, size, 0, 0, size, NEW_PEAK)
    made.last_until(1_000_000)
    return made


NEW = Frame("operator new", module="/usr/lib/libstdc++.so.6")
