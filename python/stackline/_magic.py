"""The cell magic %%stackline."""

from __future__ import annotations

import argparse
import ast
import html
import importlib
import linecache
import shlex
import subprocess
import sys
import traceback
from pathlib import Path
from types import CodeType
from typing import Any, NoReturn

from ._profile import ProfileError, find_program, profile


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        usage_error = importlib.import_module("IPython.core.error").UsageError
        raise usage_error(f"{message}\n{self.format_usage()}")


def make_parser() -> Parser:
    parser = Parser(
        prog="%%stackline", description="Profiles the cell, and shows the viewer.", add_help=False
    )
    parser.add_argument("-o", "--output", default="stackline.sl", help="the recording")
    parser.add_argument("-i", "--idle", action="store_true", help="also record time off the CPU")
    parser.add_argument("--memory", action="store_true", help="also sample allocations")
    parser.add_argument("-r", "--rate", type=int, help="samples for each second on a CPU")
    parser.add_argument("-q", "--quiet", action="store_true", help="no summary")
    parser.add_argument("--height", type=int, default=600, help="of the viewer; 0 for no viewer")
    return parser


def compile_cell(shell: Any, cell: str) -> tuple[CodeType, CodeType | None]:  # noqa: ANN401
    """Its statements, and its last one apart if that has a value to show."""
    cell = "# %%stackline\n" + cell  # So that lines have the numbers that the user sees.
    source = shell.transform_cell(cell)
    # IPython has compiled the cell as one call of the magic. Its file gets the real text.
    frames = (frame for frame, _ in traceback.walk_stack(None))
    caller = next((frame for frame in frames if frame.f_globals is shell.user_global_ns), None)
    file = caller.f_code.co_filename if caller else ""
    if caller and caller.f_code.co_name == "<module>" and caller.f_lineno == 1:
        linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    else:
        file = shell.compile.cache(source, shell.execution_count, raw_code=cell)
    tree = shell.transform_ast(shell.compile.ast_parse(source, filename=file))
    last = None
    if tree.body and isinstance(tree.body[-1], ast.Expr):
        last = shell.compile(ast.Expression(tree.body.pop().value), file, "eval")
    return shell.compile(tree, file, "exec"), last


def show_viewer(recording: Path, height: int) -> None:
    command = [find_program(), "export", "--format=html", "--output=-", str(recording)]
    export = subprocess.run(command, capture_output=True, text=True, encoding="utf-8", check=False)
    if export.returncode:
        raise ProfileError(export.stderr.strip())
    frame = (
        f'<iframe title="stackline" sandbox="allow-scripts allow-downloads" width="100%" '
        f'height="{height}" style="border: 0" srcdoc="{html.escape(export.stdout)}"></iframe>'
    )
    plain = f"To open it: stackline view {shlex.quote(str(recording))}"
    display = importlib.import_module("IPython.display").display
    display({"text/html": frame, "text/plain": plain}, raw=True)


def load_ipython_extension(shell: Any) -> None:  # noqa: ANN401 (IPython is no dependency)
    """What `%load_ext stackline` calls."""
    parser = make_parser()

    def stackline(line: str, cell: str) -> object:
        options = parser.parse_args(shlex.split(line))
        statements, last = compile_cell(shell, cell)
        block = profile(
            options.output, idle=options.idle, memory=options.memory, rate=options.rate, quiet=True
        )
        recording = block.path.absolute()  # The cell may change the folder.
        try:
            with block:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return last and eval(last, shell.user_global_ns, shell.user_ns)
        finally:  # A cell that was interrupted for being slow is the one to look at.
            if not options.quiet:
                sys.stdout.write(block.summary.lstrip())
            if block.summary and options.height and recording.suffix == ".sl":
                show_viewer(recording, options.height)

    stackline.__doc__ = parser.format_help()
    shell.register_magic_function(stackline, "cell")
