import os
import re
import shutil
from pathlib import Path

from support import jvms
from support.runtimes import Runtime

# Code is compiled, thrown away and compiled again in its place.
TINY_CACHE = "-XX:ReservedCodeCacheSize=3m", "-XX:+UseSerialGC", "-XX:-PrintWarnings"
THREADS = {"callback": "jni", "names": jvms.LONG_NAME}


class Java(Runtime):
    kind = "java"
    otlp_type = "jvm"
    versions = tuple(map(str, jvms.VERSIONS))
    parked_variants = tuple(f"{v}-{tier}" for v in versions for tier in ("interpreter", "c1"))
    engines = "ptrace", "auto", "pause"
    scenes = tuple("callback" if scene == "jni" else scene for scene in jvms.SCENES)
    all_threads_are_whole = True
    callback_order = "Scenes.throughC", "Java_Scenes_throughC", "call_back", "Scenes.outer"

    def command(self, version, mode, *arguments):
        release, _, tier = version.partition("-")
        if mode == "park":
            scenes = ["jni" if scene == "callback" else scene for scene in arguments]
            return jvms.scenes(int(release), scenes, *jvms.TIERS[tier or "c2"])
        if mode == "churn":
            return jvms.calls(int(release), *TINY_CACHE, way="churn")
        return jvms.spin(int(release), *arguments)

    def title(self, version):
        release = version.partition("-")[0]
        return r"java 1\.8\.0_\d+" if release == "8" else rf"java {release}\b.*"

    def unknown_version(self, *arguments):
        shutil.copytree(jvms.home(25) / "lib", "lib", copy_function=os.symlink)
        library = Path("lib/server/libjvm.so").absolute()
        changed, count = re.subn(rb"\(25(\.[^()]*\), built on )", rb"(31\1", library.read_bytes())
        assert count
        library.unlink()
        library.write_bytes(changed)
        java, *rest = self.command("25", *arguments)
        reason = "stackline knows the JVMs of Java 8 to 25, and not that of 31"
        return (java, f"-XXaltjvm={library.parent}", *rest), reason

    def backtraces(self, printed, scenes):
        return {scene: jvms.as_ours(printed[THREADS.get(scene, scene)]) for scene in scenes}

    def check_parked(self, version, stacks):
        assert all(stack.thread == THREADS.get(scene, scene) for scene, stack in stacks.items())

    def fault(self, stack):
        lines = stack.lines(self.kind)
        if not jvms.is_possible(lines):
            return "its source makes no such call"
        root = lines[0][0]
        is_ours = stack.is_whole and root.startswith(("Calls.", "Made"))
        return (
            "its root is missing"
            if is_ours and root not in ("Calls.main", "Calls.<clinit>")
            else None
        )
