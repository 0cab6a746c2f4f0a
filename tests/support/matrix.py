"""Which cells of a matrix of versions only `./dev test full` runs."""

import pytest


def cell(*values, is_usual):
    return pytest.param(*values, marks=[] if is_usual else [pytest.mark.full])


def usually(values, *, only=None, but=()):
    return [cell(v, is_usual=v not in but and (only is None or v in only)) for v in values]
