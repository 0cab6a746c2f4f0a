"""numpy with its BLAS threads, or gevent: python_libraries.py SCENE SECONDS"""

import sys
import time


def turns():
    end = time.process_time() + float(sys.argv[2])
    while time.process_time() < end:
        yield


def multiply():
    import numpy

    matrix = numpy.ones((400, 400))
    for _ in turns():
        matrix @ matrix


def work():
    sum(range(2000))


def first(pause):
    for _ in turns():
        work()
        pause()


def second(pause):
    for _ in turns():
        sorted([0], key=lambda _: work())
        pause()


def greenlets():
    import gevent

    gevent.joinall([gevent.spawn(first, gevent.sleep), gevent.spawn(second, gevent.sleep)])


globals()[sys.argv[1]]()
