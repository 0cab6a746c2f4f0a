"""An N+1: one native query for the orders, and one more for each. usage: LIBRARY ORDERS"""

import ctypes
import mmap
import sys

database = ctypes.CDLL(sys.argv[1])


def list_orders(count):
    database.query(0)
    return range(count)


def customer_of(order):
    return database.query(order)


def render(count):
    for order in list_orders(count):
        customer_of(order)


def fill(pages):
    block = mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE)
    block.madvise(mmap.MADV_NOHUGEPAGE)
    for page in range(pages):
        block[page * mmap.PAGESIZE] = 1


render(int(sys.argv[2]))
fill(1000)
