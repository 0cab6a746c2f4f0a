#include "record/doctor_probe.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/ptrace/maps_poller.h"
#include "record/launch.h"
#include "record/recorder.h"
#include "target/proc/procfs.h"

struct error *diagnosis_try_engine(enum engine engine, u32 pid)
{
    static char *const never_run[] = { "true", NULL };

    scoped(launch_close) struct launch launch = { 0 };
    struct error *err = pid ? NULL : launch_prepare(&launch, never_run, NULL, NULL, NULL);
    if (err)
        return err;
    scoped(fd_close) int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct recorder_options options = {
        .target = { .kind = pid ? TARGET_PROCESS : TARGET_COMMAND, .pid = pid ? pid : launch.pid },
        .engine = engine,
        .rate_hz = 1, // So that it is over before the first sample.
        .description = "",
    };
    struct recorder *recorder = NULL;
    err = recorder_start(&options, fd, "/dev/null", &recorder);
    recorder_close(recorder);
    return err;
}

static bool has_section(struct elf_file *elf, const char *name)
{
    return elf_file_section(elf, name).handle != NULL;
}

static struct diagnosed_file examine_file(const struct module *module)
{
    struct diagnosed_file file = { .path = text_copy(module->path) };
    struct elf_file *elf = module->elf;
    if (!elf) {
        file.problem = text_copy(module->problem);
        return file;
    }
    bool is_go = has_section(elf, ".gopclntab");
    file.has_unwind_data = is_go || elf_file_segment(elf, PT_GNU_EH_FRAME) ||
                           has_section(elf, ".eh_frame") || has_section(elf, ".debug_frame");
    file.has_symbols = is_go || has_section(elf, ".symtab") || has_section(elf, ".gnu_debugdata");
    file.has_lines = is_go || has_section(elf, ".debug_line");
    return file;
}

static void examine_code(u32 tid, struct diagnosed_process *out)
{
    struct modules modules;
    modules_init(&modules, NULL, 0);
    struct maps_poller poller = maps_poller_new(out->pid);
    maps_poller_update(&poller, &(struct code_look){ &modules, NULL, tid, clock_now_ns(), false });

    struct live_memory live = live_memory_of(tid);
    process_prepare_runtimes(poller.process, &live.memory);
    const struct hosted_runtimes *hosted = poller.process->hosted;
    out->runtime = text_copy(process_runtime_titles(poller.process));
    for (u32 i = 0; hosted && i < hosted->count && !out->runtime_problem; i++) {
        const struct hosted_runtime *runtime = &hosted->items[i];
        const char *problem =
            runtime->instance ? runtime->instance->problem : runtime->file->problem;
        if (problem)
            out->runtime_problem = text_copy(problem);
    }
    out->has_walked_runtime = runtime_set_has_frames(poller.process->runtimes);
    for (size_t i = 0; i < poller.process->space.current.count; i++)
        out->has_generated_code |= !poller.process->space.current.items[i].module;
    for (size_t i = 0; i < modules.all.count; i++) {
        if (*modules.all.items[i]->path == '/')
            vector_push(&out->files, examine_file(modules.all.items[i]));
    }
    maps_poller_free(&poller);
    modules_free(&modules);
}

void diagnosis_examine(u32 pid, struct diagnosed_process *out)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(pid, &tids);
    u32 tid = tids.count ? vector_last(&tids) : pid; // The first may have exited.
    struct procfs_status status = { 0 };
    procfs_status(tid, &status);
    *out = (struct diagnosed_process){ pid, status.inner_pid, status.uid, (u32)tids.count,
                                       .exe = procfs_exe(tid) };
    if (!out->exe)
        out->exe = text_copy("");

    scoped(buffer_free) struct buffer arguments = { 0 };
    scoped(buffer_free) struct buffer command = { 0 };
    procfs_read(tid, "cmdline", &arguments);
    arguments.count -= arguments.count > 0;
    text_add_replacing(&command, buffer_bytes(&arguments), '\0', " ");
    out->command = text_copy(buffer_text(&command));
    examine_code(tid, out);
}

void diagnosed_process_free(struct diagnosed_process *process)
{
    for (size_t i = 0; i < process->files.count; i++) {
        free(process->files.items[i].path);
        free(process->files.items[i].problem);
    }
    vector_free(&process->files);
    free(process->exe);
    free(process->command);
    free(process->runtime);
    free(process->runtime_problem);
}
