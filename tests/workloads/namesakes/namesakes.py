"""Of each pair of namesakes, the first works for 30 ms and the second for 90."""

import time


def spin(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(range(2000))


class Box:
    @property
    def size(self):
        spin(30)

    @size.setter
    def size(self, value):
        spin(90)


def again():
    spin(30)


again()


def again():
    spin(90)


def lambdas():
    (lambda: spin(30))()
    (lambda: spin(90))()


def one_line():
    for each in lambda: spin(30), lambda: spin(90):
        each()


def generators():
    list(spin(30) for _ in "a")
    list(spin(90) for _ in "a")


again()
Box().size = Box().size
lambdas()
one_line()
generators()
