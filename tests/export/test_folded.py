from support.cli import folded
from support.synthetic import Frame, Synthetic, kernel, python


def test_frames_are_spelled_and_merged():
    made = Synthetic()
    thread = made.thread(made.process(100, "/usr/bin/app"), 100, "main")
    work = python("Job.run", "/src/pkg/job.py", 42)
    made.samples(thread, [Frame("main", file="a.c", line=1), work, kernel("read")], count=5)
    made.samples(thread, [Frame("main", file="a.c", line=2), work, kernel("read")], count=2)
    made.samples(thread, ["main"])
    assert folded(made.save("a.sl")) == {
        ("app", "main"): 1,
        ("app", "main", "Job.run (pkg/job.py:42)", "read_[k]"): 7,
    }
