import re
from pathlib import Path

from support import rubies
from support.runtimes import Runtime

PLACES_IN_A_LONG_METHOD = 0, 4, 5, 6, 50, 51, 399


def inside_scene(stack, kind=None):
    names = [frame.name for frame in stack.frames if kind in (None, frame.kind)]
    return names[names.index("block in <main>") + 1 :]


class Ruby(Runtime):
    kind = otlp_type = "ruby"
    versions = "2.7.2", rubies.DEBIAN, "3.2.2", "3.3.6-yjit", "3.4.8-stripped", rubies.NEWEST
    scenes = (
        *("classes", "names", "matched", "blocks", "nested", "callback", "rescued", "evaluated"),
        *("fiber", "enumerator", "deep", "deep_in_c"),
        *(f"long{at}" for at in PLACES_IN_A_LONG_METHOD),
    )
    callback_order = "Fiddle::Function#call", "ffi_call", "qsort_r", "Object#compare"
    program_order = "Rack::ETag#call", "Shop#call", "Shop#page", "Shop#price", "Kernel#format"

    def program(self):
        return *rubies.interpreter(self.newest), "--yjit", rubies.SCRIPTS / "rack_app.rb", "300"

    def command(self, version, *arguments):
        if arguments[0] == "park":  # Fiddle is a gem in 4.0.
            return [*rubies.interpreter(version), rubies.SCRIPTS / "suite.rb", *arguments]
        return rubies.command("suite.rb", *arguments, version=version)

    def title(self, version):
        return re.escape(f"ruby {version.partition('-')[0]}")

    def unknown_version(self, *arguments):
        copy = Path("libruby.so").absolute()
        copy.write_bytes(rubies.library("2.7.2").read_bytes().replace(b"2.7.2\0", b"2.7.9\0"))
        command = *rubies.with_library(copy, "2.7.2"), *self.command("2.7.2", *arguments)
        return command, "stackline knows Ruby 2.7 up to 2.7.8, and not 2.7.9"

    def agrees(self, frames, backtrace):
        return rubies.agrees(frames, backtrace)

    def check_parked(self, version, stacks):
        assert inside_scene(stacks["classes"], "ruby") == [
            *("Shop.visit", "Shop::Cart.open"),
            "total",  # Its module has no name.
            *("Shop::Cart#total", "Shop::Priced#price", "Object#probe", "Kernel#sleep"),
        ]
        assert inside_scene(stacks["matched"], "ruby")[:4] == [
            *("Matcher#match", "Enumerable#each_entry", "Array#each", "block in Matcher#match")
        ]
        assert inside_scene(stacks["names"], "ruby")[:5] == [
            *("Odd#café", "Odd#кириллица", "Odd#𠀀", "Odd#[]=", "Odd#+")
        ]
        assert inside_scene(stacks["nested"], "ruby")[-3] == "block (40 levels) in Object#nested"
        assert {stack.thread for stack in stacks.values()} == set(self.scenes)
