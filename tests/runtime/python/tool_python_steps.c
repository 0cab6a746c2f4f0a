// Takes a sample at every instruction: tool_python_steps FILE PYTHON ARGUMENT...
//
// From the program's first SIGUSR1 to its second, this prints a line for each instruction in the
// interpreter's FILE: its address, the merge's result, and the Python frames from the outermost on.
// A "*" stands for each eval frame. Frames outside that file end the native walk.
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/thread.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/merge.h"
#include "runtime/probe.h"
#include "runtime/python/internal.h"
#include "target/memory/walk_port.h"
#include "walk/native.h"

enum { MAX_STEPS = 1000000, MAX_FRAMES = 256 };

struct stepper {
    struct live_memory live;
    struct python *python;
    unwind_rows rows;
    struct runtime_set runtimes;
    struct managed_stack managed;
    struct merger merger;
    struct native_frame native[MAX_FRAMES];
};

static size_t walk_native(struct stepper *stepper, const struct thread_registers *r)
{
    const struct python *python = stepper->python;
    struct walk_port port = { .memory = &stepper->live.memory };
    struct native_walk walk = {
        .registers = r->registers,
        .known = ALL_REGISTERS,
        .interrupted = 1,
    };
    for (size_t count = 0; count < MAX_FRAMES;) {
        struct native_frame frame = stepper->native[count++] = native_walk_frame(&walk);
        u64 elf_addr = frame.address - python->bias;
        if (elf_addr < python->file->text.start || elf_addr >= python->file->text.end)
            return count;
        unwind_table_rows(python->file->unwind, elf_addr, elf_addr + 1, &stepper->rows);
        if (native_walk_step(&walk, &port, &stepper->rows.items[0].rule) != NATIVE_MORE)
            break;
    }
    return 0;
}

static const char *no_path(void *context, u64 address)
{
    return "";
}

static void print_sample(struct stepper *stepper, const struct thread_registers *registers)
{
    struct python *python = stepper->python;
    struct merge_input native = {
        .native = stepper->native,
        .native_count = walk_native(stepper, registers),
        .native_whole = true,
        .path_at = no_path,
    };
    if (native.native_count < 2)
        return;
    struct walk_request request = {
        .configs = &stepper->runtimes.configs,
        .memory = &stepper->live.memory,
        .thread_pointer = registers->thread_register,
        .hints = stepper->managed.hints,
    };
    managed_stack_walk(&stepper->managed, &request);
    struct managed_walks walks = managed_stack_walks(&stepper->managed);
    enum merge_result result =
        merger_run(&stepper->merger, &stepper->runtimes, &native, &walks).result;
    printf("%" PRIx64 " %s", registers->registers.pc - python->bias,
           result == MERGE_OK ? "ok" : "error");
    for (size_t i = stepper->merger.frames.count; i--;) {
        struct merged_frame frame = stepper->merger.frames.items[i];
        struct managed_symbol name = { .name = "[lost]" };
        if (frame.kind == MERGED_MANAGED) {
            python_symbolize(&python->common, &stepper->live.memory, &walks.frames[frame.index],
                             &name);
            printf(" %s:%u", name.name, name.line);
        } else if (frame.kind == MERGED_NATIVE &&
                   text_ranges_hold(&python->file->eval,
                                    stepper->native[frame.index].address - python->bias)) {
            printf(" *");
        }
    }
    putchar('\n');
}

static u64 bias_of(pid_t pid, const char *file, struct elf_file *elf)
{
    scoped(memory_free) char *path = text_format("/proc/%d/maps", pid);
    scoped(buffer_free) struct buffer maps = { 0 };
    file_read(path, 1 << 20, &maps);
    const char *text = buffer_text(&maps), *line = strstr(text, file) ?: text;
    while (line > text && line[-1] != '\n')
        line--;
    return strtoull(line, NULL, 16) - elf_file_segment(elf, PT_LOAD)->elf_addr;
}

// The signal that stopped it, or 0 if it has ended.
static int wait_for_stop(pid_t pid)
{
    int status;
    return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

int main(int argc, char **argv)
{
    scoped(fd_close) int fd = argc > 2 ? file_open_regular(AT_FDCWD, argv[1]) : -1;
    struct elf_file *elf;
    if (elf_file_open(fd, &elf))
        return 1;
    pid_t pid = fork();
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[2], argv + 2);
        _exit(127);
    }
    if (!wait_for_stop(pid) || ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL) ||
        ptrace(PTRACE_CONT, pid, 0, 0) || wait_for_stop(pid) != SIGUSR1)
        return 1;

    static struct stepper stepper;
    stepper.live = live_memory_of((u32)pid);
    struct runtime *runtime = runtime_attach(runtime_files_probe(elf, unwind_table_new(elf)), elf,
                                             bias_of(pid, argv[1], elf), NULL);
    stepper.python = python_of(runtime);
    stepper.runtimes =
        (struct runtime_set){ { .count = 1, .items = { runtime->config } }, { runtime } };
    for (int i = 0; i < MAX_STEPS; i++) {
        struct thread_registers registers;
        int signal = ptrace(PTRACE_SINGLESTEP, pid, 0, 0) ? 0 : wait_for_stop(pid);
        if (signal != SIGTRAP || !thread_registers_read((u32)pid, &registers))
            return signal != SIGUSR1;
        print_sample(&stepper, &registers);
    }
    return 1;
}
