"""Reading a day of an agent's files, against a tenth of it.

Each file has ten seconds of a busy service at 99 Hz. Sixty different ones take turns, so the
distinct stacks are the same however many files there are.
"""

import datetime
import gzip
import tempfile
from pathlib import Path

from support import synthetic
from support.cli import STACKLINE

from bench.bench_export import measure
from bench.bench_scale import growth
from bench.service_profile import service
from bench.table import print_table

DAY = 8640
INTERVAL_S = 10
START_S = 1_700_000_000
VARIANTS = 60
SAMPLES_EACH = 2000


def interval(number: int) -> tuple[list[bytes], tuple[int, ...]]:
    """Its chunks, and the row of its session. Its processes go on in all others."""
    made = service(SAMPLES_EACH, walk_seed=number)
    rows = made.rows[synthetic.PROCESSES]
    rows[:] = [(*row, row[0]) for row in rows]
    return list(made.chunks()), made.rows[synthetic.SESSION][0]


def write_history(folder: Path, count: int, packed: bool = False) -> Path:
    folder.mkdir()
    for variant in range(VARIANTS):
        chunks, session = interval(variant)
        for second in range(START_S, START_S + count * INTERVAL_S, INTERVAL_S)[variant::VARIANTS]:
            row = 99, second * 10**9, *session[2:]
            chunks[1] = synthetic.rows_chunk(synthetic.SESSION, 0, [row])
            content = synthetic.header() + b"".join(chunks)
            start = datetime.datetime.fromtimestamp(second, datetime.UTC)
            name = f"{start:%Y%m%dT%H%M%S}.000000Z-{INTERVAL_S}000ms.sl{'.gz' * packed}"
            (folder / name).write_bytes(gzip.compress(content, 1) if packed else content)
    return folder


def run() -> None:
    rows = []
    for title, packed in (("As they are", False), ("In gzip", True)):
        with tempfile.TemporaryDirectory() as name:
            folders = [write_history(Path(name, str(n)), n, packed) for n in (DAY // 10, DAY)]
            sizes = [sum(file.stat().st_size for file in one.iterdir()) / 2**20 for one in folders]
            small, large = ([*measure(STACKLINE, "report", one)] for one in folders)
        styles = ["{:.0f} MB", "{:.1f} s", "{:.0f} MB"]
        rows.append([title, *map(growth, [sizes[0], *small], [sizes[1], *large], styles)])
    print_table([f"{DAY // 10} to {DAY:,} files", "On disk", "report", "Its memory"], rows)
