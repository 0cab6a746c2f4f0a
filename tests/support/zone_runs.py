"""Builds programs that have zones, and asks a recording about them."""

import json
from collections import Counter

from support.cli import BUILD, ROOT, folded, stackline, stackline_json
from support.record import compile_c, function_of

INCLUDES = [f"-I{ROOT}/include", f"-I{ROOT}/lib"]
SHARED = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lstackline"]


def zone_program(name, folder, *flags, link=SHARED, **options):
    """Builds tests/workloads/zones/NAME.c in that folder."""
    return compile_c(f"zones/{name}.c", *INCLUDES, *flags, *link, output=folder / name, **options)


def zone_report(path):
    """(zones, marks, counters), each as {(subsystem, name): row}."""
    report = stackline_json("report", path, "--by", "zone")
    assert report["lost_zones"] == 0
    return [
        {(row["subsystem"], row["name"]): row for row in report[part]}
        for part in ("rows", "marks", "counters")
    ]


def counts(rows):
    return {key: row["count"] for key, row in rows.items()}


def texts(path):
    """{name: the arguments of its events, as one text}"""
    trace = json.loads(stackline("export", path, "-f", "chrometrace", "-o", "-").stdout)
    found = {}
    for event in trace["traceEvents"] if isinstance(trace, dict) else trace:
        found[event.get("name")] = found.get(event.get("name"), "") + str(event.get("args", ""))
    return found


def samples_in(path, is_wanted, *options):
    """{function: samples} for the functions whose names are wanted."""
    found = Counter()
    for stack, count in folded(path, *options).items():
        found.update(dict.fromkeys(filter(is_wanted, map(function_of, stack)), count))
    return found


def assert_selects(path, is_wanted, options, belongs):
    """The options keep the samples of the wanted functions that belong, and none of the rest."""
    everything, selected = samples_in(path, is_wanted), samples_in(path, is_wanted, *options)
    expected = Counter({name: count for name, count in everything.items() if belongs(name)})
    wrong = (expected - selected) + (selected - expected)
    assert expected.total() > 5, (options, everything)
    # 1%, and the one sample that may fall on an edge.
    assert wrong.total() <= 1 + expected.total() // 100, (options, wrong)
