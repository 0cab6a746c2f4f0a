"""Sums up a web server's log. docs/tutorial.md makes it faster."""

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
    return datetime.strptime(time, "%Y-%m-%dT%H:%M:%S"), user, page


def count_visitors(visits: list[Visit]) -> int:
    seen = []
    for _, user, _ in visits:
        if user not in seen:
            seen.append(user)
    return len(seen)


def busiest_page(visits: list[Visit]) -> str:
    return Counter(page for _, _, page in visits).most_common(1)[0][0]


def main() -> None:
    visits = list(map(parse, make_log(100_000)))
    print(f"{count_visitors(visits)} visitors, mostly to {busiest_page(visits)}")


if __name__ == "__main__":
    main()
