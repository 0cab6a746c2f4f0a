"""A Flask application whose two pages cost their time in known places."""

import hashlib

from flask import Flask, render_template_string

app = Flask(__name__)


def check_password(password):
    return hashlib.pbkdf2_hmac("sha256", password, b"salt", 20_000).hex()


@app.route("/login")
def login():
    return check_password(b"secret")


@app.route("/catalogue")
def catalogue():
    return render_template_string("{% for n in items %}<li>{{ n }}{% endfor %}", items=range(5000))
