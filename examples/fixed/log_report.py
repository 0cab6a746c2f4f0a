"""Sums up a web server's log. This is the program at the end of docs/tutorial.md."""

import random
from collections import Counter
from datetime import datetime

Visit = tuple[datetime, str, str]


def make_log(count: int) -> list[str]:
    pick = random.Random(1)
    users = pick.choices(range(2000), k=count)
    pages = pick.choices(["/", "/search", "/cart", "/help"], k=count)
    return [f"2025-03-01T12:{i % 60:02}:00 user{users[i]} {pages[i]}" for i in range(count)]


def parse(line: str) -> Visit:
    time, user, page = line.split()
    return datetime.fromisoformat(time), user, page


def count_visitors(visits: list[Visit]) -> int:
    return len({user for _, user, _ in visits})


def busiest_page(visits: list[Visit]) -> str:
    return Counter(page for _, _, page in visits).most_common(1)[0][0]


def main() -> None:
    visits = list(map(parse, make_log(100_000)))
    print(f"{count_visitors(visits)} visitors, mostly to {busiest_page(visits)}")


if __name__ == "__main__":
    main()
