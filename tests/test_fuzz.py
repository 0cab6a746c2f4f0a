"""A short run of each fuzzer. Its seed and its length are fixed, so it tries the same inputs."""

import re
from pathlib import Path

import pytest
from fuzz import targets

pytestmark = pytest.mark.slow

RUNS = {"agent_config": 10000, "jit": 5000, "recording": 1000}

# A function deep in what the target is for. Seeds that stop short of it have gone stale.
REACHES = {
    "beam": "beam_find_new_frames",
    "core": "cfi_table_find",
    "dotnet": "metadata_add_method_name",
    "go_labels": "take_text",
    "hotspot": "add_characters",
    "jit": "add_move",
    "pdb": "add_path",
    "perf_data": "cfi_table_find",
    "php_perl": "perl_note_package",
    "python": "asyncio_read_chain",
    "recording": "report_zones",
    "ruby": "rank_at",
    "source": "name_with_class",
    "symbols": "read_inlined_call",
    "unwind": "python_find_landmarks",
    "heap_channel": "heap_blocks_release_marked",
    "zone_pool": "zone_writer_span_end",
    "v8": "translation_frames",
}


@pytest.mark.timeout(1800)  # The first builds everything.
@pytest.mark.parametrize("name", targets.NAMES)
def test_fuzzer_finds_nothing(name):
    program = targets.build(name)
    seeds = targets.write_seeds(name, program, Path("seeds"))
    assert seeds
    runs = RUNS.get(name, 2000)
    # The values that comparisons see include addresses and times.
    fixed = "-seed=1", f"-runs={runs}", "-use_cmp=0", "-reload=0", "-timeout=120"
    listed = "-seed_inputs=" + ",".join(map(str, seeds))
    # By default a seed is cut at 1 MB, and the image of a process can be larger.
    whole = f"-max_len={max(4096, *(seed.stat().st_size for seed in seeds))}"
    result = targets.run(program, ".", *fixed, whole, listed, capture_output=True, errors="replace")
    assert result.returncode == 0, result.stderr[-6000:]

    first, last = (
        int(n) for n in re.findall(r"(?:INITED|DONE) +cov: \d+ ft: (\d+)", result.stderr)
    )
    assert last > first, "no mutation reached anything new"

    if name in REACHES:
        sought = "-runs=0", f"-exit_on_src_pos={REACHES[name]}", whole, listed
        result = targets.run(program, ".", *sought, capture_output=True, errors="replace")
        assert "found line matching" in result.stderr
