"""numpy with its BLAS threads, or gevent: python_libraries.py SCENE"""

import sys
import time


def until(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        yield


def multiply():
    import numpy

    matrix = numpy.ones((400, 400))
    for _ in until(0.5):
        matrix @ matrix


def work():
    sum(range(2000))


def first(pause):
    for _ in until(0.4):
        work()
        pause()


def second(pause):
    for _ in until(0.4):
        sorted([0], key=lambda _: work())
        pause()


def greenlets():
    import gevent

    gevent.joinall([gevent.spawn(first, gevent.sleep), gevent.spawn(second, gevent.sleep)])


globals()[sys.argv[1]]()
