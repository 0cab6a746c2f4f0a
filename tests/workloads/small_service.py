"""Requests that await, contend for a lock and for the GIL, and allocate, in zones with labels."""

import asyncio
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import stackline

lock = threading.Lock()
kept = []


def render(count):
    kept.append(bytearray(400_000))
    return json.dumps([{"id": number} for number in range(count)], indent=1)


def audit():
    with lock:
        time.sleep(0.004)


async def query(number):
    await asyncio.sleep(0.03 + 0.01 * number)


async def handle(pool, number):
    text, route = f"GET /items/{number}", f"/r{number % 2}"
    with stackline.zone("request", text=text), stackline.labels(route=route):
        await query(number % 3)
        await asyncio.get_running_loop().run_in_executor(pool, audit)
        await asyncio.get_running_loop().run_in_executor(pool, render, 8000)


async def main():
    with ThreadPoolExecutor(3) as pool:
        await asyncio.gather(*(handle(pool, number) for number in range(12)))


asyncio.run(main())
