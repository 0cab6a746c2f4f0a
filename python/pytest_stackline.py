"""`pytest --stackline` records the run, with a zone and a label for each test."""

from __future__ import annotations

from collections.abc import Iterator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("stackline", "profiling with stackline")
    group.addoption("--stackline", action="store_true", help="record the run")
    group.addoption(
        "--stackline-output", metavar="FILE", help="record it there; default stackline.sl"
    )
    group.addoption("--stackline-idle", action="store_true", help="record time off the CPU too")
    group.addoption("--stackline-memory", action="store_true", help="record allocations too")


def pytest_configure(config: pytest.Config) -> None:
    options = ("stackline", "stackline_output", "stackline_idle", "stackline_memory")
    if not any(map(config.getoption, options)):
        return
    config.pluginmanager.register(Zones(), "stackline-zones")
    # The workers of pytest-xdist are recorded as children of their controller.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Recording(config), "stackline-recording")


class Zones:
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        import stackline

        with stackline.labels(test=item.nodeid), stackline.zone(item.nodeid, subsystem="pytest"):
            yield


class Recording:
    def __init__(self, config: pytest.Config) -> None:
        import stackline

        self.error = stackline.ProfileError
        self.profile = stackline.profile(
            config.getoption("stackline_output") or "stackline.sl",
            idle=config.getoption("stackline_idle"),
            memory=config.getoption("stackline_memory"),
            quiet=True,
        )
        self.failure = ""

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        try:
            self.profile.__enter__()
        except self.error as error:
            raise pytest.UsageError(str(error)) from None

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        try:
            self.profile.__exit__()
        except self.error as error:
            self.failure = str(error)
            session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminalreporter.section("stackline")
        terminalreporter.write_line(self.failure or self.profile.summary.strip())
