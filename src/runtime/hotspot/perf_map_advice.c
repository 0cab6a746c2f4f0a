#include "runtime/hotspot/hotspot.h"

#include "base/text.h"

static bool is_library(const char *path)
{
    return text_equal(text_base_name(path), "libjvm.so");
}

const struct jit_compiler hotspot_compiler = {
    .is_library = is_library,
    .perf_map_advice =
        "Java methods have no names: run java with -XX:+UnlockDiagnosticVMOptions "
        "-XX:+DumpPerfMapAtExit, or run \"jcmd PID Compiler.perfmap\" while recording",
};
