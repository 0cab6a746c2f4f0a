import fcntl
import gc
import os
import signal
from pathlib import Path

import pytest
from support import engines, sanitized


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Each test runs in an empty folder of its own, and knows of no server but its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DEBUGINFOD_URLS", raising=False)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@pytest.fixture(autouse=True, scope="session")
def scratch_is_known(tmp_path_factory):
    engines.scratch = tmp_path_factory.getbasetemp()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    """A test marked `alone` has the machine to itself. Waiting for that is outside its timeout."""
    folder = Path(item.config.cache.mkdir("turns"))
    with (folder / "gate").open("w") as gate, (folder / "machine").open("w") as machine:
        fcntl.flock(gate, fcntl.LOCK_EX)  # So that others cannot overtake it for ever.
        fcntl.flock(machine, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(gate, fcntl.LOCK_UN)
        try:
            return (yield)
        finally:
            fcntl.flock(machine, fcntl.LOCK_UN)  # A forked child may still have it open.


@pytest.fixture(autouse=True)
def engine(request):
    """One of engines.WAYS, or "bpf"."""
    with engines.using(getattr(request, "param", "bpf")):
        yield engines.current


@pytest.fixture(autouse=True)
def sanitizers_stay_silent(tmp_path_factory, monkeypatch):
    """A report fails the test, whatever it expects of the program's status and output."""
    if not sanitized.IN_USE:
        yield
        return
    folder = tmp_path_factory.mktemp("sanitizer")
    folder.chmod(0o777)
    monkeypatch.setenv("ASAN_OPTIONS", f"log_path={folder}/report:allocator_may_return_null=1")
    monkeypatch.setenv("UBSAN_OPTIONS", f"log_path={folder}/report:print_stacktrace=1")
    yield
    reports = "".join(path.read_text(errors="replace") for path in folder.iterdir())
    assert "SUMMARY: " not in reports, reports


def pytest_sessionstart():
    """A developer's own backends must not get the tests' profiles."""
    for name in list(os.environ):
        if name.startswith(("OTEL_", "DD_", "PYROSCOPE_", "STATE_DIRECTORY")):
            del os.environ[name]


def pytest_configure():
    """A shell ignores these for what it runs in the background, and children inherit that."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if marks := list(metafunc.definition.iter_markers("engines")):
        names = [name for mark in marks for name in mark.args]
        first = [] if any(mark.kwargs.get("only") for mark in marks) else ["bpf"]
        # The ptrace engine takes the samples of the perf engine, and reads more of each.
        usual = set(names) - ({"ptrace"} if first and "perf" in names else set())
        slow = [
            pytest.param(name, marks=[pytest.mark.slow] + [pytest.mark.full] * (name not in usual))
            for name in names
        ]
        metafunc.parametrize("engine", [*first, *slow], indirect=True)


def is_in_matrix(item):
    for mark in item.iter_markers("engines"):
        chosen = item.callspec.params
        if chosen["engine"] in mark.args:
            return all(
                chosen[key] in values for key, values in mark.kwargs.items() if key != "only"
            )
    return True


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also the tests that are marked `full`")


def pytest_collection_modifyitems(config, items):
    items[:] = filter(is_in_matrix, items)
    if not config.getoption("full"):
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_collection_finish():
    """Tests parse samples by the hundred thousand, and the collector would take half that time."""
    gc.freeze()
    gc.set_threshold(100_000)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)

    passed, failed, skipped = count("passed"), count("failed", "error"), count("skipped")
    reporter.write_line(f"{passed} passed, {failed} failed, {skipped} skipped")
