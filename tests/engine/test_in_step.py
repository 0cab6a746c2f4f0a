"""A program that is locked to the clock is sampled as fairly as any other."""

import math

import pytest
from support.cli import samples
from support.record import compile_c, record
from support.scheduling import DEVIATIONS, less_excused, record_watched

PHASES = [f"phase_{number}" for number in range(4)]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_c("in_step.c", output=tmp_path_factory.mktemp("build") / "in_step")


@pytest.mark.parametrize(
    ("rate", "frequency", "seconds"),
    [(999, 999, 1.4), (999, 333, 1.4), (200, 1000, 2), (3999, 3999, 0.5)],
)
@pytest.mark.slow
@pytest.mark.alone
@pytest.mark.engines("perf", "auto", frequency=[999, 1000])
def test_equal_phases_get_equal_shares(program, rate, frequency, seconds):
    """In a thread that has inherited its clock, where there is such a thing.

    The clock sweeps the loop slowly, so several samples in a row meet one phase. Each preemption
    moves it on by chance, and the shares then scatter more than those of independent samples.
    """
    made = record_watched(program, frequency, seconds, "thread", options=["-r", rate])
    truths = [float(line) for line in made.stdout.split()]
    counts = [made.count(phase) for phase in PHASES]
    shares = [count / sum(counts) for count in counts]
    assert sum(counts) > less_excused(made, rate * seconds / 2)
    tolerance = DEVIATIONS * math.sqrt(0.25 * 0.75 / sum(counts))
    assert shares == pytest.approx([truth / sum(truths) for truth in truths], abs=tolerance)


@pytest.mark.engines("perf")
def test_each_sample_weighs_one_period(program):
    made = record(program, 7, 0.3)
    weights = {s.weight for s in samples(made.path) if not s.stack[-1].startswith("[unattributed")}
    assert list(weights) == pytest.approx([1 / 999], abs=1e-6)
