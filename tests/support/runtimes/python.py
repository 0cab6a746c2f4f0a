import re
import struct
from pathlib import Path

from support import pythons
from support.record import WORKLOADS
from support.runtimes import Runtime

SCRIPT = WORKLOADS / "python/suite.py"


class Python(Runtime):
    kind = "python"
    otlp_type = "cpython"
    versions = *pythons.OLD, "3.14"
    callback_order = "callback", "ffi_call", "qsort_r", "compare"
    program_order = "main", "check", "process_tokens"

    def command(self, version, *arguments):
        return [pythons.python(version), "-S", SCRIPT, *arguments]

    def title(self, version):
        return rf"python {re.escape(version)}\.\d+"

    def unknown_version(self, *arguments):
        pythons.with_debug_offset("3.13", Path("app"), 8, struct.pack("<Q", 0x031100F0))
        command = "env", f"PYTHONHOME={pythons.prefix('3.13')}", "./app", "-S", SCRIPT, *arguments
        return command, "stackline knows CPython 2.7 and 3.4 to 3.15, and not 3.17"

    def program(self):
        library = pythons.prefix(self.newest) / f"lib/python{self.newest}"
        return pythons.python(self.newest), "-m", "tabnanny", library / "asyncio"

    def agrees(self, frames, backtrace):
        """Before 3.11, the interpreter does not know the qualified name."""
        return len(frames) == len(backtrace) and all(
            own_name in (name, name.rpartition(".")[2]) and line == own_line
            for (name, line), (own_name, own_line) in zip(frames, backtrace, strict=True)
        )
