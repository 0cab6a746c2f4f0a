#include "engine/perf/command_lines.h"

#include <string.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "collect/collector_events.h"
#include "target/proc/procfs.h"

// An exec moves the stack at random. So does a switch to a coroutine, hence the limit on reads.
enum { SAME_STACK_BYTES = 1 << 20, READ_LIMIT = 8, SEEN_LIMIT = 1 << 12 };

struct seen_program {
    u64 sp;
    u32 reads;
};

struct awaited_command {
    u32 pid, inner_pid;
    u64 exec_ns;
    struct buffer arguments;
};

// A process has it once it has been awaited.
static const struct slot_type awaited_slot = { .size = sizeof(bool) };

void command_lines_free(struct command_lines *lines)
{
    for (size_t i = 0; i < lines->awaited.count; i++)
        buffer_free(&lines->awaited.items[i].arguments);
    vector_free(&lines->awaited);
}

void command_lines_await(struct command_lines *lines, struct process *process)
{
    if (slots_find(&process->slots, &awaited_slot) || !process->awaits_details || process->command)
        return;
    slots_add(&process->slots, &awaited_slot);
    vector_push(&lines->awaited,
                (struct awaited_command){ process->pid, process->pid, process->start_ns, { 0 } });
}

// An exec is announced before the arguments are in place, and until then they read as empty.
bool command_lines_read(struct command_lines *lines)
{
    bool found = false;
    for (size_t i = 0; i < lines->awaited.count; i++) {
        struct awaited_command *awaited = &lines->awaited.items[i];
        procfs_read(awaited->pid, "cmdline", &awaited->arguments);
        struct procfs_status status;
        if (awaited->arguments.count && procfs_status(awaited->pid, &status))
            awaited->inner_pid = status.inner_pid;
        found |= awaited->arguments.count > 0;
    }
    return found;
}

void command_lines_settle(struct command_lines *lines, struct collector *collector)
{
    size_t kept = 0;
    for (size_t i = 0; i < lines->awaited.count; i++) {
        struct awaited_command awaited = lines->awaited.items[i];
        const struct process *latest = collector_process(collector, awaited.pid, UINT64_MAX);
        bool is_current = latest && latest->start_ns == awaited.exec_ns;
        if (is_current && !awaited.arguments.count && !latest->end_ns) {
            lines->awaited.items[kept++] = awaited;
            continue;
        }
        if (is_current && awaited.arguments.count)
            collector_exec_details(
                collector, &(struct exec_details){ awaited.exec_ns, awaited.pid, awaited.inner_pid,
                                                   buffer_bytes(&awaited.arguments), "", 0 });
        buffer_free(&awaited.arguments);
    }
    lines->awaited.count = kept;
}

struct seen_programs seen_programs_new(void)
{
    return (struct seen_programs){ map_of(u32, struct seen_program) };
}

void command_lines_attach(struct seen_programs *seen, struct taken_sample *sample)
{
    if (sample->raw.native_status != NATIVE_MORE || sample->raw.tid != sample->raw.pid)
        return;
    if (seen->by_pid.count > SEEN_LIMIT)
        map_free(&seen->by_pid);
    struct seen_program *program = map_insert(&seen->by_pid, &sample->raw.pid, NULL);
    u64 sp = sample->registers.general[REGISTER_SP];
    if (max_u64(sp, program->sp) - min_u64(sp, program->sp) < SAME_STACK_BYTES ||
        program->reads == READ_LIMIT)
        return;
    *program = (struct seen_program){ sp, program->reads + 1 };
    procfs_read(sample->raw.pid, "cmdline", &sample->arguments);
    sample->arguments_ns = clock_now_ns();
}

// The kernel lays out a count, that many pointers to strings that follow one another, a null, and
// the pointers of the environment, whose strings come next. Empty unless all that is at `offset`.
static struct bytes arguments_at(struct bytes copy, u64 address, size_t offset)
{
    struct cursor in = cursor_at(copy, offset);
    u64 count = cursor_u64(&in);
    u64 first = cursor_u64(&in) - address;
    if (!count || count > cursor_left(&in) / sizeof(u64) || first <= offset)
        return (struct bytes){ 0 };

    struct cursor strings = cursor_at(copy, first);
    for (u64 left = count; left--;) {
        cursor_text(&strings);
        u64 next = address + copy.size - cursor_left(&strings);
        if (cursor_u64(&in) != (left ? next : 0) || strings.failed)
            return (struct bytes){ 0 };
    }
    size_t end = copy.size - cursor_left(&strings);
    u64 environment = cursor_u64(&in);
    if (in.failed || (environment && environment != address + end))
        return (struct bytes){ 0 };
    return (struct bytes){ copy.data + first, end - first };
}

void command_lines_recover(struct process *process, const struct process *later,
                           const struct taken_sample *sample)
{
    // /proc has nothing from the start of an exit, which is before we can know of it.
    bool is_too_late = process->end_ns || slots_find(&process->slots, &awaited_slot);
    if (process->command || !is_too_late || sample->raw.tid != process->pid)
        return;
    if (later == process)
        process_set_command(process, buffer_bytes(&sample->arguments));

    // Linux leaves a random gap of up to 8 KB below the strings. In a quarter of all programs that
    // holds a page which is never touched, and the kernel's copy ends there.
    struct bytes copy = buffer_bytes(&sample->memory.bytes);
    for (size_t offset = copy.size / sizeof(u64) * sizeof(u64); offset && !process->command;) {
        offset -= sizeof(u64);
        process_set_command(process,
                            arguments_at(copy, sample->registers.general[REGISTER_SP], offset));
    }
}
