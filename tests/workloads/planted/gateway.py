"""For gunicorn's gevent worker. It asks the service at $UPSTREAM twice, and one answer is slow."""

import os
from urllib.request import ProxyHandler, build_opener

fetch = build_opener(ProxyHandler({})).open


def load_user():
    return fetch(os.environ["UPSTREAM"] + "/0").read()


def load_prices():
    return fetch(os.environ["UPSTREAM"] + "/0.2").read()  # cause


def application(environ, start_response):
    body = load_user() + load_prices()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]
