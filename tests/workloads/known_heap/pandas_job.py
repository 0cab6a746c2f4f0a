"""A pandas job. With a path, it runs under memray, and prints memray's bytes by line of job()."""

import json
import sys
from collections import Counter

import numpy as np
import pandas as pd


def job(rows=600_000):
    chance = np.random.default_rng(1)
    sales = pd.DataFrame({"shop": chance.integers(0, 5000, rows), "price": chance.random(rows)})
    names = sales["shop"][: rows // 3].astype(str)
    wide = pd.DataFrame(chance.random((rows, 8)))
    shops = pd.DataFrame({"shop": np.arange(5000), "rent": chance.random(5000)})
    joined = sales.merge(shops, on="shop")
    totals = joined.groupby("shop")["price"].transform("sum")
    ordered = wide.sort_values(0)
    return len(names) + len(totals) + len(ordered)


def by_line(records):
    sizes = Counter()
    for record in records:
        for function, file, line in record.stack_trace():
            if function == "job" and file == __file__:
                sizes[line] += record.size
    return sizes


def under_memray(path):
    import memray

    with memray.Tracker(path, trace_python_allocators=True):
        job()
    reader = memray.FileReader(path)
    kinds = memray.AllocatorType
    frees = kinds.FREE, kinds.PYMALLOC_FREE, kinds.MUNMAP
    allocations = (r for r in reader.get_allocation_records() if r.allocator not in frees)
    peak = by_line(reader.get_high_watermark_allocation_records())
    print(json.dumps({"peak": peak, "allocated": by_line(allocations)}))


if sys.argv[1:]:
    under_memray(sys.argv[1])
else:
    job()
