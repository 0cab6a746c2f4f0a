"""A recording with waits, whose every figure is known."""

from support.synthetic import ON_IO, ON_LOCK, RUNNABLE, Frame, Synthetic, kernel, python

HOLDS, OTHER_HOLDS, NOBODY_HOLDS, AWAITS = ((2, gil, 1, 1) for gil in (1, 2, 3, 7))
FUTEX = [Frame("sem_wait", module="/lib/libc.so.6"), kernel("futex_wait"), kernel("schedule")]


def line(name, number):
    return python(name, "/src/app/job.py", number)


def service():
    """One second of three threads, in tenths. GIL stands for a wait for it.

    MainThread  crunch 3, with the GIL | runnable 1, with it | on a lock 6, until worker ends that
    worker      GIL 4                  | parse 2, with it    | compress 1, without | I/O 3
    timer       asleep 2 | GIL 4 | asleep 4
    """
    made = Synthetic(command="python3 job.py", idle=True)
    process = made.process(10, "/usr/bin/python3", runtime="python 3.12.1")
    names = "MainThread", "worker", "timer"
    main, worker, timer = (made.thread(process, 10 + i, name) for i, name in enumerate(names))
    library = python("Condition.wait", "/usr/lib/python3.12/threading.py", 355)

    def run(thread, frames, count, trust):
        """A tick comes at the end of the time that it stands for."""
        made.samples(thread, frames, count, at_us=made.clocks_us[thread] + 1000, trust=trust)
        made.clocks_us[thread] -= 1000

    run(main, [line("crunch", 3)], 300, HOLDS)
    made.wait(main, [line("crunch", 3)], 100_000, RUNNABLE, trust=HOLDS)
    made.wait(main, [line("join", 9), library, *FUTEX], 600_000, ON_LOCK, worker, NOBODY_HOLDS)
    made.wait(worker, [line("parse", 20), *FUTEX], 400_000, ON_LOCK, main, AWAITS)
    run(worker, [line("parse", 21)], 200, HOLDS)
    run(worker, [line("compress", 25), "deflate"], 100, NOBODY_HOLDS)
    made.wait(worker, [line("save", 28), kernel("vfs_write")], 300_000, ON_IO, trust=NOBODY_HOLDS)
    made.wait(timer, [line("tick", 31)], 200_000, trust=OTHER_HOLDS)
    made.wait(timer, [line("tick", 31), *FUTEX], 400_000, ON_LOCK, worker, AWAITS)
    made.wait(timer, [line("tick", 31)], 400_000, trust=NOBODY_HOLDS)
    return made
