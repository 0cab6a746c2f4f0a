"""Does as the file `order` says, for at most two minutes: work, rest, odd, or exit (with 7)."""

import sys
import threading
import time

END = time.monotonic() + 120
ODD_NAMES = ["\x1b]2;owned\x07\x1b[2Jhostile\n\u202e", "計算する", "long_" + "長" * 300 + "_end"]
aside_works = threading.Lock()


def order():
    with open("order", "rb") as file:
        return file.read().decode() if time.monotonic() < END else "exit"


def spin():
    total = 0
    for i in range(50000):
        total += i


def left():
    spin()
    sum(range(30000))


def right():
    spin()
    sum(range(30000))
    time.sleep(0.002)


def work_aside():
    while True:
        with aside_works:
            while order() == "work":
                right()
        time.sleep(0.01)


def main():
    odd = [type(spin)(spin.__code__.replace(co_qualname=name), globals()) for name in ODD_NAMES]
    threading.Thread(target=work_aside, name="aside", daemon=True).start()
    while (now := order()) != "exit":
        if now == "work":
            left()
        elif now == "odd":
            with aside_works:  # So that no work comes after the first odd name.
                for function in odd:
                    function()
        time.sleep(0.002)
    sys.exit(7)


main()
