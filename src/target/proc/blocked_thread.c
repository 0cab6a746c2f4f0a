#include "target/proc/blocked_thread.h"

#include "arch/system_calls.h"
#include "base/scope.h"
#include "target/proc/procfs.h"
#include "target/proc/schedstat.h"

static u64 read_switches(u32 tid)
{
    struct schedstat meter = schedstat_of(tid);
    return schedstat_switches(&meter);
}

// "running", "-1 SP PC", or "NUMBER ARGUMENT... SP PC".
static bool read_call(u32 tid, struct blocked_thread *out)
{
    scoped(buffer_free) struct buffer text = { 0 };
    if (!procfs_read(tid, "syscall", &text))
        return false;
    char *at;
    s64 number = strtoll(buffer_text(&text), &at, 10);
    out->call = (struct system_call){ .number = number < 0 ? -1 : number };
    out->call.is_blocked = number >= 0;
    for (size_t i = 0; number >= 0 && i < array_count(out->call.arguments); i++)
        out->call.arguments[i] = strtoull(at, &at, 16);
    out->sp = strtoull(at, &at, 16);
    out->pc = strtoull(at, &at, 16);
    return out->sp || out->pc;
}

// The two counts enclose the two looks at the call, so no run in between can go unseen.
bool blocked_thread_read(u32 tid, struct blocked_thread *out)
{
    out->switches = read_switches(tid);
    return read_call(tid, out);
}

bool blocked_thread_has_stayed(u32 tid, const struct blocked_thread *earlier)
{
    struct blocked_thread now;
    return read_call(tid, &now) && read_switches(tid) == earlier->switches;
}

struct native_walk blocked_thread_walk(const struct blocked_thread *thread)
{
    struct native_walk walk = { .known = 1U << REGISTER_SP, .interrupted = 1 };
    walk.registers.pc = thread->pc;
    walk.registers.general[REGISTER_SP] = thread->sp;
    for (size_t i = 0; thread->call.number >= 0 && i < array_count(thread->call.arguments); i++) {
        walk.registers.general[system_call_register(i)] = thread->call.arguments[i];
        walk.known |= 1U << system_call_register(i);
    }
    return walk;
}
