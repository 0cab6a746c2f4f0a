"""Zip archives, plain and with the wide fields of ZIP64."""

import io
import zipfile
from unittest import mock


def archive():
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as members:
        members.writestr(zipfile.ZipInfo("packed"), b"a" * 99, zipfile.ZIP_DEFLATED)
        members.writestr(zipfile.ZipInfo("lib/stored.so"), b"\x7fELF" + bytes(99))
        members.comment = b"comment"
    return out.getvalue()


def seeds():
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 10):
        wide = archive()
    return [archive(), b"#!/bin/sh\n" + archive(), wide]
