// Takes a sample at every instruction: tool_steps INTERPRETER ARGUMENT...
//
// From the program's first SIGSTOP to its second, this prints a line for each instruction, with
// tabs between its parts: its address in its file, the merge's result, and the managed frames from
// the outermost on. A "*" stands for each native frame of the eval function.
//
// With GARBLE in the environment, the runtime's reads give a wrong bit or word now and then. With
// FIRST_SIGHT, each frame is named as if it had not been seen before, and by its file.
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "arch/thread.h"
#include "base/file.h"
#include "base/scope.h"
#include "runtime/merge.h"
#include "runtime/probe.h"
#include "target/memory/cached_memory.h"
#include "target/memory/walk_port.h"
#include "target/proc/procfs.h"
#include "walk/native.h"

enum { MAX_STEPS = 1000000, MAX_FRAMES = 256 };

struct mapped_code {
    u64 start, end, bias;
    struct unwind_table *unwind;
};

struct stepper {
    struct memory garbled;
    unsigned seed; // 0 if the memory is left as it is.
    bool is_first_sight;
    struct runtime_file *file;
    struct elf_file *elf;
    u64 bias;
    struct live_memory live;
    struct cached_memory memory;
    vector(struct mapped_code) files;
    struct runtime_set runtimes;
    unwind_rows rows;
    struct native_frame native[MAX_FRAMES];
    struct managed_stack stack;
    struct merger merged;
    struct memo_set memo[MEMO_SETS];
};

static bool read_garbled(struct memory *memory, u64 address, void *out, size_t size)
{
    struct stepper *stepper = (struct stepper *)memory;
    if (!memory_read(&stepper->memory.memory, address, out, size))
        return false;
    if (size >= 8 && rand_r(&stepper->seed) % 64 == 0) {
        u8 *word = (u8 *)out + (size_t)rand_r(&stepper->seed) % (size / 8) * 8;
        int choice = rand_r(&stepper->seed) % 80;
        if (choice < 64)
            word[choice / 8] ^= (u8)(1 << choice % 8);
        else
            memset(word, choice % 2 ? 0xff : 0, 8);
    }
    return true;
}

// The new one remembers no names.
static void attach_anew(struct stepper *stepper)
{
    struct runtime *runtime = stepper->runtimes.items[0];
    if (runtime)
        runtime->ops->detach(runtime);
    runtime = runtime_attach(stepper->file, stepper->elf, stepper->bias, NULL);
    stepper->runtimes = (struct runtime_set){ { 1, .items = { runtime->config } }, { runtime } };
}

static void add_file(void *context, struct mapping_event *mapping)
{
    struct stepper *stepper = context;
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, mapping->path);
    struct elf_file *elf;
    u64 elf_addr;
    if (fd < 0 || elf_file_open(fd, &elf) ||
        !elf_file_mapped_addr(elf, mapping->file_offset, mapping->size, &elf_addr))
        return;
    struct mapped_code code = { mapping->start, mapping->start + mapping->size,
                                mapping->start - elf_addr, unwind_table_new(elf) };
    vector_push(&stepper->files, code);
    struct runtime_file *file = runtime_files_probe(elf, code.unwind);
    if (!file || file->problem)
        return;
    stepper->file = file;
    stepper->elf = elf;
    stepper->bias = code.bias;
    attach_anew(stepper);
}

static const struct mapped_code *file_at(const struct stepper *stepper, u64 address)
{
    for (size_t i = 0; i < stepper->files.count; i++)
        if (address >= stepper->files.items[i].start && address < stepper->files.items[i].end)
            return &stepper->files.items[i];
    return NULL;
}

static u64 function_at(void *context, u64 address)
{
    const struct mapped_code *code = file_at(context, address);
    u64 start, end;
    return code && unwind_table_function(code->unwind, address - code->bias, &start, &end)
               ? start + code->bias
               : 0;
}

static const char *path_at(void *context, u64 address)
{
    return file_at(context, address) ? "a file" : "";
}

