// The dump of a core file.
#include "arch/assembly.h"
#include "arch/code_search.h"
#include "arch/instruction.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/sigbus_guard.h"
#include "collect/collector_events.h"
#include "dump/core_modules.h"
#include "target/memory/walk_port.h"
#include "target/proc/libc_threads.h"
#include "target/proc/procfs.h"
#include "walk/native.h"

static struct process *add_process(struct dumper *dumper, const struct core_file *core)
{
    struct process *process = collector_add_process(dumper->collector, core->pid);
    process->ppid = core->ppid;
    process->uid = core->uid;
    process->is_from_core = true;
    process->command = text_copy(core->command);
    const struct core_range *exe = core_ranges_find(&core->mappings, core->entry_address);
    process->exe = procfs_plain_path(exe ? exe->path : "");
    process->exe_may_be_loader = true;
    // Whatever names of generated code are here under its pid may be another process's.
    process->jit = jit_names_new(UINT64_MAX);
    return process;
}

static bool follows_indirect_call(struct memory *memory, u64 address)
{
    u8 code[CALL_SIZE_MAX];
    return memory_read(memory, address - sizeof(code), code, sizeof(code)) &&
           code_ends_in_indirect_call((struct bytes){ code, sizeof(code) });
}

// A call through a bad pointer faults before the callee has run, so the caller is found as from a
// function's first instruction. That is the frame that the reader is after.
static void walk_past_wild_call(const struct snapshot *snapshot, struct thread_capture *capture)
{
    struct native_walk caller = capture->start;
    struct native_frame wild = native_walk_frame(&caller);
    struct unwind_rule rule = rule_at_entry();
    if (capture->native.end != END_UNMAPPED_CODE || capture->native.frames.count != 1 ||
        native_walk_step(&caller, &(struct walk_port){ .memory = snapshot->memory }, &rule) !=
            NATIVE_MORE ||
        !follows_indirect_call(snapshot->memory, caller.registers.pc))
        return;
    capture->start = caller;
    capture_walk_native(snapshot, capture);

    __typeof__(capture->native.frames) *frames = &capture->native.frames;
    vector_push(frames, wild);
    memmove(frames->items + 1, frames->items, (frames->count - 1) * sizeof(wild));
    frames->items[0] = wild;
    for (size_t i = 0; i < capture->native.steps.count; i++)
        capture->native.steps.items[i].index++;
}

static void read_threads(struct snapshot *snapshot, const struct core_file *core)
{
    const struct core_signal *signal = &core->signal;
    collector_prepare_runtimes(snapshot->collector, snapshot->process, snapshot->memory);
    snapshot_find_hints(snapshot);
    for (size_t i = 0; i < core->threads.count; i++) {
        const struct core_thread *thread = &core->threads.items[i];
        struct thread_capture *capture = snapshot_add_capture(snapshot, thread->tid, thread->tid);
        struct thread_registers registers = thread->registers;
        u64 code;
        if (memory_read(snapshot->memory, registers.registers.pc - sizeof(u32), &code,
                        sizeof(code)))
            thread_registers_add_code(&registers, code);
        capture_set_registers(capture, &registers,
                              pthread_id_at(snapshot->memory, registers.thread_register));
        capture->is_active = !capture->call.is_blocked;
        capture->state = capture->is_active ? "running" : "sleeping";
        capture_walk_native(snapshot, capture);
        if (signal->has_address && signal->address == thread->registers.registers.pc)
            walk_past_wild_call(snapshot, capture);
        capture_walk_managed(snapshot, capture);
        capture_read_details(snapshot, capture);
        cached_memory_clear(&capture->memory);
        capture->memory.source = NULL; // Names are read from the core itself.
    }
    snapshot_read_owners(snapshot);
}

static const char *spell_instruction(struct dump *dump, struct memory *memory, u64 pc)
{
    u8 code[INSTRUCTION_MAX_SIZE];
    size_t size = 0;
    while (size < sizeof(code) && memory_read(memory, pc + size, &code[size], 1))
        size++;
    scoped(buffer_free) struct buffer text = { 0 };
    if (!assembly_language_of(ELF_MACHINE)->spell((struct bytes){ code, size }, pc, &text))
        return NULL;
    return interner_keep(&dump->texts, text.items, text.count);
}

static void add_registers(struct dump *dump, struct core_file *core)
{
    struct dump_process *process = &vector_last(&dump->processes);
    process->signal = core->signal;
    scoped(map_free) struct map indexes = map_of(u32, size_t);
    for (size_t i = 0; i < core->threads.count; i++)
        *(size_t *)map_insert(&indexes, &core->threads.items[i].tid, NULL) = i;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct dump_thread *thread = &process->threads.items[i];
        const size_t *index = map_find(&indexes, &thread->tid);
        if (!index)
            continue;
        thread->has_registers = true;
        thread->registers = core->threads.items[*index].registers.registers;
        if (thread->tid == core->signal.tid && core->signal.is_fault)
            process->faulting_instruction =
                spell_instruction(dump, &core->memory, thread->registers.pc);
    }
}

// What a core says of its user is anyone's claim, so the file's owner counts unless that is root.
static struct user_credentials credentials_of_core(const struct core_file *core)
{
    return user_credentials_of_user(core->image.owner_uid ?: core->uid);
}

static struct error *dump_opened(struct dumper *dumper, struct core_file *core)
{
    const struct core_image *image = &core->image;
    if (image->bytes.size < image->whole_size)
        dumper_warn(dumper, "the core is truncated, to %zu of %lu bytes; was it cut by ulimit -c?",
                    image->bytes.size, image->whole_size);
    if (core->threads_left_out)
        dumper_warn(dumper, "the core has %lu threads, and only the first %zu are shown",
                    core->threads.count + core->threads_left_out, core->threads.count);
    if (!core->mappings.count)
        dumper_warn(dumper, "the core does not list the files that were mapped");

    struct process *process = add_process(dumper, core);
    const char *sysroot = dumper->options->sysroot;
    if (!(process->root = root_of_folder(sysroot, credentials_of_core(core))))
        return error_from_errno("cannot open --sysroot %s", sysroot);
    scoped(core_modules_free) struct core_modules code = { .dumper = dumper,
                                                           .core = core,
                                                           .process = process };
    core_modules_map(&code);

    scoped(snapshot_free) struct snapshot snapshot = dumper_snapshot(dumper, &core->memory);
    snapshot.process = process;
    snapshot.time_ns = clock_now_ns();
    read_threads(&snapshot, core);
    struct source_access access = { process->root, NULL, image->written_unix_ns };
    struct error *err = dumper_add(dumper, &snapshot, &access);
    add_registers(dumper->dump, core);
    return err;
}

struct error *dump_core(const char *path, const struct dump_options *options, struct dump *out)
{
    sigbus_guard_install();
    scoped(core_file_close) struct core_file core;
    struct error *err = core_file_open(&core, path);
    if (err)
        return error_wrap(err, "cannot read %s", path);
    scoped(dumper_close) struct dumper dumper = { 0 };
    err = dumper_open(&dumper, options, out);
    return err ? err : dump_opened(&dumper, &core);
}
