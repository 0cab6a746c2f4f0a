"""The real clients of ITT, NVTX and Tracy."""

import os
import shutil
import subprocess

from support import needs
from support.cli import BUILD, ROOT
from support.record import compile_c


def clients():
    packages = ["ittapi-static=3.26", "cuda-nvtx-dev=13", "tracy-profiler-client=0.13"]
    return needs.conda("annotations", *packages)


def run(*command, **settings):
    result = subprocess.run(
        command, env=os.environ | settings, capture_output=True, text=True, timeout=200
    )
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr
    return result


def tracy_from_source(crate_version, *flags):
    """A prefix with the client of a Tracy that conda-forge lacks. Its Rust bindings carry it."""

    def make(folder):
        (folder / "lib").mkdir(parents=True)
        (folder / "Cargo.toml").write_text(
            'package = { name = "a", version = "0.0.0" }\nlib.path = "a.rs"\n'
            f'dependencies.tracy-client-sys = "={crate_version}"\n'
        )
        cargo = shutil.which("cargo") or needs.conda("rust", "rust=1.85") / "bin/cargo"
        path = f"{os.path.dirname(cargo)}:{os.environ['PATH']}"
        command = [cargo, "vendor", "--respect-source-config"]
        needs.install(command, cwd=folder, env=os.environ | {"PATH": path})
        source = shutil.copytree(folder / "vendor/tracy-client-sys/tracy", folder / "include/tracy")
        shutil.rmtree(folder / "vendor")
        command = ["g++", "-shared", "-fPIC", "-DTRACY_ENABLE", *flags, source / "TracyClient.cpp"]
        needs.install([*command, "-o", folder / "lib/libTracyClient.so"])

    return needs.cached("".join(["tracy/", crate_version, *flags]), "", make)


def own_zones(name, prefix, *options, output):
    """A program on a libstackline that has the back ends that these options of CMake ask for."""
    folder = BUILD / name
    options = f"-DCMAKE_PREFIX_PATH={prefix}", "-DSTACKLINE_WERROR=ON", *options
    run("cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder, "--target", "stackline_zone")
    flags = [f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lstackline"]
    return compile_c("annotations/own_zones.c", *flags, output=output)


def tracy_listener(prefix, folder):
    flags = f"-I{prefix}/include/tracy", "-llz4", "-O0"
    source = "annotations/tracy_listener.cc"
    return compile_c(source, *flags, output=folder / "tracy_listener", compiler="g++")


def run_with_tracy(script, *arguments):
    """In a network of its own, since the client broadcasts, and tracing nothing but itself."""
    needs.root()
    shell = ["unshare", "-n", "sh", "-ec", f"{needs.tool('ip')} link set lo up; {script}", "sh"]
    settings = dict.fromkeys(["TRACY_NO_SYS_TRACE", "TRACY_NO_INVARIANT_CHECK"], "1")
    settings |= {"TRACY_ONLY_LOCALHOST": "1", "TRACY_ONLY_IPV4": "1", "TRACY_PORT": "8086"}
    return run(*shell, *arguments, STACKLINE_BACKENDS="tracy", **settings).stdout
