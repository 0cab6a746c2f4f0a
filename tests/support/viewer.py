"""Uses the viewer's page as a person would, and reads what it shows."""

from contextlib import contextmanager

import pytest

from support import browser, firefox
from support.cli import stackline

# The geometry of what is drawn on canvas.
RULER, TRACK, LABELS, BOX, MARGIN = 24, 24, 250, 20, 6


UNITS = {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "M": 1e6}


def amount(text):
    """The seconds, bytes or count with which a text like "1.50 ms" starts."""
    number, unit, *_ = *text.split(), ""
    return float(number.replace(",", "")) * UNITS.get(unit, 1)


def about(value):
    """The page shows three figures."""
    return pytest.approx(value, rel=0.005, abs=1e-9)


@contextmanager
def view(launched, *arguments, **options):
    """The page of `stackline export ARGUMENTS`, in Chromium or Firefox."""
    stackline("export", *arguments, "-o", "page.html")
    visit = firefox.visit if isinstance(launched, firefox.Driver) else browser.visit
    with visit(launched, "page.html", **options) as page:
        page.wait_for_selector("body:not([data-state=loading])")
        yield Viewer(page)


class Viewer:
    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.evaluate(
            "new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))"
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def click(self, selector):
        self.page.click(selector)
        self.settle()

    def text(self, selector):
        return self.page.evaluate("css => document.querySelector(css).textContent", selector)

    def texts(self, selector):
        script = "css => [...document.querySelectorAll(css)].map(each => each.textContent)"
        return self.page.evaluate(script, selector)

    def area(self, selector):
        """Of the first such element that is shown; None if none is."""
        script = """css => [...document.querySelectorAll(css)]
            .map(each => each.getBoundingClientRect().toJSON()).find(box => box.width) ?? null"""
        return self.page.evaluate(script, selector)

    @property
    def link(self):
        return self.page.evaluate("location.hash.slice(1)")

    def follow(self, link):
        self.page.evaluate("link => { location.hash = link; }", link)
        self.settle()

    def go(self, steps):
        """Back or forward."""
        script = """steps => new Promise(resolve => {
            addEventListener("popstate", () => resolve(), {once: true});
            history.go(steps);
        })"""
        self.page.evaluate(script, steps)
        self.settle()

    def rows(self, pane):
        """All rows of a table, in view or not, with weights as numbers and texts in full."""
        script = """pane => {
            const list = document.querySelector(`${pane} .list`), rows = new Map();
            const read = cell => cell.matches(".row:not(.subheading) > .weight")
                ? [cell.firstChild?.textContent ?? "0"]
                : cell.title || cell.matches(".name") && cell.parentNode.title.split("\\n")[0]
                    || cell.textContent;
            for (let top = 0; top < list.scrollHeight; top += list.clientHeight) {
                list.scrollTop = top;
                list.dispatchEvent(new Event("scroll"));
                for (const row of list.querySelectorAll(".row"))
                    rows.set(row.style.top, [...row.querySelectorAll(".cell")].map(read));
            }
            list.scrollTop = 0;
            return [...rows].sort((a, b) => parseInt(a[0]) - parseInt(b[0])).map(([, row]) => row);
        }"""
        rows = self.page.evaluate(script, pane)
        return [tuple(amount(c[0]) if isinstance(c, list) else c for c in row) for row in rows]

    def cells(self, rows):
        """For each element that matches, its pieces of text."""
        script = """css => [...document.querySelectorAll(css)]
            .map(row => [...row.children].map(cell =>
            (cell.matches(".weight, .entry .name") ? cell.firstChild : cell)?.textContent ?? ""))"""
        return [tuple(row) for row in self.page.evaluate(script, rows)]

    def chips(self):
        return self.texts(".chip")

    def table(self):
        """[(name, self, total)] from the function table."""
        self.press("3")
        return [(name, own, total) for own, total, name, _ in self.cells("#functions .list .row")]

    def ranking(self, name):
        """[(name, time)] from the side panel's callers, callees or busiest."""
        return [row[:2] for row in self.cells(f"#{name} .entry")]

    def source(self):
        """{line: (self, total, text)}"""
        self.press("4")
        rows = self.cells("#source .list .row")
        return {int(number): (own, total, text) for own, total, number, text in rows}

    def search(self, query):
        self.press("/")
        self.page.keyboard.insert_text(query)
        self.press("Enter")
        return self.text("#matches")

    def on_timeline(self, part, track):
        """The point at that part of the time in view, on that track."""
        area = self.area("#tracks canvas")
        width = (area["width"] - LABELS - 4) // 2 * 2
        return LABELS + part * width, area["y"] + RULER + (track + 0.5) * TRACK

    def on_flame(self, part, depth):
        area = self.area("#panes canvas")
        return MARGIN + part * (area["width"] - 2 * MARGIN), area["y"] + MARGIN + (
            depth + 0.5
        ) * BOX

    def drag(self, start, end):
        self.page.mouse.move(*self.on_timeline(start, 0))
        self.page.mouse.down()
        self.page.mouse.move(*self.on_timeline(end, 0), steps=2)
        self.page.mouse.up()
        self.settle()

    def pick(self, track, x=100):
        self.page.mouse.click(x, self.on_timeline(0, track)[1])
        self.settle()

    def box(self, part, depth):
        """(name, "time · share") of the flame graph's box there, from its tooltip; or None."""
        self.page.mouse.move(*self.on_flame(part, depth))
        self.settle()
        if not self.area("#tooltip"):
            return None
        figures = self.page.evaluate("tooltip.children[1].firstChild.textContent")
        return self.text("#tooltip b"), figures

    def colour(self, x, y):
        """(red, green, blue) of the canvas at that point of the page; None if nothing is drawn."""
        script = """([x, y]) => {
            const canvas = document.elementFromPoint(x, y), at = canvas.getBoundingClientRect();
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, Math.round(at.x - x), Math.round(at.y - y));
            return [...copy.getImageData(0, 0, 1, 1).data];
        }"""
        *colour, alpha = self.page.evaluate(script, [x, y])
        return tuple(colour) if alpha else None
