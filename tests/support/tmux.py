"""A real terminal with an interactive shell in it."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

from support import needs
from support.record import wait_for


class Terminal:
    def tmux(self, *arguments):
        # The socket's path is relative, since that of a test's folder may be too long for one.
        command = [needs.tool("tmux"), "-u", "-S", "tmux.socket", "-f", "/dev/null", *arguments]
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "PS1": "$ ", "HISTFILE": ""}
        return subprocess.run(
            list(map(str, command)), env=environment, check=True, capture_output=True, timeout=60
        ).stdout.decode()

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.tmux("send-keys", "-l", line)
        self.press("Enter")

    def run(self, *command):
        self.type(shlex.join(map(str, command)))

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def history(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, *patterns, without=None):
        """Waits for a screen on which all the regular expressions match, and returns it."""
        deadline = time.monotonic() + 60
        while True:
            screen = self.screen()
            found = all(re.search(pattern, screen, re.MULTILINE) for pattern in patterns)
            if found and not (without and re.search(without, screen, re.MULTILINE)):
                return screen
            assert time.monotonic() < deadline, f"no {patterns} without {without} on:\n{screen}"
            time.sleep(0.02)

    def modes(self):
        """All that a full-screen program changes."""
        stty = ["stty", "-g", "-F", self.ask("pane_tty")]
        flags = map(self.ask, ["alternate_on", "cursor_flag", "keypad_cursor_flag"])
        return subprocess.run(stty, check=True, capture_output=True).stdout, *flags

    def foreground_pid(self):
        stat = Path(f"/proc/{self.ask('pane_pid')}/stat").read_text()
        return int(stat.rpartition(")")[2].split()[5])

    def status(self):
        """Waits for the shell to be back, and returns the status of the last job."""
        wait_for(lambda: self.foreground_pid() == int(self.ask("pane_pid")))
        saved = Path("status")
        saved.unlink(missing_ok=True)
        self.type("echo $? >status")
        wait_for(lambda: saved.exists() and saved.read_text())
        return int(saved.read_text())


@contextlib.contextmanager
def terminal(width=120, height=30):
    """The shell is dash, which leaves the terminal's modes as a job left them."""
    made = Terminal()
    made.tmux("new-session", "-d", "-x", width, "-y", height, needs.tool("dash"), "-i")
    server = int(made.ask("pid"))
    try:
        made.expect(r"^\$")
        yield made
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(server, signal.SIGTERM)
