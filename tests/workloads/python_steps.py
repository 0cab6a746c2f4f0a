"""Enters and leaves frames in many ways between two SIGUSR1s. A comment says what a line calls."""

import os
import signal


def leaf(_=None):
    pass


def other(_=None):
    pass


def inner():
    leaf()  # leaf


class Made:
    def __init__(self):
        other()  # other


def shared():
    while True:
        try:
            (yield)()  # leaf other
        except KeyError:
            continue


def delegator():
    yield from shared()  # shared


def raiser():
    raise KeyError


def left():
    generator.send(leaf)  # delegator
    max([0], key=leaf)  # leaf
    next(map(other, [0]))  # other
    inner()  # inner


def right():
    generator.send(other)  # delegator
    max([0], key=other)  # other
    generator.throw(KeyError)  # delegator shared
    Made()  # __init__
    try:
        raiser()  # raiser
    except KeyError:
        return


def turn():
    left()  # left
    right()  # right


generator = delegator()
next(generator)
for _ in range(100):  # Enough for the interpreter to specialise the calls.
    turn()  # turn
os.kill(os.getpid(), signal.SIGUSR1)
turn()  # turn
os.kill(os.getpid(), signal.SIGUSR1)
