"""Four call chains, 30 deep, that take turns: python_chains.py SECONDS TURN_MICROSECONDS...

Function a_7 is only ever called by a_6. The links are of every kind that the interpreter treats in
its own way. Both `left` and `right` drive one generator, which calls what its driver names.
"""

import sys
import time

DEPTH = 30
LINKS = {
    "a": "return {next}(n)",
    "b": "return sorted([n], key={next})",
    "c": "yield from {next}(n)",
    "d": "return {next}(*[n])",
}

for chain, link in LINKS.items():
    for level in range(DEPTH):
        body = link.format(next="{}_{}".format(chain, level + 1))
        if level == DEPTH - 1:
            body = "for _ in range(n): pass" + ("\n    yield" if chain == "c" else "")
        exec("def {}_{}(n):\n    {}".format(chain, level, body))
a, b, c, d = (globals()[chain + "_0"] for chain in LINKS)


def shared():
    while True:
        (yield)()


def for_left():
    pass


def for_right():
    pass


def left(generator):
    generator.send(for_left)


def right(generator):
    generator.send(for_right)


def turns(seconds, n):
    generator = shared()
    next(generator)
    end = time.process_time() + seconds
    while time.process_time() < end:
        for _ in range(5):
            a(n)
            b(n)
            list(c(n))
            d(n)
            for _ in range(5):
                left(generator)
                right(generator)
    generator.close()  # Or else its finalizer would resume it, under the caller.


for microseconds in sys.argv[2:]:
    turns(float(sys.argv[1]), int(microseconds) * 50)
