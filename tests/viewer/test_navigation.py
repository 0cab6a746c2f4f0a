"""Links, search, time order, and what stays readable."""

import re
from pathlib import Path

import pytest
from support import browser
from support.cli import stackline
from support.synthetic import ON_LOCK, Frame, Synthetic, kernel, one_thread, python
from support.viewer import BOX, MARGIN, RULER, view

pytestmark = pytest.mark.slow

MALLOC = Frame(
    "malloc", module="/lib/libc.so.6", file="/glibc/malloc/malloc.c", line=3301
)._replace(source="/glibc/malloc/malloc.c", first_line=3280)
LONG = "shop::Catalogue<std::basic_string<char, std::char_traits<char>>, %s, std::less<void>>"
LONG += "::find_or_insert"

# Timers fire in order, and the page sets one of 150 ms to put a gesture's end into the address.
CAUGHT_UP = "new Promise(resolve => setTimeout(resolve, 151))"

# The texts that the canvases have drawn since the last call.
DRAWN = """() => {
    if (!window.drawn) {
        const { fillText } = CanvasRenderingContext2D.prototype;
        CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
            if (this.canvas.closest("#tracks")) window.drawn.push(text);
            fillText.call(this, text, ...rest);
        };
    }
    const texts = window.drawn ?? [];
    window.drawn = [];
    return texts;
}"""


def track_labels(viewer):
    """[(name, id, total)], from the top."""
    viewer.page.evaluate(DRAWN)
    viewer.page.evaluate("tracks.dispatchEvent(new Event('scroll'))")
    viewer.settle()
    texts = viewer.page.evaluate(DRAWN)
    starts = [i for i, text in enumerate(texts[:-1]) if not re.fullmatch(r"[\d.]*( m?s)?", text)]
    return [(texts[i], texts[i + 1], texts[i - 1]) for i in starts]


@pytest.fixture
def job():
    """One second. Its tracks are: app, main, helper."""
    made = Synthetic(command="app")
    process = made.process(10, "/bin/app")
    main = made.thread(process, 10, "main")
    parse = python("parse", "/src/shop/job.py", 6, 5)
    made.samples(main, ["run", parse, parse, parse], count=300)
    made.samples(main, ["run", parse, MALLOC], count=200)
    made.samples(main, ["run", "save", kernel("vfs_write")], count=300)
    made.samples(main, ["run", parse], count=100, at_us=900_000)
    helper = made.thread(process, 11, "helper")
    made.samples(helper, ["run", LONG % "Price"], count=60)
    made.samples(helper, ["run", LONG % "Stock"], count=40)
    return made.save("job.sl")


def state_of(viewer):
    shown = "#selected", "[role=tab][aria-selected=true]", "aside", "#matches"
    return viewer.link, viewer.chips(), [viewer.text(part) for part in shown]


def test_reload_and_back_show_each_view_again(any_browser, job):
    with view(any_browser, job) as viewer:
        steps = [
            lambda: viewer.drag(0.1, 0.85),
            lambda: viewer.pick(1),
            lambda: viewer.press("R"),
            lambda: (viewer.page.mouse.click(*viewer.on_flame(0.1, 3)), viewer.settle()),
            lambda: viewer.press("Enter"),
            lambda: viewer.press("3"),
            lambda: viewer.press("h"),
            lambda: viewer.press("w"),
            lambda: viewer.press("/", "m", "a", "l"),
        ]
        seen = [state_of(viewer)]
        for step in steps:
            step()
            viewer.page.evaluate(CAUGHT_UP)
            seen.append(state_of(viewer))
        assert len({link for link, *_ in seen}) == len(seen)
        assert seen[5][1][1:] == ["main", "Zoom: parse"]

        viewer.page.reload()
        viewer.page.wait_for_selector("body[data-state=ready]")
        viewer.settle()
        assert state_of(viewer) == seen[-1]
        for earlier in reversed(seen[:-1]):
            viewer.go(-1)
            assert state_of(viewer) == earlier
        viewer.go(5)
        assert state_of(viewer) == seen[5]


def test_a_copied_link_outlasts_a_new_export(chromium, job):
    with view(chromium, job, permissions=["clipboard-read", "clipboard-write"]) as viewer:
        viewer.search("save")
        viewer.press("f")
        viewer.click("#copy-link")
        copied = viewer.page.evaluate("navigator.clipboard.readText()")
        assert copied == viewer.page.url
    with view(chromium, job, "--from", "0.4") as viewer:
        viewer.follow(copied.partition("#")[2])
        assert (viewer.chips(), viewer.text("#selected")) == (["From save"], "300 ms · 300 samples")
        viewer.follow("tab=x&range=5-1&window=a-b&threads=9&start=zz&zone=&frames=&line=-1&%")
        assert (viewer.chips(), viewer.text("#selected")) == ([], "500 ms · 500 samples")


