"""Starts short processes and threads, loads libraries, and runs Python code, all of it ever new.

usage: churn.py SECONDS PROCESSES LIBRARY, in a scratch folder. Prints what it has done.
"""

import _ctypes
import ctypes
import mmap
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

NEW_CODE = """
def inner_{n}(count):
    total = 0
    for number in range(count):
        total += number * {n}
    return total

def outer_{n}():
    return inner_{n}(20000)

outer_{n}()
"""


def run_new_code(number: int) -> None:
    exec(compile(NEW_CODE.format(n=number), f"/generated/{number}/module.py", "exec"), {})


def run_new_program(number: int) -> None:
    copy = Path(shutil.copy("/bin/sh", f"./shell-{number}"))
    subprocess.run(
        [f"./{copy}", "-c", "i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done"], check=True
    )
    copy.unlink()


def load_new_library(number: int, library: str, fillers: list[mmap.mmap]) -> None:
    """Other memory takes its place afterwards, so that no later library covers it."""
    copy = Path(shutil.copy(library, f"./library-{number}.so")).resolve()
    _ctypes.dlclose(ctypes.CDLL(str(copy))._handle)
    copy.unlink()
    fillers.append(mmap.mmap(-1, 5 * mmap.PAGESIZE))


def start_process(number: int) -> None:
    if number % 200 == 0:
        subprocess.run([sys.executable, "-S", "-c", NEW_CODE.format(n=number)], check=True)
    elif number % 10 == 1:
        run_new_program(number)
    elif number % 10 == 2:
        if not (child := os.fork()):
            run_new_code(number)
            os._exit(0)
        os.waitpid(child, 0)
    else:
        subprocess.run(["/bin/true", str(number)], check=True)


def main(seconds: float, processes: int, library: str) -> None:
    start = time.monotonic()
    fillers: list[mmap.mmap] = []
    modules = 0
    for number in range(processes):
        start_process(number)
        if number % 30 == 0:
            load_new_library(number, library, fillers)
        thread = threading.Thread(target=run_new_code, args=[number], name=f"worker-{number}")
        thread.start()
        thread.join()
        while time.monotonic() < start + seconds * (number + 1) / processes:
            modules += 1
            run_new_code(processes + modules)
        if time.monotonic() > start + 2 * seconds:
            break
    print(number + 1, modules + number + 1)


main(float(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
