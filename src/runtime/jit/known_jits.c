#include "runtime/jit/known_jits.h"

#include <string.h>

#include "base/text.h"

#define V8_SETTINGS "--perf-basic-prof", "--perf-prof"
#define V8_INTERPRETER "--interpreted-frames-native-stack"
#define V8_PARTIAL "interpreted JavaScript shows as Builtins_InterpreterEntryTrampoline: "
#define JAVA_VARIABLES "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"
#define ONEDNN_FILES "libdnnl.so", "libtorch_cpu.so", "libtensorflow_cc.so", "libopenvino_intel_cpu"

const struct known_jit known_jits[] = {
    {
        .files = { "libj9jit" },
        .subject = "Java methods",
        .variables = { "OPENJ9_JAVA_OPTIONS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS" },
        .map_kind = PERF_MAP_JVM_LOG,
        .names = { { "perfTool", "-XX:+PerfTool" }, "run java with -Xjit:perfTool" },
    },
    {
        .files = { "libjvm.so" },
        .text = "DumpPerfMapAtExit",
        .language = "java",
        .subject = "Java methods",
        .variables = { JAVA_VARIABLES },
        .map_kind = PERF_MAP_SNAPSHOT,
        .names = { { "+DumpPerfMapAtExit" },
                   "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit" },
        .on_demand = "run \"jcmd PID Compiler.perfmap\" while recording",
    },
    {
        .files = { "libjvm.so" },
        .language = "java",
        .subject = "Java methods",
        .map_kind = PERF_MAP_SNAPSHOT,
        .on_demand = "this JVM cannot write a perf map, so attach perf-map-agent while recording",
    },
    {
        .files = { "bun$", "bun.exe$", "bun-profile$" },
        .text = "useJITDump",
        .subject = "JavaScript functions",
        .variables = { "BUN_JSC_useJITDump" },
        .names = { { "useJITDump=1", "useJITDump=true" }, "set BUN_JSC_useJITDump=1" },
    },
    {
        .files = { "bun$", "bun.exe$", "bun-profile$" },
        .subject = "JavaScript functions",
        .variables = { "BUN_JSC_logJITCodeForPerf" },
        .names = { { "ForPerf=1", "ForPerf=true" }, "set BUN_JSC_logJITCodeForPerf=1" },
    },
    {
        .files = { "deno$" },
        .language = "javascript",
        .subject = "JavaScript functions",
        .variables = { "DENO_V8_FLAGS" },
        .map_kind = PERF_MAP_OPEN_LOG,
        .names = { { V8_SETTINGS }, "run deno with --v8-flags=--perf-basic-prof" },
        .partial = { { V8_INTERPRETER }, V8_PARTIAL "add " V8_INTERPRETER " to --v8-flags" },
    },
    {
        .files = { "node$", "nodejs$", "libnode.so" },
        .symbol = "node_module_register",
        .language = "javascript",
        .subject = "JavaScript functions",
        .variables = { "NODE_OPTIONS" },
        .map_kind = PERF_MAP_OPEN_LOG,
        .names = { { V8_SETTINGS }, "run node with --perf-basic-prof, or --perf-prof for lines" },
        .partial = { { V8_INTERPRETER }, V8_PARTIAL "run node with " V8_INTERPRETER },
    },
    {
        .files = { "chrome$", "chromium$", "chrome-headless-shell$" },
        .language = "javascript",
        .subject = "JavaScript functions",
        .names = { { V8_SETTINGS },
                   "run the browser with --js-flags=--perf-basic-prof, which works only outside "
                   "its sandbox" },
    },
    {
        .files = { "libjulia-codegen", "libjulia-internal", "libjulia.so" },
        .subject = "Julia functions",
        .variables = { "ENABLE_JITPROFILING" },
        .names = { { "JITPROFILING=1" }, "set ENABLE_JITPROFILING=1" },
    },
    {
        .files = { "libcoreclr.so" },
        .language = "dotnet",
        .subject = ".NET methods",
        .variables = { "DOTNET_PerfMapEnabled", "COMPlus_PerfMapEnabled" },
        .map_kind = PERF_MAP_OPEN_LOG,
        .names = { { "PerfMapEnabled=1", "PerfMapEnabled=2", "PerfMapEnabled=3" },
                   "set DOTNET_PerfMapEnabled=1 (before .NET 6, COMPlus_PerfMapEnabled=1)" },
    },
    {
        .files = { "mono$", "mono-sgen$" },
        .subject = ".NET methods",
        .variables = { "MONO_ENV_OPTIONS" },
        .names = { { "--jitmap", "--jitdump" }, "run mono with --jitmap" },
    },
    {
        .files = { "beam.smp$" },
        .language = "beam",
        .subject = "Erlang functions",
        .variables = { "ERL_FLAGS", "ERL_AFLAGS", "ERL_ZFLAGS" },
        .names = { { "JPperf" }, "run erl with +JPperf map, also through ERL_FLAGS" },
    },
    {
        .files = { "ruby", "libruby" },
        .text = "--yjit-perf",
        .language = "ruby",
        .subject = "YJIT's blocks",
        .variables = { "RUBYOPT" },
        .names = { { "jit-perf" }, "run ruby with --yjit-perf" },
    },
    {
        .files = { "ruby", "libruby" },
        .language = "ruby",
        .subject = "YJIT's blocks",
        .on_demand = "it writes a perf map only from Ruby 3.3 on",
    },
    {
        .files = { "opcache.so", "php", "libphp" },
        .text = "opcache.jit_debug",
        .language = "php",
        .subject = "PHP functions",
        .names = { { "jit_debug=16", "jit_debug=0x10" }, "run php with -d opcache.jit_debug=16" },
    },
    {
        .files = { "luajit", "libluajit" },
        .symbol = "luaJIT_setmode",
        .subject = "LuaJIT's traces",
        .names = { { NULL }, "build LuaJIT with XCFLAGS=-DLUAJIT_USE_PERFTOOLS" },
    },
    {
        .files = { "libpypy" },
        .subject = "PyPy's traces",
        .on_demand = "PyPy has no setting that writes a perf map",
    },
    {
        .files = { "libllvmlite.so" },
        .subject = "numba's functions",
        .on_demand = "numba has no setting that writes a perf map",
    },
    {
        .files = { ONEDNN_FILES },
        .text = "ONEDNN_",
        .subject = "oneDNN's kernels",
        .variables = { "ONEDNN_JIT_PROFILE", "DNNL_JIT_PROFILE" },
        .names = { { "JIT_PROFILE=2", "JIT_PROFILE=6" }, "set ONEDNN_JIT_PROFILE=2" },
    },
    {
        .files = { ONEDNN_FILES },
        .text = "DNNL_JIT_PROFILE",
        .subject = "oneDNN's kernels",
        .variables = { "DNNL_JIT_PROFILE" },
        .names = { { "JIT_PROFILE=2", "JIT_PROFILE=6" }, "set DNNL_JIT_PROFILE=2" },
    },
    {
        .files = { "wasmtime$" },
        .subject = "WebAssembly functions",
        .names = { { "perfmap", "jitdump" }, "run wasmtime with --profile=perfmap" },
    },
    {
        .files = { "libwasmtime", "_libwasmtime" },
        .subject = "WebAssembly functions",
        .names = { { NULL }, "call wasmtime_config_profiler_set with the strategy PERFMAP" },
    },
    {
        .files = { "llvmjit.so" },
        .subject = "PostgreSQL's compiled expressions",
        .names = { { "jit_profiling_support" }, "start the server with jit_profiling_support=on" },
    },
    {
        .files = { "qemu-" },
        .text = "perfmap",
        .subject = "QEMU's translated blocks",
        .variables = { "QEMU_PERFMAP", "QEMU_JITDUMP" },
        .names = { { "-perfmap", "-jitdump", "QEMU_PERFMAP" }, "run QEMU with -perfmap" },
    },
    { .subject = NULL },
};

bool known_jit_has_file(const struct known_jit *jit, const char *path)
{
    const char *name = text_base_name(path);
    for (const char *const *file = jit->files; *file; file++) {
        size_t size = **file == *name ? strcspn(*file, "$") : 0;
        if (size && strncmp(name, *file, size) == 0 && !((*file)[size] && name[size]))
            return true;
    }
    return false;
}

enum perf_map_kind known_jits_map_kind(const char *path)
{
    for (const struct known_jit *jit = known_jits; jit->subject; jit++) {
        if (jit->map_kind != PERF_MAP_LOG && known_jit_has_file(jit, path))
            return jit->map_kind;
    }
    return PERF_MAP_LOG;
}
