"""The real clients of ITT, NVTX and Tracy."""

import os
import subprocess

from support import needs
from support.record import compile_c


def clients():
    packages = ["ittapi-static=3.26", "cuda-nvtx-dev=13", "tracy-profiler-client=0.13"]
    return needs.conda("annotations", *packages)


def run(*command, **settings):
    result = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=200
    )
    assert result.returncode == 0, result.stderr
    return result


def tracy_listener(folder):
    flags = f"-I{clients()}/include/tracy", "-llz4"
    source = "annotations/tracy_listener.cc"
    return compile_c(source, *flags, output=folder / "tracy_listener", compiler="g++")


def run_with_tracy(script, *arguments):
    """In a network of its own, since the client broadcasts, and tracing nothing but itself."""
    needs.root()
    shell = ["unshare", "-n", "sh", "-ec", f"{needs.tool('ip')} link set lo up; {script}", "sh"]
    settings = dict.fromkeys(["TRACY_NO_SYS_TRACE", "TRACY_NO_INVARIANT_CHECK"], "1")
    settings |= {"TRACY_ONLY_LOCALHOST": "1", "TRACY_ONLY_IPV4": "1", "TRACY_PORT": "8086"}
    return run(*shell, *arguments, STACKLINE_BACKENDS="tracy", **settings).stdout
