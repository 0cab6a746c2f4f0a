"""gaps.c under frames of Python's library. usage: stack.py LIBRARY SECONDS IDLE_THREADS"""

import argparse
import asyncio
import ctypes
import io
import logging
import pprint
import string
import sys
import threading
import wsgiref.handlers
import wsgiref.util
import xml.sax
from collections.abc import Callable
from typing import Any


class Leaf:
    def __repr__(self) -> str:
        # PyDLL keeps the GIL, as a busy Python thread would.
        ctypes.PyDLL(sys.argv[1]).spin(ctypes.c_double(float(sys.argv[2])))
        return ""


class Order:
    def __format__(self, specification: str) -> str:
        return pprint.pformat({"items": Leaf()}, width=sys.maxsize)

    def __str__(self) -> str:
        return string.Formatter().format("{}", self)


class Reader(xml.sax.ContentHandler):
    def startElement(self, name: str, attributes: object) -> None:
        logger = logging.getLogger("orders")
        logger.addHandler(logging.StreamHandler(io.StringIO()))
        logger.warning("%s", Order())


def application(environment: dict[str, Any], respond: Callable[..., object]) -> list[bytes]:
    xml.sax.parseString(b"<order/>", Reader())
    respond("200 OK", [])
    return []


async def serve() -> None:
    request: dict[str, Any] = {}
    wsgiref.util.setup_testing_defaults(request)
    wsgiref.handlers.SimpleHandler(io.BytesIO(), io.BytesIO(), sys.stderr, request).run(application)


def start(idle_threads: str) -> None:
    never = threading.Event()
    for _ in range(int(idle_threads)):
        threading.Thread(target=never.wait, daemon=True).start()
    asyncio.run(serve())


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("idle_threads", type=start)
    parser.parse_args(sys.argv[3:])
