import re

from support import nodes
from support.cli import samples
from support.runtimes import Runtime

COLLECTING = "--expose-gc", "--compact-on-every-full-gc", "--stress-flush-code", "--gc-global"
LINK = re.compile(r"g\d+_([ab])(\d)")  # A function of workloads/v8/chains.js.


class JavaScript(Runtime):
    kind = "javascript"
    otlp_type = "v8js"
    versions = tuple(map(str, nodes.VERSIONS))
    engines = "ptrace", "auto", "pause"
    scenes = "deep", "callback"
    has_threads = False
    callback_order = "Cart.größe", "Builtins_ArrayMap", "callback"

    def scenes_of(self, version):
        return self.scenes if version == self.newest else ["callback"]

    def command(self, version, mode, *arguments):
        if mode == "park":
            return nodes.scene(version, "deep" if "deep" in arguments else "tiers")
        if mode == "churn":
            return nodes.chains(version, *COLLECTING)
        return nodes.spin(version, *arguments)

    def title(self, version):
        return r"V8 \d+\.\d+"

    def unknown_version(self, *arguments):
        return (*nodes.renumbered(), *self.command("24", *arguments)), "and not 77.6"

    def backtraces(self, printed, scenes):
        return {scenes[0]: printed[0]}

    def agrees(self, frames, backtrace):
        return nodes.agrees(frames, backtrace)

    def check_parked(self, version, stacks):
        names = stacks["callback"].names
        assert {"Cart.total", "Cart.größe", "Cart", "Old.method"} <= set(names)
        assert names[names.index("Cart.größe") + 1] == "Builtins_ArrayMap"
        assert "WebAssembly function" in names[names.index("replacer") : names.index("park")]
        assert any(name.startswith("node::fs::Read") for name in names[names.index("wait") :])

        *_, last = (
            s for s in samples("parked.sl", "--measure", "wall") if "osr (osr.js:5)" in s.stack
        )
        inlined = {frame.label.split()[0] for frame in last.frames if frame.inlined}
        assert {"inlinedOnce", "inlinedTwice", "inlinedInMaglev", "inlinedInDeoptimized"} <= inlined

    def generations(self, sample):
        labels = (frame.label for frame in sample.frames if LINK.match(frame.label))
        return {int(number) for number in re.findall(r"\bg(\d+)", " ".join(labels))}

    def fault(self, stack):
        frames = stack.lines(self.kind)
        links = [
            (match[1], int(match[2]), line)
            for name, line in frames
            if (match := LINK.fullmatch(name))
        ]
        if not links or not stack.is_whole or "[lost symbol]" in stack.names:
            return None
        if frames[-len(links) - 1][0] != "drive":
            return "the chain is out of place"
        if [level for _, level, _ in links] != list(range(len(links))):
            return "a level is missing"
        for (side, level, line), callee in zip(links, [*links[1:], None], strict=True):
            start = 8 * level + 4 * (side == "b") + 1
            lines = [start + 1 + (callee[0] == "b")] if callee else range(start, start + 4)
            if line and line not in lines:
                return "a line is wrong"
        return None
