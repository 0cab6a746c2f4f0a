"""Checks samples of workloads/v8/chains.js against its call graph."""

import re

LEVELS = 10
FRAME = re.compile(r"g(\d+)_([ab])(\d) \(g(\d+)\.js(?::(\d+))?\)")


def fault_of(labels):
    """Why those JavaScript frames, from the root on, cannot be; or None. Frames whose names were
    lost count as any."""
    found = [(i, FRAME.fullmatch(label)) for i, label in enumerate(labels)]
    found = [(i, match) for i, match in found if match]
    if not found or "[lost symbol]" in labels:
        return None
    first = found[0][0]
    if not labels[first - 1].startswith("drive (") or len(labels) != first + len(found):
        return "the chain is out of place"
    if len({match[n] for _, match in found for n in (1, 4)}) != 1:
        return "generations are mixed"
    if [int(match[3]) for _, match in found] != list(range(len(found))):
        return "a level is missing"
    for (_, match), (_, callee) in zip(found, [*found[1:], (0, None)], strict=True):
        start = 8 * int(match[3]) + 4 * (match[2] == "b") + 1
        lines = [start + 1 + (callee[2] == "b")] if callee else range(start, start + 4)
        if match[5] and int(match[5]) not in lines:
            return "a line is wrong"
    return None


def javascript_of(sample):
    return [frame.label for frame in sample.frames if frame.kind == "javascript"]


def faults(samples):
    """[(why, labels)] for whole stacks, in order of time. The name of code that has gone, given to
    new code in its place, shows as a generation that comes back."""
    found, latest = [], 0
    for sample in sorted(samples, key=lambda sample: sample.time):
        labels = javascript_of(sample)
        generations = [int(match[1]) for match in map(FRAME.fullmatch, labels) if match]
        if generations and generations[0] < latest:
            found.append(("a generation has come back", labels))
        elif sample.status == "complete" and (fault := fault_of(labels)):
            found.append((fault, labels))
        latest = max([latest, *generations])
    return found