def test_search_finds_each_row_that_a_report_prints(chromium, job):
    rows = [
        line
        for by in ("function", "line", "tree", "callers")
        for line in stackline("report", job, "--by", by, "--all").stdout.splitlines()[3:]
        if "%" in line and not line.endswith("  app")
    ]
    assert len(rows) > 25 and any("..." in row for row in rows)
    with view(chromium, job) as viewer:
        for row in {row.rpartition("%")[2]: row for row in rows}.values():
            viewer.search(row)
            name = re.search(r"parse|malloc|vfs_write|save|find_or_insert|run", row)[0]
            assert viewer.text("aside h2").endswith(name), row
        for start in "awaiting the GIL: ", "`- in ":
            assert viewer.search(start + "malloc").startswith("1 function"), start
        for query in "malloc.c", "malloc/malloc.c", "malloc.c:3301", "malloc.c:3280":
            assert viewer.search(query) == "1 function · 200 ms · 20.0%", query
        viewer.press("3")
        assert viewer.rows("#functions") == [(0.2, 0.2, "malloc", "malloc.c:3280")]


def test_search_goes_to_each_match(any_browser, job):
    with view(any_browser, job) as viewer:
        viewer.page.mouse.click(*viewer.on_flame(0.1, 3))
        viewer.search("save")
        viewer.press("Enter")
        assert viewer.chips() == ["Zoom: save"]
        viewer.search("Catalogue")
        assert (viewer.text("#position"), viewer.chips()) == ("1 of 2", [])
        viewer.click("#next-match")
        assert (viewer.text("#position"), viewer.text("aside h2")) == ("2 of 2", LONG % "Stock")
        viewer.click("#previous-match")
        assert viewer.text("aside h2") == LONG % "Price"
        assert viewer.search("helper") == "1 track"
        assert viewer.text("#selected") == "100 ms · 100 samples"


def test_folding_recursion_leaves_one_box(chromium, job):
    with view(chromium, job) as viewer:
        assert [viewer.box(0.1, depth)[0] for depth in (3, 4, 5)] == ["parse"] * 3
        viewer.click("#fold-recursion")
        assert viewer.box(0.1, 4) == ("malloc", "200 ms · 20.0%")
        assert viewer.box(0.3, 4) is None


def test_the_flame_chart_is_in_order_of_time(any_browser, job):
    def box(part, depth):
        area = viewer.area("#chart canvas")
        x = MARGIN + part * (area["width"] - 2 * MARGIN)
        viewer.page.mouse.move(x, area["y"] + RULER + 24 + (depth + 0.5) * BOX)
        viewer.settle()
        return viewer.area("#tooltip") and tuple(viewer.texts("#tooltip > div > b"))

    def length():
        return viewer.page.evaluate("tooltip.children[1].firstChild.textContent")

    with view(any_browser, job) as viewer:
        viewer.press("6")
        found = [(box(part, 2), length()) for part in (0.1, 0.45, 0.6, 0.95)]
        assert [name for (name,), _ in found] == ["parse", "parse", "save", "parse"]
        assert [float(text.split()[0]) for _, text in found] == pytest.approx(
            [500, 500, 300, 100], abs=3
        )
        assert (box(0.4, 3), box(0.85, 1)) == (("malloc",), None)
        viewer.follow("tab=chart&threads=11&range=0-0.1")
        assert (box(0.5, 2), box(0.7, 2)) == ((LONG % "Price",), (LONG % "Stock",))


def test_the_heat_map_picks_a_burst_from_an_hour(any_browser):
    made = one_thread({"idle": 1}, rate=20)
    for second in range(0, 3600, 4):
        made.samples(1, ["idle"], at_us=second * 10**6 + 50_000)
    made.samples(made.thread(1, 200, "worker"), ["burst"], count=20, at_us=2_345 * 10**6)
    hottest = """() => {
        const canvas = document.querySelector("#heat canvas"), at = canvas.getBoundingClientRect();
        const { width, height } = canvas;
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
        for (let i = 30 * width; i < data.length / 4; i++)
            if (i % width > 110 && data[4 * i + 3] === 255 && data[4 * i] > 2 * data[4 * i + 2])
                return [at.x + (i % width) + 2, at.y + Math.floor(i / width) + 2];
    }"""
    with view(any_browser, made.save("a.sl")) as viewer:
        viewer.click("#show-heat")
        viewer.page.mouse.click(*viewer.page.evaluate(hottest))
        viewer.settle()
        assert "range=2345-2346&" in viewer.link
        assert viewer.ranking("busiest") == [("burst", "1.00 s")]


