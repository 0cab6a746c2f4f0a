"""A Python with the frameworks that people profile, and that finds the built package."""

import os

from support import needs
from support.cli import BUILD

PACKAGES = """django==5.2.20 fastapi==0.170.9 gevent==26.9.0 gunicorn==27.0.1 ipykernel==7.4.0
numpy==2.4.6 pytest==8.4.2 pytest-xdist==3.8.0 uvicorn==0.58.0"""


def program(name="python"):
    return needs.pip("frameworks", *PACKAGES.split()) / "bin" / name


def environment(*folders, **variables):
    path = os.pathsep.join(map(str, [BUILD / "python", *folders]))
    return os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "1", **variables}
