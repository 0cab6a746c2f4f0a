import shutil
import subprocess
from pathlib import Path

from support import needs
from support.record import WORKLOADS, compile_c
from support.runtimes import Runtime

SOURCES = WORKLOADS / "beam"
BACKTRACE_LIMIT = 64
# Few threads, of which none spins while idle, and a small core.
QUIET = "+sbwt", "none", "+sbwtdcpu", "none", "+sbwtdio", "none", "+SDcpu", "1:1", "+SDio", "1"
SMALL = "+MIscs", "32", "+P", "1024", "+Q", "1024"


def home(version):
    """`debian` is that distribution's stripped build."""
    if version == "debian":
        return Path(needs.tool("erl")).resolve().parents[1]
    return needs.conda(f"erlang-{version}", f"erlang={version}") / "lib/erlang"


def workload(version):
    def make(folder):
        folder.mkdir()
        erlc = home(version) / "bin/erlc"
        subprocess.run([erlc, "-o", folder, SOURCES / "suite.erl"], check=True, timeout=120)
        include = f"-I{home(version)}/usr/include"
        compile_c("beam/suite.c", include, "-shared", "-fPIC", output=folder / "suite.so")

    recipe = "".join((SOURCES / name).read_text() for name in ("suite.erl", "suite.c"))
    return needs.cached(f"beam/{version}", recipe, make)


def options(version, mode, *arguments):
    schedulers = "4:4" if mode == "park" else "1:1"
    start = "-noinput", "-pa", workload(version), "-run", "suite", "main", mode, *arguments
    return "+S", schedulers, *QUIET, *SMALL, *start


class Beam(Runtime):
    kind = otlp_type = "beam"
    versions = "debian", "28"
    engines = "ptrace", "pause"
    scenes = "nif", "dirty", "deep"
    program_order = "compile:internal_comp/5", "compile:fold_comp/4", "beam_ssa_opt:module/2"

    def command(self, version, *arguments):
        return [home(version) / "bin/erl", *options(version, *arguments)]

    def title(self, version):
        release = r"\d+" if version == "debian" else version
        return rf"beam {release} \(erts [\d.]+\)"

    def unknown_version(self, *arguments):
        [programs] = home("debian").glob("erts-*/bin")
        shutil.copytree(programs, "bin")
        emulator = Path("bin/beam.smp")
        image = bytearray(emulator.read_bytes())
        symbols = subprocess.check_output([needs.tool("nm"), "-D", emulator], text=True).split()
        at = int(symbols[symbols.index("etp_otp_release") - 2], 16)  # Also its offset in the file.
        assert image[at : at + 2].isdigit()
        image[at : at + 2] = b"41"
        emulator.write_bytes(image)
        settings = f"ROOTDIR={home('debian')}", f"BINDIR={Path('bin').resolve()}", "EMU=beam"
        command = "env", *settings, "PROGNAME=erl", "bin/erlexec", *options("debian", *arguments)
        return command, "stackline knows the BEAM of OTP 25 to 28, and not that of 41"

    def program(self):
        [source] = home(self.newest).glob("lib/stdlib-*/src/dict.erl")
        settings = "ERLC_USE_SERVER=false", f"ERL_FLAGS=+S 1:1 {' '.join(QUIET)}"
        return "env", *settings, home(self.newest) / "bin/erlc", source

    def agrees(self, frames, backtrace):
        innermost = frames[-len(backtrace) :] if len(backtrace) >= BACKTRACE_LIMIT else frames
        return super().agrees(innermost, backtrace)

    def check_parked(self, version, stacks):
        names = [name for name, _ in stacks["deep"].lines(self.kind)]
        assert names[2:-3] == ["suite:even/1", "suite:odd/1"] * 510
        for scene, nif in ("nif", "suite:block/1"), ("dirty", "suite:block_dirty/1"):
            names = stacks[scene].names
            assert names.index("start_thread") < names.index(nif) < names.index("block")