def test_the_tracks_of_a_build_follow_the_range_and_can_be_told_apart(chromium):
    made = Synthetic()
    for number in range(12):
        start, pid = number * 10**8, 100 + number
        times = {"start_ns": start, "end_ns": start + 10**6}
        made.samples(
            made.thread(made.process(pid, "/bin/sh", **times), pid, "sh", **times), ["fork"]
        )
        command = f"/usr/lib/gcc/cc1 -quiet -DKEY=x /src/shop/catalogue_part_{number}.c -o /tmp/x.s"
        times = {"start_ns": start + 10**6, "end_ns": start + 10**8}
        process = made.process(pid, "/usr/lib/gcc/cc1", command=command, **times)
        made.samples(made.thread(process, pid, "cc1", **times), ["parse"], count=90 - number)
    with view(chromium, made.save("a.sl")) as viewer:
        labels = track_labels(viewer)
        assert labels[0][0] == "All 12 processes"
        assert [re.search(r"\d+\.c$", name)[0] for name, *_ in labels[1:4]] == ["0.c", "1.c", "2.c"]
        viewer.follow("range=0.75-0.9")
        assert [label[1:] for label in track_labels(viewer)[:3]] == [
            ("", "117 ms"),
            ("108", "82.0 ms"),
            ("107", "34.0 ms"),
        ]
        viewer.follow("")
        assert viewer.search("catalogue_part_5.c") == "1 track"
        assert viewer.text("#selected") == "85.0 ms · 85 samples"


def test_shortened_names_keep_what_differs(chromium, job):
    made = Synthetic()
    process = made.process(1, "/bin/app")
    for number in range(10):
        made.samples(made.thread(process, 1000 + number, f"ThreadPoolExecutor-0_{number}"), ["f"])
    with view(chromium, made.save("a.sl"), viewport={"width": 1280, "height": 1100}) as viewer:
        names = [name for name, *_ in track_labels(viewer)[1:]]
        assert all("…" in name for name in names)
        assert [name[-3:] for name in names] == [f"0_{number}" for number in range(10)]
    with view(chromium, job) as viewer:
        for names in viewer.texts("#busiest .name"), [name for name, *_ in viewer.table()]:
            assert [
                word for name in names if "…" in name for word in ("Price", "Stock") if word in name
            ] == ["Price", "Stock"]


@pytest.mark.parametrize("width", [1366, 1000])
def test_the_range_and_the_legend_can_be_read(chromium, width):
    made = one_thread({"main;spin": 100}, idle=True)
    for state in range(1, 6):
        made.wait(
            1,
            ["main", "a_function_with_quite_a_long_name"],
            100_000,
            state,
            futex=8 * (state == ON_LOCK),
        )
    clipped = """[...document.querySelectorAll(".whole, #legend > *, nav > *")]
        .filter(each => each.scrollWidth > each.clientWidth + 1 || !each.offsetWidth
            || each.getBoundingClientRect().right > innerWidth).map(each => each.textContent)"""
    with view(chromium, made.save("a.sl"), viewport={"width": width, "height": 768}) as viewer:
        viewer.drag(0.05, 0.95)
        viewer.pick(0)
        viewer.search("long_name")
        viewer.press("w", "Enter")
        assert len(viewer.chips()) == 4 and len(viewer.texts("#legend > span")) == 6
        assert viewer.page.evaluate(clipped) == []


def test_the_times_stay_while_the_source_scrolls_sideways(any_browser):
    Path("job.py").write_text(f"def run():\n    return {'1 + ' * 200}1\n")
    made = one_thread(
        {(python("run", str(Path("job.py").resolve()), 2),): 5}, start_unix_ns=4 * 10**18
    )
    with view(any_browser, made.save("a.sl")) as viewer:
        viewer.press("4")
        parts = [
            f"#source .list .row:nth-child({row}) > :nth-child({cell})"
            for row in (1, 2)
            for cell in (1, 2, 3, 4)
        ]
        before = [viewer.area(part)["x"] for part in parts]
        viewer.page.evaluate("document.querySelector('#source .list').scrollLeft = 3000")
        viewer.settle()
        assert [x - viewer.area(part)["x"] for x, part in zip(before, parts, strict=True)] == [
            0,
            0,
            0,
            3000,
        ] * 2


def test_a_page_that_was_cut_short_says_so(chromium, job):
    stackline("export", job, "-o", "page.html")
    text = Path("page.html").read_text()
    for end in text.index("</style>") - 9, text.index('"series"'), text.rindex("</script>") - 9:
        Path("cut.html").write_text(text[:end])
        with browser.visit(chromium, "cut.html") as page:
            assert page.inner_text("body").startswith("This page was cut short")


def test_the_wheel_zooms_and_pans_the_flame_chart(chromium, job):
    def turn(key, pixels):
        viewer.page.keyboard.down(key)
        viewer.page.mouse.wheel(0, pixels)
        viewer.page.keyboard.up(key)
        viewer.settle()
        return viewer.chips()

    with view(chromium, job) as viewer:
        viewer.press("6")
        area = viewer.area("#chart canvas")
        width = area["width"] - 2 * MARGIN
        viewer.page.mouse.move(area["x"] + MARGIN + width / 2, area["y"] + RULER + 30)
        # Of the job's second, 50 pixels zoom by the square root of 2, about the pointer.
        assert turn("Control", -50) == ["0.15 s – 0.85 s"]
        assert turn("Control", -50) == ["0.25 s – 0.75 s"]
        assert turn("Shift", width / 5) == ["0.35 s – 0.85 s"]
        assert turn("Control", 50) == ["0.25 s – 0.95 s"]
