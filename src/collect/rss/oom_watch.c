// Whom the OOM killer has ended, for a source that cannot see the kernel's mark on the victim.
//
// The machine's count of kills is read in each round. When it has risen, a process is the victim
// if SIGKILL has ended it since the round before, and its own memory cgroup has counted a kill in
// that time. Where either is not known, a note says what is.
#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/rss/internal.h"
#include "target/proc/oom.h"

#define POLL_INTERVAL_NS (90 * NS_PER_MS)
#define CGROUP_INTERVAL_NS (2 * NS_PER_S)

// The killer takes the largest, so the many small processes are not worth a look at their cgroup.
enum { SUSPECT_BYTES = 4 << 20, MOST_FDS = 256, MOST_COUNTERS = 256 };

struct oom_suspect {
    struct oom_counter *counter; // NULL if its cgroup has none that we can read.
    int fd;                      // For process_fate_of.
    u64 checked_bytes, checked_ns;
    bool was_dying; // At an earlier kill.
};

void oom_suspect_free(struct oom_suspect *suspect)
{
    if (suspect)
        fd_close(&suspect->fd);
    free(suspect);
}

void oom_watch_open(struct oom_watch *watch)
{
    watch->read_ns = clock_now_ns();
    watch->has_count = oom_count_of_machine(&watch->count);
}

static void drop_unused_counters(struct oom_watch *watch)
{
    size_t kept = 0;
    for (size_t i = 0; i < watch->counters.count; i++) {
        struct oom_counter *counter = watch->counters.items[i];
        if (counter->is_in_use) {
            watch->counters.items[kept++] = counter;
        } else {
            free(counter->path);
            free(counter);
        }
    }
    watch->counters.count = kept;
}

static void mark_counters_unused(struct oom_watch *watch)
{
    for (size_t i = 0; i < watch->counters.count; i++)
        watch->counters.items[i]->is_in_use = false;
}

void oom_watch_close(struct oom_watch *watch)
{
    mark_counters_unused(watch);
    drop_unused_counters(watch);
    vector_free(&watch->counters);
}

bool oom_watch_claim(struct oom_watch *watch)
{
    u64 count;
    if (!watch->has_count || !oom_count_of_machine(&count))
        return true;
    bool has_risen = count > watch->count;
    watch->count += has_risen;
    return has_risen;
}

static struct oom_counter *counter_of(struct oom_watch *watch, u32 pid)
{
    scoped(memory_free) char *path = oom_counter_path(pid);
    for (size_t i = 0; path && i < watch->counters.count; i++) {
        if (text_equal(path, watch->counters.items[i]->path))
            return watch->counters.items[i];
    }
    u64 count;
    if (!path || watch->counters.count == MOST_COUNTERS || !oom_counter_read(path, &count))
        return NULL;
    struct oom_counter *counter = alloc_new(struct oom_counter);
    *counter = (struct oom_counter){ .path = take(path), .count = count };
    return vector_push(&watch->counters, counter);
}

// A process may move to another cgroup at any time.
void oom_watch_follow(struct oom_watch *watch, u32 pid, struct rss_state *state, u64 rss_bytes)
{
    if (!watch->has_count || rss_bytes < SUSPECT_BYTES)
        return;
    if (!state->suspect) {
        state->suspect = alloc_new(struct oom_suspect);
        state->suspect->fd = watch->fd_count < MOST_FDS ? process_fate_open(pid) : -1;
        watch->fd_count += state->suspect->fd >= 0;
    }
    struct oom_suspect *suspect = state->suspect;
    if (rss_bytes < suspect->checked_bytes + suspect->checked_bytes / 4 &&
        (!state->is_active || state->read_ns < suspect->checked_ns + CGROUP_INTERVAL_NS))
        return;
    suspect->checked_bytes = rss_bytes;
    suspect->checked_ns = state->read_ns;
    suspect->counter = counter_of(watch, pid) ?: suspect->counter;
}

struct candidate {
    struct process *process;
    struct oom_counter *counter;
    enum process_fate fate;
    u64 bytes, end_ns;
};

typedef vector(struct candidate) candidate_vector;

