"""What counts as the program's own code, and the selections that cut stacks down."""

import pytest
from support.cli import folded, stackline, stackline_json
from support.synthetic import Frame, Synthetic, kernel, managed, one_thread, python

SITE = "/srv/venv/lib/python3.12/site-packages"
LIBC = "/usr/lib/x86_64-linux-gnu/libc.so.6"


def installed(name, file):
    return python(name, f"{SITE}/{file}", 5)


def own_names(stack, *options, command="app"):
    made = Synthetic()
    made.samples(
        made.thread(made.process(100, "/usr/bin/app", command=command), 100, "main"), stack
    )
    (shown,) = folded(made.save("a.sl"), "--frames", "own", "--root", "none", *options)
    return [frame.partition(" (")[0] for frame in shown]


def native(name, source, module="/usr/bin/app"):
    return Frame(name, file=source, line=3, source=source, module=module, first_line=1)


LANGUAGES = {
    "python": ["/srv/shop/cart.py", f"{SITE}/django/db.py", "/usr/lib/python3.12/json/decoder.py"],
    "javascript": ["/srv/shop/cart.js", "/srv/shop/node_modules/express/lib/a.js", "node:fs"],
    "ruby": [
        "/srv/shop/cart.rb",
        "/var/lib/gems/3.1.0/gems/rack-3.0.0/lib/a.rb",
        "/usr/lib/ruby/3.1.0/set.rb",
    ],
    "php": ["/srv/shop/src/Cart.php", "/srv/shop/vendor/twig/twig/src/A.php"],
    "perl": ["/srv/shop/Cart.pm", "/usr/share/perl5/Moo.pm"],
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_own_code_by_its_path(language):
    own, *others = LANGUAGES[language]
    libraries = [managed(language, "helper", file, 3) for file in others]
    stack = [*libraries, managed(language, "total", own, 3), *libraries, Frame("read", module=LIBC)]
    assert own_names(stack) == ["total"]


def test_own_code_by_its_namespace():
    names = ["java.lang.Thread.run", "org.springframework.web.A.handle", "com.shop.Cart.total"]
    stack = [
        managed("java", name, name.rpartition(".")[0].replace(".", "/") + ".java", 3)
        for name in [*names, "java.util.HashMap.get"]
    ]
    assert own_names(stack) == ["com.shop.Cart.total"]


@pytest.mark.parametrize(
    ("own", "others"),
    [
        (
            native("total", "/srv/cart.cc"),
            [native("std::sort<int*>", "/usr/include/c++/12/bits/a.h")],
        ),
        (
            native("shop::total", "/srv/src/cart.rs"),
            [native("regex::find", "/home/a/.cargo/registry/src/index-1/regex-1.0.0/src/lib.rs")],
        ),
        (
            native("main.total", "/srv/cart.go"),
            [
                native("net/http.Serve", "/usr/local/go/src/net/http/server.go"),
                native("go.uber.org/zap.Info", "/home/a/go/pkg/mod/go.uber.org/zap@v1.0.0/a.go"),
            ],
        ),
    ],
)
def test_own_code_among_what_is_linked_into_the_program(own, others):
    assert own_names([*others, own, *others, Frame("read", module=LIBC), kernel("vfs")]) == [
        own.name
    ]


SERVED = [
    python("<module>", "/srv/venv/bin/gunicorn", 8),
    installed("run", "gunicorn/app.py"),
    installed("get_response", "django/handlers.py"),
    installed("view", "shop/views.py"),
    installed("parse", "tinyparser/core.py"),
]


@pytest.mark.parametrize("command", ["gunicorn shop.wsgi:app", "gunicorn: worker"])
def test_an_installed_program_is_told_from_its_libraries(command):
    assert own_names(SERVED, command=command) == ["view"]


@pytest.mark.parametrize(
    ("command", "own"),
    [
        ("python3 -c serve()", "generated"),
        ("/usr/bin/python3.12 -X dev -Wignore -Buc serve()", "generated"),
        ("python3 /srv/venv/bin/gunicorn -c gunicorn.conf.py", "view"),
        ("python3 -m gunicorn -c gunicorn.conf.py", "view"),
        ("sh -c gunicorn", "view"),
    ],
)
def test_a_string_is_the_program_only_if_python_was_given_one(command, own):
    assert own_names([*SERVED, python("generated", "<string>", 2)], command=command) == [own]


def test_what_tests_call_is_the_program():
    test = python("test_view", "/srv/tests/test_shop.py", 3)
    assert own_names([installed("call", "_pytest/runner.py"), test, *SERVED[3:]]) == [
        "test_view",
        "view",
    ]


def test_own_replaces_the_guess():
    assert own_names(SERVED, "--own", f"{SITE}/tinyparser") == ["parse"]
    assert own_names(SERVED, "--own", "django", "--own", "shop") == ["get_response", "view"]


def test_the_default_report_leads_with_own_code_and_leaves_no_thread_out():
    worker = Frame("sgemm", module=f"{SITE}/numpy.libs/libopenblas.so")
    path = one_thread({tuple(SERVED): 60, (Frame("start_thread", module=LIBC), worker): 40}).save(
        "a.sl"
    )
    rows = [line.split("  ")[-1] for line in stackline("report", path).stdout.split("\n")[3:6]]
    assert rows == [
        "view (shop/views.py)",
        "`- line 5, in parse (tinyparser/core.py)",
        "[not called by own code: libopenblas.so]",
    ]


STACKS = {"main;serve;retry;fetch;read": 5, "main;serve;fetch;fetch": 3, "main;idle": 2}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            ["--hide", "retry|read"],
            {"app;main;serve;fetch": 5, "app;main;serve;fetch;fetch": 3, "app;main;idle": 2},
        ),
        (
            ["--hide", "^s", "--hide", "fetch"],
            {"app;main;retry;read": 5, "app;main": 3, "app;main;idle": 2},
        ),
        (["--start-at", "fetch"], {"fetch;read": 5, "fetch;fetch": 3}),
        (["--start-at", "fetch", "--root", "exe"], {"app;fetch;read": 5, "app;fetch;fetch": 3}),
        (["--start-at", "serve", "--focus", "retry", "--hide", "retry"], {"serve;fetch;read": 5}),
    ],
)
def test_hide_and_start_at(options, expected):
    stacks = folded(one_thread(STACKS).save("a.sl"), *options)
    assert {";".join(stack): count for stack, count in stacks.items()} == expected


