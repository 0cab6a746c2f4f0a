import json
import shutil
import subprocess
from pathlib import Path

from support import needs
from support.record import WORKLOADS
from support.runtimes import Runtime

SOURCES = WORKLOADS / "dotnet"
RUNTIME_CONFIG = json.dumps(
    {"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}
)
SETTINGS = (
    "DOTNET_CLI_TELEMETRY_OPTOUT=1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
    "DOTNET_EnableDiagnostics=0",
    "DOTNET_ROLL_FORWARD=LatestMajor",
    "DOTNET_GCHeapHardLimit=0x20000000",  # Or a core would span 256 GB.
)
LEVELS = 64
LEVEL = """[MethodImpl(MethodImplOptions.NoInlining)] static int level{}(int left, long end) =>
    (left > 0 ? level{}(left - 1, end) : Measure(end)) + 1;
"""
# A backtrace of its own leaves these out, or has them only in some versions.
IMPORTED = "Shop.Suite.sleep", "Shop.Suite.qsort"
BEYOND_DYNAMIC = "Shop.Suite.Dynamic"  # .NET 8 finds no line beyond a dynamic method.


def home(version):
    """That of 8 has the compiler."""
    package = "dotnet-sdk" if version == "8" else "dotnet-runtime"
    return needs.conda(f"dotnet-{version}", f"{package}={version}") / "lib/dotnet"


def compiler(*arguments):
    [program] = home("8").glob("sdk/*/Roslyn/bincore/csc.dll")
    [folder] = home("8").glob("packs/Microsoft.NETCore.App.Ref/*/ref/net8.0")
    references = [f"-r:{path}" for path in sorted(folder.glob("System.*.dll"))]
    options = "-nologo", "-optimize", "-unsafe", *references
    return ["env", *SETTINGS, home("8") / "dotnet", program, *options, *arguments]


def workload():
    """Suite.dll has its PDB beside it, and Embedded.dll, which is the same, has it inside."""

    def make(folder):
        folder.mkdir()
        levels = "".join(LEVEL.format(n, (n + 1) % LEVELS) for n in range(LEVELS))
        head = "using System.Runtime.CompilerServices;\nnamespace Shop;\npartial class Suite"
        (folder / "Levels.cs").write_text(f"{head} {{\n{levels}}}\n")
        suite = SOURCES / "Suite.cs", SOURCES / "Numbering.cs", folder / "Levels.cs"
        for name, *arguments in (
            ("Suite", "-debug:portable", *suite),
            ("Embedded", "-debug:embedded", *suite),
            ("Plugin", "-target:library", SOURCES / "Plugin.cs"),
        ):
            command = compiler(f"-out:{folder}/{name}.dll", *arguments)
            subprocess.run(command, check=True, timeout=300)
            (folder / f"{name}.runtimeconfig.json").write_text(RUNTIME_CONFIG)

    texts = [path.read_text() for path in sorted(SOURCES.glob("*.cs"))]
    return needs.cached("dotnet", "".join([str(SOURCES), LEVEL, *texts]), make)


class Dotnet(Runtime):
    kind = otlp_type = "dotnet"
    versions = "8", "10"
    engines = "ptrace", "pause"
    scenes = "callback", "deep", "generic", "replaced", "dynamic"
    callback_order = "Shop.Suite.Callback", "qsort_r", "Shop.Suite.Compare"
    program_order = (
        "Microsoft.CodeAnalysis.CSharp.CommandLine.Program.Main",
        "Microsoft.CodeAnalysis.CommonCompiler.CompileAndEmit",
    )

    def command(self, version, *arguments):
        program = workload() / ("Embedded.dll" if version == "8" else "Suite.dll")
        return ["env", *SETTINGS, home(version) / "dotnet", program, *arguments]

    def title(self, version):
        return rf"dotnet {version}\.0\.\d+"

    def unknown_version(self, *arguments):
        library = copy_runtime("10") / "libcoreclr.so"
        library.write_bytes(library.read_bytes().replace(b"@(#)Version 10.", b"@(#)Version 27."))
        command = "env", *SETTINGS, "dotnet/dotnet", workload() / "Suite.dll", *arguments
        return command, "stackline knows .NET 8 to 10, and not 27"

    def program(self):
        sources = SOURCES / "Suite.cs", SOURCES / "Numbering.cs", workload() / "Levels.cs"
        return compiler("-out:Suite.dll", *sources)

    def agrees(self, frames, backtrace):
        ours, theirs = ([tuple(f) for f in s if f[0] not in IMPORTED] for s in (frames, backtrace))
        return ours == [
            (name, dict(ours).get(name) if name == BEYOND_DYNAMIC and not line else line)
            for name, line in theirs
        ]


def copy_runtime(version):
    """Makes ./dotnet, and returns the folder of its framework. Most assemblies are links."""

    def link_or_copy(source, target):
        if source.endswith(".dll") and "CoreLib" not in source:
            Path(target).symlink_to(source)
        else:
            shutil.copy(source, target)

    unneeded = shutil.ignore_patterns("sdk*", "packs", "templates", "Microsoft.AspNetCore.App")
    shutil.copytree(home(version), "dotnet", copy_function=link_or_copy, ignore=unneeded)
    [library] = Path("dotnet").glob("shared/*/*/libcoreclr.so")
    return library.parent
