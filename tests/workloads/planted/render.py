"""Renders Django templates. With "slow", it parses one of them again for each page."""

import sys

import django
from django.conf import settings
from django.template import Context, Engine

settings.configure()
django.setup()
ENGINE = Engine()
HEADER = "{% if user %}<p>{{ user|title }}</p>{% endif %}" * 20
header = ENGINE.from_string(HEADER)
table = ENGINE.from_string("{% for row in rows %}<td>{{ row|upper }}</td>{% endfor %}")


def render_header():
    template = ENGINE.from_string(HEADER) if sys.argv[1] == "slow" else header  # cause
    return template.render(Context({"user": ""}))


def render_table():
    return table.render(Context({"rows": "abcdefghij"}))


for _ in range(1500):
    render_header()
    render_table()
