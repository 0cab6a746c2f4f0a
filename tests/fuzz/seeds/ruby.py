"""Images of real interpreters: one for each way of finding a class's name, and the newest."""

import subprocess

from support import needs, rubies, sanitized


def seeds():
    needs.root()
    tool = sanitized.build("take_ruby_image") / "tests/fuzz/take_ruby_image"
    for version in "2.7.2", *[rubies.DEBIAN] * (rubies.DEBIAN < "3.2"), "3.2.2", rubies.NEWEST:
        line = rubies.command("image.rb", tool, version=version)
        yield subprocess.check_output(line, env={"PATH": "/usr/bin"}, cwd="/", timeout=120)
