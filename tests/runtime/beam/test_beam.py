"""What only BEAM has. tests/runtime/test_runtimes.py has the rest."""

import os
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from support import engines, needs, replay
from support.cli import samples
from support.replay import LIFETIME_S
from support.runtimes.beam import QUIET, Beam

pytestmark = pytest.mark.slow

# Those of the workload `mix`, without their module. A tail call leaves no frame.
CALLERS = {
    "in_nif/0": {"mix/1"},
    "in_dirty_nif/0": {"mix/1"},
    "in_bif/0": {"mix/1"},
    "in_arithmetic/2": {"mix/1"},
    "in_collector/1": {"mix/1"},
    "leftovers/2": {"mix/1"},
    "burn/1": {"in_nif/0"},
    "burn_dirty/1": {"in_dirty_nif/0"},
    "chain1/1": {"leftovers/2"},
    "chain2/1": {"chain1/1"},
    "chain3/1": {"chain2/1"},
    "chain4/1": {"chain3/1"},
    "wide/6": {"leftovers/2"},
    "inner/1": {"wide/6"},
}
WAYS_TO_C = (
    ("suite:in_nif/0", "suite:burn/1", "burn"),
    ("suite:in_dirty_nif/0", "suite:burn_dirty/1", "burn"),
    ("suite:in_bif/0", "erlang:md5_trap/2"),
    ("suite:in_arithmetic/2", "erts_mixed_times"),
    ("suite:in_collector/1", "erts_execute_dirty_system_task"),
)


@pytest.mark.parametrize(
    ("version", "way", "flags"),
    [("28", "bpf", ""), ("debian", "ptrace", ""), ("28", "bpf", "+JPperf fp")],
    ids=["plain", "ptrace", "frame pointers"],
)
def test_c_stands_in_its_place_and_no_leftover_is_a_frame(version, way, flags):
    def has_enough(run):
        return all(run.count("start_thread", *names) >= 3 for names in WAYS_TO_C) and (
            run.count("suite:wide/6") >= (200 if way == "bpf" else 20)
        )

    rate = ("-r", 9999) if way == "bpf" else ()
    command = Beam().command(version, "mix", str(LIFETIME_S))
    with engines.using(way):
        engines.need_rights()
        environment = os.environ | {"ERL_FLAGS": flags}
        run = replay.sampled(
            *rate, "--", *command, until=has_enough, terminate=True, env=environment
        )
    wrong = Counter()
    for stack in map(replay.stack_in_sample, samples(run.path)):
        names = [name.removeprefix("suite:") for name, _ in stack.lines("beam")]
        if stack.is_whole and "[lost symbol]" not in names:
            calls = pairwise(["", *names])
            wrong.update((a, b) for a, b in calls if b in CALLERS and a not in CALLERS[b])
    assert not wrong


ELIXIR = """\
defmodule Shop.Cart do
  def total(items), do: 1 + Enum.reduce(items, 0, &price/2)
  defp price(item, sum), do: rem(sum + :erlang.phash2(item), 7)
end
items = Enum.to_list(1..100_000)
Stream.repeatedly(fn -> Shop.Cart.total(items) end)
|> Enum.find(fn _ -> elem(:erlang.statistics(:wall_clock), 0) > 150_000 end)
"""


def test_elixir():
    needs.root()
    Path("cart.exs").write_text(ELIXIR)

    def with_price(run):
        stacks = (replay.stack_in_sample(sample) for sample in samples(run.path))
        return [s for s in stacks if s.is_whole and "Elixir.Shop.Cart:price/2" in s.names]

    command = needs.tool("elixir"), "--erl", " ".join(("+S 1:1", *QUIET)), "cart.exs"
    run = replay.sampled("--", *command, until=lambda r: len(with_price(r)) > 50, terminate=True)
    for stack in with_price(run):
        frames = stack.lines("beam")
        price = [name for name, _ in frames].index("Elixir.Shop.Cart:price/2")
        assert frames[price - 2] == ("Elixir.Shop.Cart:total/1", 2)
        assert frames[price - 1][0].startswith("Elixir.Enum:-reduce/3")
        assert frames[price][1] in (0, 3)