def test_a_bad_expression_is_named_with_its_option():
    path = one_thread(STACKS).save("a.sl")
    for option in ("--hide", "--start-at"):
        assert (
            f'{option} "a(" is no row' in stackline("report", path, option, "a(", status=1).stderr
        )


def test_no_inline_folds_frames_into_their_real_function():
    inlined = Frame("step", inlined=True)
    path = one_thread({("main", inlined, "work", inlined): 4, ("main", "work"): 1}).save("a.sl")
    assert folded(path, "--no-inline") == {("app", "main", "work"): 5}


def test_long_template_arguments_are_short_in_text_alone():
    arguments = ", ".join(["std::basic_string<char, std::char_traits<char> >"] * 3)
    long, short = f"std::map<{arguments}>::find", "std::vector<int>::size"
    path = one_thread({(long,): 2, (short,): 1}).save("a.sl")
    text = stackline("report", path, "--by", "function").stdout
    assert "std::map<...>::find\n" in text
    assert f"{short}\n" in text
    rows = stackline_json("report", path, "--focus", "std::map<...>::find")["rows"]
    assert [row["name"] for row in rows] == [long]


def test_diff_and_its_gate_lead_with_the_total_and_own_code():
    def side(name, count):
        lookup = Frame("_PyObject_GenericGetAttrWithDict", module="/usr/bin/python3.12")
        stacks = {(*SERVED, lookup): count, tuple(SERVED[:3]): 500}
        return one_thread(stacks).save(name)

    result = stackline(
        "diff", side("a.sl", 500), side("b.sl", 1750), "--fail-above", "10", status=1
    )
    assert result.stdout.index("view (shop") < result.stdout.index("_PyObject_Generic")
    assert "view (shop/views.py)" in result.stderr
    assert "_PyObject" not in result.stderr.split("\n")[0]
    assert stackline_json("diff", "a.sl", "b.sl")["own_rows"][0]["name"] == "view (shop/views.py)"
