#include "record/guess_runtimes.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/fs/command_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/ptrace/maps_poller.h"
#include "runtime/probe.h"
#include "target/proc/procfs.h"

enum { FIRST_LINE_LIMIT = 256 };

bool process_hosts_runtime(u32 pid)
{
    struct procfs_status status;
    u32 tid = procfs_live_thread(pid, &status);
    struct modules modules;
    modules_init(&modules, NULL, 0);
    struct maps_poller poller = maps_poller_new(pid);
    maps_poller_update(&poller, &(struct code_look){ &modules, NULL, tid, clock_now_ns(), false });
    const struct hosted_runtimes *hosted = poller.process->hosted;
    bool found = false;
    for (u32 i = 0; hosted && i < hosted->count; i++)
        found |= hosted->items[i].instance && !hosted->items[i].file->ops->has_only_labels;
    maps_poller_free(&poller);
    modules_free(&modules);
    return found;
}

u32 runtimes_named_by(const struct target *target)
{
    scoped(memory_free) char *exe = target->kind == TARGET_PROCESS ? procfs_exe(target->pid) : NULL;
    if (!target->arguments)
        return exe ? runtimes_likely(exe, (struct bytes){ (const u8 *)"", 0 }) : 0;
    scoped(fd_close) int fd = command_file_open(target->arguments[0]);
    scoped(buffer_free) struct buffer start = { 0 };
    file_read_fd(fd, FIRST_LINE_LIMIT, &start);
    const char *line = buffer_text(&start);
    return runtimes_likely(target->arguments[0],
                           (struct bytes){ (const u8 *)line, strcspn(line, "\n") });
}

static bool needs_only_glibc(const struct elf_file *program, struct bytes names)
{
    u64 offset;
    for (size_t index = 0; elf_file_next_dynamic(program, DT_NEEDED, &index, &offset);) {
        struct cursor in = cursor_at(names, offset);
        const char *name = cursor_text(&in);
        if (!text_equal(name, "libc.so.6") && !text_equal(name, "libm.so.6") &&
            !text_starts_with(name, "ld-linux-"))
            return false;
    }
    return !getenv("LD_PRELOAD");
}

// glibc starts nothing unless it is asked to, which the program's imports would show. Any other
// library might, and a static program tells nothing.
static bool may_run_python(struct elf_file *program)
{
    static const char *const signs[] = {
        "exec",    "spawn",  "system",  "popen", "syscall",
        "wordexp", "dlopen", "dlmopen", "dlsym", "Py",
    };
    struct bytes names = elf_file_section(program, ".dynstr").data;
    bool may =
        !names.size || !elf_file_segment(program, PT_INTERP) || !needs_only_glibc(program, names);
    for (size_t i = 0; i < array_count(signs) && !may; i++)
        may = memmem(names.data, names.size, signs[i], strlen(signs[i]));
    return may;
}

// Scripts and builds start so many short Pythons that one which came late would be missed.
u32 runtimes_to_preload(const struct target *target)
{
    scoped(fd_close) int fd = target->arguments ? command_file_open(target->arguments[0]) : -1;
    struct elf_file *program;
    struct error *err = fd < 0 ? NULL : elf_file_open(fd, &program);
    u32 found = 1 << RUNTIME_PYTHON;
    if (fd >= 0 && !err) {
        found = (may_run_python(program) ? found : 0) | runtimes_with_only_labels(program);
        elf_file_close(program);
    }
    error_free(err);
    return found;
}
