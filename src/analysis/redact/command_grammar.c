#include "analysis/redact/command_grammar.h"

#include <string.h>

#define PYTHON_FLAGS "-[bBdEiIOPqRsStuvx]*"
#define LONG_OPTION "--[a-z].*"

static const struct command_grammar grammars[] = {
    {
        .names = "python pypy platform-python",
        .introducer = PYTHON_FLAGS "m",
        .attached = PYTHON_FLAGS "m[A-Za-z0-9_.]+",
        .stopper = "-",
        .valued = PYTHON_FLAGS "[WX]|--check-hash-based-pycs",
        .flag = PYTHON_FLAGS "([WX].+)?",
        .subject = ".*\\.py[cwz]?",
        .has_sampled_files = true,
    },
    {
        .names = "sh bash dash ash ksh mksh zsh",
        .valued = "[-+][a-bd-np-rt-zA-NP-Z]*[oO]|--rcfile|--init-file",
        .flag = "[-+][a-bd-np-rt-zA-NP-Z]+|--(login|noprofile|norc|posix|verbose)",
        .subject = ".*\\.(ba|k|z)?sh",
    },
    {
        .names = "java",
        .introducer = "-jar|-m|--module",
        .attached = "--module=[A-Za-z0-9_.$/]+",
        .valued = "-cp|-classpath|-p|--(class-path|(upgrade-|patch-)?module(-path)?|source|"
                  "add-[a-z]+|limit-modules|enable-native-access)",
        .flag = "-X(m[snx]|ss|X:[-+])[A-Za-z0-9]+|-[a-z]+|--enable-preview",
        .doubtful = "-.+",
        .subject = "([a-z][a-z0-9_]*\\.)*[A-Z]([A-Z0-9]*[a-z][A-Za-z0-9_$]*)?|clojure\\.main|"
                   ".*\\.(java|jar)",
    },
    {
        .names = "node nodejs",
        .valued = "-[rC]|--(require|import|(experimental-)?loader|conditions|title|env-file)",
        .stopper = "--(eval|print|run|interactive)(=.*)?",
        .flag = "--(perf-[a-z-]+|interpreted-frames-native-stack|max-[a-z-]+=[0-9]+)",
        .doubtful = LONG_OPTION,
        .subject = ".*\\.[cm]?[jt]s",
    },
    {
        .names = "deno bun",
        .stopper = "--(eval|print)(=.*)?",
        .flag = "run|-A|--allow-[a-z]+",
        .doubtful = LONG_OPTION,
        .subject = ".*\\.[cm]?[jt]sx?",
        .is_strict = true,
    },
    {
        .names = "ruby",
        .introducer = "-S",
        .valued = "-[CEIr]",
        .flag = "-[adlnpsvwW0-9]+|-[CEIr].+|--(yjit|jit|(en|dis)able[-=][a-z,-]+)",
        .doubtful = LONG_OPTION,
        .subject = ".*\\.rb",
    },
    {
        .names = "perl",
        .valued = "-I",
        .flag = "-[alnpsStTuUwWX0-9]+|-I.+|-[mM][A-Za-z0-9_:]+",
        .doubtful = "-[mM].+",
        .subject = ".*\\.(pl|pm|t)",
    },
    {
        .names = "php",
        .introducer = "-f",
        .valued = "-[cStz]",
        .stopper = "--", // Then the script comes from standard input.
        .flag = "-[nqH]",
        .doubtful = "-d.*|[A-Za-z_.]+=.*",
        .subject = ".*\\.(php|phar)",
    },
    { .names = "lua luajit", .valued = "-l", .flag = "-[EW]|-[jOl].+", .subject = ".*\\.lua" },
    {
        .names = "julia",
        .valued = "-[CJLpt]|--(threads|procs|load|sysimage)",
        .stopper = "--(eval|print)(=.*)?",
        .flag = "-[Ogtp][0-9]+|-[qi]|--project(=.*)?",
        .doubtful = LONG_OPTION,
        .subject = ".*\\.jl",
    },
    { .names = "Rscript", .flag = LONG_OPTION, .subject = ".*\\.[rR]" },
    { .names = "tclsh", .subject = ".*\\.tcl" },
    {
        .names = "dotnet mono",
        .valued = "--(depsfile|runtimeconfig|additionalprobingpath|roll-forward|fx-version)",
        .flag = "exec",
        .subject = ".*\\.(dll|exe)",
        .is_strict = true,
    },
    { .names = "go", .flag = "run|build|-race", .subject = ".*\\.go", .is_strict = true },
    {
        .names = "cc gcc c++ g++ clang clang++ gfortran nvcc cc1 cc1plus f951 as rustc javac",
        .valued = "-[DUIox]|-M[FTQ]|-include|-imacros|-dumpbase(-ext)?|-main-file-name|-X[a-z]+|"
                  "--[a-z][^=]*",
        .flag = "-.+",
        .subject = ".*\\.(c|cc|cpp|cxx|C|cu|m|mm|i|ii|s|S|f|f90|F|F90|rs|java)",
        .is_strict = true,
        .has_other_files = true,
    },
};

// One of `names`, perhaps after a target's prefix, and before a version or a variant.
static bool is_among(const char *name, const char *names)
{
    const char *target = strstr(name, "-linux-");
    const char *prefix_end = target ? strchr(target + strlen("-linux-"), '-') : NULL;
    name = prefix_end ? prefix_end + 1 : name;
    while (*names) {
        size_t size = strcspn(names, " ");
        if (!strncmp(name, names, size)) {
            const char *rest = name + size + (name[size] == '-');
            if (!name[size] || (*rest >= '0' && *rest <= '9' && !strchr(rest, ' ')))
                return true;
        }
        names += size + (names[size] == ' ');
    }
    return false;
}

const struct command_grammar *command_grammar_find(const char *name)
{
    for (size_t i = 0; i < array_count(grammars); i++) {
        if (is_among(name, grammars[i].names))
            return &grammars[i];
    }
    return NULL;
}

bool command_is_wrapper(const char *name)
{
    return is_among(name, "env sudo doas runuser setpriv nice ionice chrt taskset numactl nohup "
                          "setsid stdbuf time timeout unshare prlimit perf uv poetry");
}
