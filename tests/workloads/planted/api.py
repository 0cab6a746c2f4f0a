"""A FastAPI service: one route blocks the loop, and one is slow for one item alone."""

import asyncio
import time

from fastapi import FastAPI

app = FastAPI()


@app.get("/health")
async def health():
    await asyncio.sleep(0.002)
    return {}


@app.get("/quote")
async def quote():
    time.sleep(0.05)  # cause
    return {}


async def fetch_from_archive():
    await asyncio.sleep(0.6)  # cause


@app.get("/items/{number}")
async def item(number: int):
    import stackline

    with stackline.labels(item=number), stackline.zone("request", text=f"GET /items/{number}"):
        await (fetch_from_archive() if number == 337 else asyncio.sleep(0))
    return {}
