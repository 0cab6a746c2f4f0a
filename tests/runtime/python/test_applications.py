"""Real applications from PyPI."""

import socket
import urllib.request
from collections import Counter

import pytest
from support import needs
from support.record import WORKLOADS
from support.replay import is_nearly_complete, sampled
from support.scheduling import stolen_seconds

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def programs():
    return needs.pip("applications", "flask==3.1.2", "gunicorn==23.0.0", "pandas==2.3.3") / "bin"


def test_gunicorn_with_flask(programs):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = "-w", 2, "--threads", 2, "-b", f"fd://{listener.fileno()}", "--pythonpath"
        command = programs / "python", "-B", "-m", "gunicorn", *options, WORKLOADS, "shop:app"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def serves_in_whole_stacks(so_far):
            for page in ["login", "catalogue"] * 50:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}/{page}"
                assert direct.open(url, timeout=60).read()
            # A worker cannot be read in a page that is just being copied for it after the fork.
            is_named = so_far.count("[lost symbol]") <= 0.005 * so_far.info["samples"]
            has_both = so_far.count("PKCS5_PBKDF2_HMAC") > 100 and so_far.count("root") > 50
            return has_both and is_named and is_nearly_complete(so_far)

        options = {"terminate": True, "pass_fds": [listener.fileno()]}
        made = sampled("--", *command, until=serves_in_whole_stacks, **options)

    assert len(made.info["processes"]) >= 3
    request = "Thread.run", "ThreadWorker.handle_request", "Flask.wsgi_app"
    hashing = made.count(*request, "login", "check_password", "PKCS5_PBKDF2_HMAC")
    assert hashing == made.count("PKCS5_PBKDF2_HMAC") > 100
    assert made.count(*request, "catalogue", "Template.render", "root") > 50
    assert made.count("login", "catalogue") == made.count("catalogue", "check_password") == 0


def test_a_pandas_job(programs):
    stolen_before_s = stolen_seconds()

    def is_enough(so_far):
        return so_far.count("summarise") and is_nearly_complete(so_far)

    made = sampled("--", programs / "python", WORKLOADS / "sales.py", until=is_enough)
    stolen_s = stolen_seconds() - stolen_before_s
    # A tick in the middle of execve() has an address of neither program.
    assert made.count("[lost symbol]") == made.count("[lost symbol]", "load_elf_binary_[k]")
    steps = Counter()
    for step, seconds in map(str.split, made.stdout.splitlines()):
        steps[step] += float(seconds)
    for step, seconds in steps.items():
        sampled_s = made.count("timed", step) / 999
        assert 0.85 * seconds < sampled_s < 1.15 * seconds + stolen_s
    assert made.count("read_tables", "read_csv", "CParserWrapper.read") > 100
    assert made.count("summarise", "SeriesGroupBy.apply", "spread", "Series.quantile") > 50
