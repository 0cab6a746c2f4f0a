// The dump of a core file.
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/sigbus_guard.h"
#include "dump/core_modules.h"
#include "target/proc/procfs.h"

static struct process *add_process(struct dumper *dumper, const struct core_file *core)
{
    struct process *process = process_table_add(&dumper->collector->processes, core->pid, 0);
    process->ppid = core->ppid;
    process->uid = core->uid;
    process->command = text_copy(core->command);
    const struct core_range *exe = core_ranges_find(&core->mappings, core->entry_address);
    process->exe = procfs_plain_path(exe ? exe->path : "");
    process->exe_may_be_loader = true;
    // Whatever names of generated code are here under its pid may be another process's.
    process->jit = jit_names_new(UINT64_MAX);
    return process;
}

// Whether the bytes before a return address can be a call through a register or through memory.
static bool follows_indirect_call(struct memory *memory, u64 address)
{
    u8 code[7];
    if (!memory_read(memory, address - sizeof(code), code, sizeof(code)))
        return false;
    for (size_t i = 0; i + 1 < sizeof(code); i++) {
        u8 mode = code[i + 1] >> 6, operation = code[i + 1] >> 3 & 7, base = code[i + 1] & 7;
        size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
        size_t size = 2 + (mode != 3 && base == 4) + displacement;
        if (code[i] == 0xff && operation == 2 && i + size == sizeof(code))
            return true;
    }
    return false;
}

// A call through a bad pointer faults before the callee has run, so the caller is on top of the
// stack. That is the frame that the reader is after.
static void walk_past_wild_call(const struct snapshot *snapshot, struct view *view)
{
    struct native_walk *start = &view->start;
    struct native_frame wild = native_walk_frame(start);
    u64 caller;
    if (view->native.end != END_UNMAPPED_CODE || view->native.frames.count != 1 ||
        !memory_read(snapshot->memory, wild.sp, &caller, sizeof(caller)) ||
        !follows_indirect_call(snapshot->memory, caller))
        return;
    start->registers.pc = caller;
    start->registers.general[REGISTER_SP] += sizeof(caller);
    start->interrupted = 0;
    view_walk_native(snapshot, view);

    __typeof__(view->native.frames) *frames = &view->native.frames;
    vector_push(frames, wild);
    memmove(frames->items + 1, frames->items, (frames->count - 1) * sizeof(wild));
    frames->items[0] = wild;
}

static void read_threads(struct snapshot *snapshot, const struct core_file *core)
{
    const struct core_signal *signal = &core->signal;
    snapshot_find_states(snapshot);
    for (size_t i = 0; i < core->threads.count; i++) {
        const struct core_thread *thread = &core->threads.items[i];
        struct view *view = snapshot_add_view(snapshot, thread->tid, thread->tid);
        view_set_registers(view, &thread->registers);
        view->is_active = !view->call.is_blocked;
        view->state = view->is_active ? "running" : "sleeping";
        view_walk_native(snapshot, view);
        if (signal->has_address && signal->address == thread->registers.registers.pc)
            walk_past_wild_call(snapshot, view);
        view_walk_python(snapshot, view);
        view_read_details(snapshot, view);
        cached_memory_clear(&view->memory);
    }
    snapshot_read_owners(snapshot);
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
    scoped(core_modules_free) struct core_modules code = { dumper, core, process, { 0 } };
    core_modules_map(&code);

    scoped(snapshot_free) struct snapshot snapshot = dumper_snapshot(dumper, &core->memory);
    snapshot.process = process;
    snapshot.time_ns = clock_now_ns();
    read_threads(&snapshot, core);
    struct source_access access = { process->root, NULL, image->written_unix_ns };
    struct error *err = dumper_add(dumper, &snapshot, &access);
    vector_last(&dumper->dump->processes).signal = core->signal;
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
