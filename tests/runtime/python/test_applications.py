"""Real applications from PyPI."""

import signal
import socket
import urllib.request

import pytest
from support import needs
from support.record import WORKLOADS, Recorded, record, recording

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def programs():
    return needs.pip("applications", "flask==3.1.2", "gunicorn==23.0.0", "pandas==2.3.3") / "bin"


def test_gunicorn_with_flask(programs):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = "-w", 2, "--threads", 2, "-b", f"fd://{listener.fileno()}", "--pythonpath"
        command = programs / "python", "-B", "-m", "gunicorn", *options, WORKLOADS, "shop:app"
        with recording("-d", 120, *command, pass_fds=[listener.fileno()]) as recorder:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            try:
                for page in ["login", "catalogue"] * 100:
                    url = f"http://127.0.0.1:{listener.getsockname()[1]}/{page}"
                    assert direct.open(url, timeout=60).read()
            finally:
                recorder.send_signal(signal.SIGTERM)
                recorder.wait(60)

    made = Recorded("test.sl")
    assert made.complete_share >= 0.995, made.broken_stacks()
    # A worker cannot be read in a page that is just being copied for it after the fork.
    assert made.count("[lost symbol]") <= 0.005 * made.info["samples"]
    assert len(made.info["processes"]) >= 3
    request = "Thread.run", "ThreadWorker.handle_request", "Flask.wsgi_app"
    hashing = made.count(*request, "login", "check_password", "PKCS5_PBKDF2_HMAC")
    assert hashing == made.count("PKCS5_PBKDF2_HMAC") > 100
    assert made.count(*request, "catalogue", "Template.render", "root") > 50
    assert made.count("login", "catalogue") == made.count("catalogue", "check_password") == 0


def test_a_pandas_job(programs):
    made = record(programs / "python", WORKLOADS / "sales.py")
    assert made.complete_share >= 0.995, made.broken_stacks()
    assert made.info["lost_symbols"] == 0
    for step, seconds in map(str.split, made.stdout.splitlines()):
        assert made.count("timed", step) / 999 == pytest.approx(float(seconds), rel=0.15)
    assert made.count("read_tables", "read_csv", "CParserWrapper.read") > 100
    assert made.count("summarise", "SeriesGroupBy.apply", "spread", "Series.quantile") > 50
