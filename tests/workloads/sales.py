"""A pandas job. It prints the CPU seconds of each step, and repeats until its input closes."""

import select
import time

import numpy as np
import pandas as pd


def write_table():
    random = np.random.default_rng(1)
    columns = {"shop": random.integers(0, 500, 300_000), "price": random.random(300_000)}
    pd.DataFrame(columns).to_csv("sales.csv", index=False)


def read_tables():
    return pd.concat([pd.read_csv("sales.csv") for _ in range(6)])


def spread(prices):
    return prices.quantile(0.9) - prices.quantile(0.1)


def summarise(table):
    return table.sort_values("price").groupby("shop")["price"].apply(spread)


def timed(step, *arguments):
    start = time.thread_time()
    result = step(*arguments)
    print(step.__name__, time.thread_time() - start)
    return result


timed(write_table)
while time.process_time() < 300:
    timed(summarise, timed(read_tables))
    if select.select([0], [], [], 0)[0]:
        break