// Those that have died since that time, or are dying, and perhaps by SIGKILL.
static void add_candidate(struct rss_tracker *tracker, struct process *process, u64 since_ns,
                          candidate_vector *out)
{
    struct rss_state *state = rss_state_of(process);
    struct oom_suspect *suspect = state->suspect;
    bool is_command = process->pid == tracker->command.pid;
    if ((!suspect && !is_command) || (suspect && suspect->was_dying) ||
        (process->end_ns && process->end_ns < since_ns))
        return;
    enum process_fate fate = !is_command ? process_fate_of(process->pid, suspect->fd)
                             : tracker->command.got_sigkill ? FATE_SIGKILL
                                                            : FATE_OTHER;
    if (fate == FATE_OTHER)
        return;
    if (suspect)
        suspect->was_dying = true;
    vector_push(out, (struct candidate){ process, suspect ? suspect->counter : NULL, fate,
                                         rss_bytes(&state->last), process->end_ns ?: UINT64_MAX });
}

// With more dead than kills, the victim must stand out: as the largest, and as the first to end.
// A parent may follow its child, as `timeout` does.
static bool is_victim(const candidate_vector *all, const struct candidate *one)
{
    if (one->fate != FATE_SIGKILL || !one->counter || !one->counter->is_readable)
        return false;
    u64 rivals = 0;
    for (size_t i = 0; i < all->count; i++) {
        const struct candidate *other = &all->items[i];
        rivals += other != one && other->counter == one->counter &&
                  (other->bytes >= one->bytes || other->end_ns < one->end_ns);
    }
    return rivals < one->counter->rise;
}

static void note_coincidence(struct rss_tracker *tracker, const struct candidate *candidate)
{
    const struct process *process = candidate->process;
    scoped(memory_free) char *note = text_format(
        "%s (pid %u) %s just as the OOM killer ended a process; it is not known whether that was "
        "this one",
        text_base_name(process->program ?: process->exe ?: "a program"), process->pid,
        candidate->fate == FATE_SIGKILL ? "got SIGKILL" : "ended");
    writer_note(tracker->processes->writer, note);
}

static void judge(struct rss_tracker *tracker, u64 since_ns, u64 kills)
{
    struct oom_watch *watch = &tracker->oom;
    for (size_t i = 0; i < watch->counters.count; i++) {
        struct oom_counter *counter = watch->counters.items[i];
        u64 count = 0;
        counter->is_readable = oom_counter_read(counter->path, &count);
        counter->rise = count - min_u64(count, counter->count);
        counter->count = count;
    }
    scoped(vector_release) candidate_vector all = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&tracker->processes->by_pid, &entry);)
        add_candidate(tracker, *(struct process **)entry.value, since_ns, &all);

    const struct candidate *likeliest = NULL;
    for (size_t i = 0; i < all.count; i++) {
        const struct candidate *one = &all.items[i];
        bool is_cleared = one->counter && one->counter->is_readable && !one->counter->rise;
        if (is_victim(&all, one)) {
            rss_mark_oom_killed(tracker, one->process);
            kills -= kills > 0;
        } else if (!is_cleared && (!likeliest || one->bytes > likeliest->bytes)) {
            likeliest = one;
        }
    }
    if (kills && likeliest)
        note_coincidence(tracker, likeliest);
}

// Processes go without a word to us, so what they held is counted anew.
static void take_stock(struct rss_tracker *tracker)
{
    struct oom_watch *watch = &tracker->oom;
    mark_counters_unused(watch);
    watch->fd_count = 0;
    for (struct map_entry entry = { 0 }; map_next(&tracker->processes->by_pid, &entry);) {
        for (struct process *at = *(struct process **)entry.value; at; at = at->earlier) {
            const struct oom_suspect *suspect = rss_state_of(at)->suspect;
            watch->fd_count += suspect && suspect->fd >= 0;
            if (suspect && suspect->counter)
                suspect->counter->is_in_use = true;
        }
    }
    drop_unused_counters(watch);
}

void oom_watch_poll(struct rss_tracker *tracker, bool is_last)
{
    struct oom_watch *watch = &tracker->oom;
    u64 now_ns = clock_now_ns(), since_ns = watch->read_ns, count;
    if (!watch->has_count || (!is_last && now_ns < since_ns + POLL_INTERVAL_NS) ||
        !oom_count_of_machine(&count))
        return;
    watch->read_ns = now_ns;
    if (count > watch->count)
        judge(tracker, since_ns, count - watch->count);
    watch->count = count;
    if (now_ns / NS_PER_S != since_ns / NS_PER_S)
        take_stock(tracker);
}