static struct merge_input walk_native(struct stepper *stepper, const struct registers *registers)
{
    struct merge_input out = { stepper->native, .path_at = path_at, .function_at = function_at,
                               .context = stepper };
    struct walk_port port = { .memory = &stepper->memory.memory };
    struct native_walk walk = { *registers, .known = ALL_REGISTERS, .interrupted = 1 };
    enum native_status status = NATIVE_MORE;
    while (status == NATIVE_MORE && out.native_count < MAX_FRAMES) {
        struct native_frame frame = stepper->native[out.native_count++] = native_walk_frame(&walk);
        const struct mapped_code *code = file_at(stepper, frame.address);
        if (!code)
            break;
        u64 elf_addr = frame.address - code->bias;
        unwind_table_rows(code->unwind, elf_addr, elf_addr + 1, &stepper->rows);
        status = native_walk_step(&walk, &port, &stepper->rows.items[0].rule);
    }
    out.native_whole = status == NATIVE_ROOT;
    return out;
}

static void print_sample(struct stepper *stepper, const struct thread_registers *thread)
{
    if (stepper->seed || stepper->is_first_sight)
        attach_anew(stepper);
    struct runtime *runtime = stepper->runtimes.items[0];
    struct memory *memory = stepper->seed ? &stepper->garbled : &stepper->memory.memory;
    cached_memory_restart(&stepper->memory, &stepper->live.memory);
    struct merge_input native = walk_native(stepper, &thread->registers);
    struct walk_request request = {
        .configs = &stepper->runtimes.configs,
        .memory = memory,
        .thread_pointer = thread->thread_register,
        .stack_pointer = native.native[0].sp,
        .vm_register = thread->registers.general[REGISTER_VM_PC],
        .inner_tid = stepper->live.tid,
        .hints = stepper->stack.hints,
        .memo = { stepper->memo },
    };
    managed_stack_walk(&stepper->stack, &request);
    struct managed_walks walks = managed_stack_walks(&stepper->stack);
    enum merge_result result =
        merger_run(&stepper->merged, &stepper->runtimes, &native, &walks).result;
    bool is_whole = result == MERGE_OWN_ROOT || (result == MERGE_OK && native.native_whole);
    const struct mapped_code *code = file_at(stepper, native.native[0].address);
    printf("%" PRIx64 "\t%s", native.native[0].address - (code ? code->bias : 0),
           is_whole ? "whole" : "error");
    for (size_t i = stepper->merged.frames.count; i--;) {
        struct merged_frame frame = stepper->merged.frames.items[i];
        struct managed_symbol symbol = { .name = "[lost]", .file = "[lost]" };
        if (frame.kind == MERGED_MANAGED) {
            runtime->ops->symbolize(runtime, memory, &walks.frames[frame.index], &symbol);
            printf("\t%s:%u", stepper->is_first_sight ? symbol.file : symbol.name, symbol.line);
        } else if (frame.kind == MERGED_NATIVE &&
                   runtime->ops->classify(runtime, native.native[frame.index].address) ==
                       NATIVE_EVAL) {
            printf("\t*");
        }
    }
    putchar('\n');
}

// The signal that stopped it, or 0 if it has ended.
static int wait_for_stop(pid_t pid)
{
    int status;
    return waitpid(pid, &status, 0) == pid && WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
}

int main(int argc, char **argv)
{
    pid_t pid = argc > 1 ? fork() : -1;
    if (!pid) {
        ptrace(PTRACE_TRACEME, 0, 0, 0);
        execv(argv[1], argv + 1);
        _exit(127);
    }
    if (pid < 0 || !wait_for_stop(pid) || ptrace(PTRACE_SETOPTIONS, pid, 0, PTRACE_O_EXITKILL) ||
        ptrace(PTRACE_CONT, pid, 0, 0) || wait_for_stop(pid) != SIGSTOP)
        return 1;

    static struct stepper stepper = { .garbled = { read_garbled } };
    stepper.seed = getenv("GARBLE") != NULL;
    stepper.is_first_sight = getenv("FIRST_SIGHT");
    stepper.live = live_memory_of((u32)pid);
    procfs_each_code_mapping((u32)pid, add_file, &stepper);
    for (int i = 0; stepper.runtimes.configs.count && i < MAX_STEPS; i++) {
        struct thread_registers thread;
        int signal = ptrace(PTRACE_SINGLESTEP, pid, 0, 0) ? 0 : wait_for_stop(pid);
        if (signal != SIGTRAP || !thread_registers_read((u32)pid, &thread))
            return signal != SIGSTOP;
        print_sample(&stepper, &thread);
    }
    return 1;
}
