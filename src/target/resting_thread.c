#include "target/resting_thread.h"

#include <string.h>

#include "base/scope.h"
#include "target/procfs.h"

static bool read_switches(u32 tid, u64 *out)
{
    static const char key[] = "voluntary_ctxt_switches:\t"; // And nonvoluntary.
    scoped(buffer_free) struct buffer text = { 0 };
    if (!procfs_read(tid, "status", &text))
        return false;
    *out = 0;
    for (const char *at = buffer_text(&text); (at = strstr(at, key));) {
        at += sizeof(key) - 1;
        *out += strtoull(at, NULL, 10);
    }
    return true;
}

// "running", "-1 SP PC", or "NUMBER ARGUMENT... SP PC".
static bool read_call(u32 tid, struct resting_thread *out)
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
bool resting_thread_read(u32 tid, struct resting_thread *out)
{
    return read_switches(tid, &out->switches) && read_call(tid, out);
}

bool resting_thread_has_stayed(u32 tid, const struct resting_thread *earlier)
{
    struct resting_thread now;
    return read_call(tid, &now) && read_switches(tid, &now.switches) &&
           now.switches == earlier->switches;
}

struct native_walk resting_thread_walk(const struct resting_thread *thread)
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
