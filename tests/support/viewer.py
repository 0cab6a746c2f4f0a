"""Uses the viewer's page as a person would, and reads what it shows."""

from contextlib import contextmanager

from support import browser
from support.cli import stackline

# The geometry of what is drawn on canvas.
RULER, TRACK, LABELS, BOX, MARGIN = 24, 24, 250, 20, 6


@contextmanager
def view(chromium, *arguments, **options):
    """The page of `stackline export ARGUMENTS`."""
    stackline("export", *arguments, "-o", "page.html")
    with browser.visit(chromium, "page.html", **options) as page:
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
        return self.page.text_content(selector)

    def cells(self, rows):
        """For each element that matches, its pieces of text."""
        script = """rows => rows.map(row => [...row.children].map(cell =>
            (cell.matches(".weight, .entry .name") ? cell.firstChild : cell)?.textContent ?? ""))"""
        return [tuple(row) for row in self.page.eval_on_selector_all(rows, script)]

    def chips(self):
        return self.page.locator(".chip").all_text_contents()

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
        area = self.page.locator("#tracks canvas").bounding_box()
        width = (area["width"] - LABELS - 4) // 2 * 2
        return LABELS + part * width, area["y"] + RULER + (track + 0.5) * TRACK

    def on_flame(self, part, depth):
        area = self.page.locator("#panes canvas:visible").bounding_box()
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
        if self.page.is_hidden("#tooltip"):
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
