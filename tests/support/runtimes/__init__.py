"""What the shared suite, the guest's tests and the benchmark know of each runtime.

Each module here describes one, as a subclass of Runtime, and is found by its being here.
docs/adding-a-runtime.md says what the workloads must do.
"""

import importlib
import pkgutil
import re
from itertools import pairwise

MADE_LINES = 50


class Runtime:
    kind = ""  # Of its frames.
    otlp_type = ""  # OpenTelemetry's word for that.
    # Any values that command() knows: releases, or a release with a JIT. The last gets every test.
    versions = ()
    parked_variants = ()  # Further such values, which are only parked.
    engines = "ptrace", "auto", "pause", "seccomp"  # Those beside bpf that walk it as it runs.
    scenes = "callback", "deep"
    has_threads = True  # Or else each scene gets a process of its own.
    all_threads_are_whole = False  # While parked. Otherwise only those of the scenes must be.
    callback_order = ()  # Names in the scene `callback`, from the root on: its own, C's, its own.
    program_order = ()  # Names that program() has in one stack.

    def command(self, version, *arguments):
        """The workload, given `park SCENE...`, `churn SECONDS` or `spin DEPTH SECONDS`."""
        raise NotImplementedError

    def title(self, version):
        """A regular expression for what `info` and `doctor -p` call that version."""
        raise NotImplementedError

    def unknown_version(self, *arguments):
        """(command, reason): the workload on a copy, made in this folder, that claims another
        version; and the words that refuse it. Use `env` to set variables."""
        raise NotImplementedError

    def program(self):
        """The command of a real program, which ends by itself. It is repeated as needed.
        None for a runtime whose own tests have one."""

    def scenes_of(self, version):
        return self.scenes

    def backtraces(self, printed, scenes):
        """{scene: backtrace}, for a workload that prints its JSON in another shape."""
        return printed

    def agrees(self, frames, backtrace):
        """Whether our [(name, line)] are what the workload printed. Both are from the root on."""
        return frames == [tuple(frame) for frame in backtrace]

    def check_parked(self, version, stacks):
        """Further assertions on {scene: replay.Stack}, with all frames."""

    def generations(self, sample):
        """The numbers of the made code in a sample of `churn`, wherever its labels have them."""
        labels = (frame.label for frame in sample.frames if frame.kind == self.kind)
        return {int(number) for number in re.findall(r"(?i)made(\d+)", " ".join(labels))}

    def fault(self, stack):
        """Why a replay.Stack of `churn` with frames of this kind cannot be, or None."""
        frames = stack.lines(self.kind)
        found = [(at, re.search(r"made(\d+)_(\d)$", name)) for at, (name, _) in enumerate(frames)]
        made = [(at, int(match[1]), int(match[2])) for at, match in found if match]
        for at, number, level in made:
            if frames[at][1] not in (0, number % MADE_LINES + level + 1):
                return "a line is wrong"
        if not made or not stack.is_whole or "[lost symbol]" in stack.names:
            return None
        if [level for _, _, level in made] != list(range(len(made))):
            return "a level is missing"
        if any(inner != outer + 1 for (outer, _, _), (inner, _, _) in pairwise(made)):
            return "a frame stands between two levels"
        if not any(name.endswith("drive") for name, _ in frames[: made[0][0]]):
            return "its caller is missing"
        return None

    @property
    def newest(self):
        return self.versions[-1]

    def __str__(self):
        return self.kind


def described():
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted((each() for each in Runtime.__subclasses__()), key=str)
