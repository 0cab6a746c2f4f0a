"""Images of real threads of BEAM and of .NET, and a PDB. Their addresses vary."""

import re
import struct
import subprocess
from pathlib import Path

from support import dumps, needs, sanitized
from support.runtimes import beam, dotnet


def images(runtime, scene, file_name, innermost):
    needs.root()
    name = f"take_{runtime.kind}_image"
    tool = sanitized.build(name) / "tests/fuzz" / name
    for version in runtime.versions:
        with dumps.running(*runtime.command(version, "park", scene)) as process:
            maps = Path(f"/proc/{dumps.settle(process)}/maps").read_text()
            start, path = re.search(rf"^(\w+)-.* (/\S*{file_name})$", maps, re.MULTILINE).groups()
            [thread] = [t for t in dumps.dump(process) if innermost in dumps.names(t, runtime.kind)]
            command = [tool, path, start, str(thread["os_thread_id"])]
            yield subprocess.check_output(command, timeout=120)


def beam_seeds():
    return images(beam.Beam(), "nif", "beam.smp", "suite:block/1")


def dotnet_seeds():
    return images(dotnet.Dotnet(), "generic", "libcoreclr.so", "Shop.Suite.Probe")


def pdb_seeds():
    pdb = (dotnet.workload() / "Suite.pdb").read_bytes()
    [start] = struct.unpack_from("<I", pdb, pdb.index(b"#Pdb\0") - 8)
    yield pdb[start : start + 20] + pdb
