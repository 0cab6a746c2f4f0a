"""Builds, stores and searches an index of the standard library's source.

It is something to profile: Python code that calls into C (regular expressions, zlib, SQLite), C
that calls back into Python (an SQL function), and a pool of threads.
"""

import re
import sqlite3
import sysconfig
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

WORD = re.compile(r"[a-z]{3,}")


def load_sources() -> list[str]:
    paths = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return [path.read_text(errors="replace") for path in paths]


def count_words(sources: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for source in sources:
        counts.update(WORD.findall(source.lower()))
    return counts


def compress(source: str) -> int:
    return len(zlib.compress(source.encode(), level=9))


def archive(sources: list[str]) -> int:
    with ThreadPoolExecutor(2, thread_name_prefix="archiver") as pool:
        return sum(pool.map(compress, sources))


def edit_distance(left: str, right: str) -> int:
    row = list(range(len(right) + 1))
    for i, a in enumerate(left, 1):
        diagonal, row[0] = row[0], i
        for j, b in enumerate(right, 1):
            diagonal, row[j] = row[j], min(row[j] + 1, row[j - 1] + 1, diagonal + (a != b))
    return row[-1]


def store(counts: Counter[str]) -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    database.create_function("distance", 2, edit_distance)
    database.execute("create table words (word text primary key, uses integer)")
    database.executemany("insert into words values (?, ?)", counts.items())
    return database


def suggest(database: sqlite3.Connection, typo: str) -> str:
    query = "select word from words order by distance(word, ?), uses desc limit 1"
    return str(database.execute(query, [typo]).fetchone()[0])


def main() -> None:
    sources = load_sources()
    counts = count_words(sources)
    print(f"{len(sources)} files, {len(counts)} words, {archive(sources)} bytes compressed")
    database = store(counts)
    for typo in ("proflier", "thraed", "excpetion", "dictonary", "bufer"):
        print(f"{typo}: did you mean {suggest(database, typo)}?")


if __name__ == "__main__":
    main()
