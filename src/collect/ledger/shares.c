// Which threads get the time that a process lacks. The kernel's count for each thread that lives
// says what it lacks itself. The rest is that of the threads that have ended.
#include "base/clock.h"
#include "base/scope.h"
#include "collect/ledger/internal.h"
#include "target/proc/schedstat.h"

#define PIECE_NS (50 * NS_PER_MS)

// Samples of less than this say little of how much a thread lacks.
#define DOUBT_NS (20 * NS_PER_MS)

struct claim {
    u32 tid;
    u64 size_ns;
};

struct claims {
    vector(struct claim) list;
    u64 total_ns;
};

static void claims_free(struct claims *claims)
{
    vector_free(&claims->list);
}

static void add_claim(struct claims *claims, u32 tid, u64 size_ns)
{
    if (size_ns)
        vector_push(&claims->list, (struct claim){ tid, size_ns });
    claims->total_ns += size_ns;
}

static u64 thread_cpu_ns(u32 tid)
{
    struct schedstat meter = schedstat_of(tid);
    struct thread_times times;
    return schedstat_times(&meter, &times) ? times.cpu_ns : 0;
}

void ledger_start_threads(struct process *process)
{
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        struct thread *thread = entry.value;
        thread_account(thread)->explained_ns = thread_cpu_ns(thread->tid);
    }
}

// A whole machine has too many threads to read at the start.
static bool is_metered(const struct ledger *ledger, const struct thread *thread)
{
    return ledger->options.clocks_follow_threads || thread->start_ns >= ledger->opened_ns;
}

// Of those that are not metered, the busy ones are taken to lack most.
static u64 thread_deficit(const struct ledger *ledger, struct thread *thread)
{
    if (!is_metered(ledger, thread))
        return thread_account(thread)->explained_ns;
    u64 cpu_ns = thread_cpu_ns(thread->tid);
    u64 deficit_ns = cpu_ns - min_u64(cpu_ns, thread_account(thread)->explained_ns);
    return deficit_ns > ledger->options.period_ns ? deficit_ns : 0;
}

// Of a thread that has ended. It may have waited for the rest of its life, so that counts only as
// far as the thread has lacked samples before.
static u64 likely_deficit(struct thread *thread)
{
    const struct thread_account *account = thread_account(thread);
    u64 life_ns = excess_u64(thread->end_ns, thread->start_ns);
    double lacking =
        (double)(account->charged_ns + DOUBT_NS) / (double)(account->explained_ns + DOUBT_NS);
    return (u64)(lacking * (double)excess_u64(life_ns, account->explained_ns));
}

static void find_claims(const struct ledger *ledger, struct process *process, struct claims *live,
                        struct claims *ended)
{
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        struct thread *thread = entry.value;
        if (!thread->end_ns) {
            // Samples of the last moments are still to come.
            u64 deficit_ns = thread_deficit(ledger, thread);
            u64 unseen_ns = clock_now_ns() - ledger->now_ns;
            add_claim(live, thread->tid, deficit_ns - min_u64(unseen_ns, deficit_ns / 10 * 9));
        } else if (!thread_account(thread)->is_settled && thread->start_ns <= ledger->read_ns) {
            add_claim(ended, thread->tid,
                      max_u64(likely_deficit(thread), ledger->options.period_ns));
            thread_account(thread)->is_settled = thread->end_ns <= ledger->read_ns;
        }
    }
}

// A thread's samples are in order of time, and a wait is written later than it began. So where a
// wait may be under way, nothing may be put after its start.
static u64 charging_time(const struct ledger *ledger, const struct thread *thread, u64 time_ns)
{
    if (ledger->host.has_waits && !thread->is_known_awake)
        return max_u64(max_u64(thread->last_sample_ns, thread->start_ns), ledger->opened_ns);
    return thread->end_ns ? min_u64(thread->end_ns, time_ns) : time_ns;
}

// In pieces, over the time since the thread's last sample, if there is room for it there.
static void spread(struct ledger *ledger, struct process *process, struct thread *thread,
                   u64 until_ns, u64 cpu_ns, enum unattributed_cause cause)
{
    u64 from_ns = max_u64(max_u64(thread->last_sample_ns, thread->start_ns), ledger->opened_ns);
    u64 room_ns = min_u64(until_ns - min_u64(until_ns, from_ns), cpu_ns);
    u64 count = room_ns / PIECE_NS + 1;
    // Among waits, a sample on the CPU stands for the time before it.
    u64 ends_piece = ledger->host.has_waits;
    for (u64 i = 0; i < count; i++)
        ledger->host.write(ledger->host.context, process, thread,
                           until_ns - room_ns + room_ns / count * (i + ends_piece), cpu_ns / count,
                           cause);
}

static void give(struct ledger *ledger, struct process *process, u32 tid, u64 cpu_ns,
                 enum unattributed_cause cause)
{
    struct thread *thread = process_thread(process, tid, process->start_ns);
    thread_account(thread)->explained_ns += cpu_ns;
    thread_account(thread)->charged_ns += cpu_ns;
    spread(ledger, process, thread, charging_time(ledger, thread, ledger->read_ns), cpu_ns, cause);
}

void ledger_fill_silence(struct ledger *ledger, struct process *process, struct thread *thread,
                         u64 time_ns)
{
    if (!ledger)
        return;
    u64 *lost_ns = &ledger->gaps[UNATTRIBUTED_LATE].left_ns;
    u64 silence_ns = time_ns - min_u64(time_ns, thread->last_sample_ns);
    if (*lost_ns < PIECE_NS || silence_ns < PIECE_NS || !thread->last_sample_ns ||
        !is_metered(ledger, thread))
        return;
    // What it has run since then has samples that are still to come.
    u64 cpu_ns = thread_deficit(ledger, thread);
    cpu_ns -= min_u64(cpu_ns, clock_now_ns() - time_ns);
    cpu_ns = min_u64(min_u64(cpu_ns, silence_ns), *lost_ns);
    if (cpu_ns < PIECE_NS)
        return;
    *lost_ns -= cpu_ns;
    // The last reading may have been taken during the silence, or after it.
    u64 unread_ns = min_u64(time_ns - min_u64(time_ns, ledger->read_ns), cpu_ns);
    ledger_credit(ledger, process->pid, thread->tid, time_ns, unread_ns);
    ledger_credit(ledger, process->pid, thread->tid, min_u64(time_ns, ledger->read_ns),
                  cpu_ns - unread_ns);
    spread(ledger, process, thread, charging_time(ledger, thread, time_ns), cpu_ns,
           UNATTRIBUTED_LATE);
}

static void share_out(struct ledger *ledger, struct process *process, const struct claims *claims,
                      u64 cpu_ns, enum unattributed_cause cause)
{
    for (size_t i = 0; cpu_ns && i < claims->list.count; i++) {
        struct claim claim = claims->list.items[i];
        double share = cause == UNATTRIBUTED_SHORT_THREADS
                           ? 1 / (double)claims->list.count
                           : (double)claim.size_ns / (double)claims->total_ns;
        give(ledger, process, claim.tid, (u64)(share * (double)cpu_ns), cause);
    }
}

void ledger_charge(struct ledger *ledger, struct account *account,
                   const u64 by_cause_ns[UNATTRIBUTED_CAUSE_COUNT])
{
    u64 total_ns = 0;
    for (size_t cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++)
        total_ns += by_cause_ns[cause];
    if (!total_ns)
        return;
    struct process *process = process_table_find(ledger->host.processes, account->pid, UINT64_MAX);
    if (!process)
        process = ledger->host.discover(ledger->host.context, account->pid, account->read_at_ns);

    scoped(claims_free) struct claims live = { 0 };
    scoped(claims_free) struct claims ended = { 0 };
    find_claims(ledger, process, &live, &ended);
    if (!live.total_ns && !ended.total_ns)
        add_claim(&live, process->pid, total_ns);
    u64 unmet_ns = live.total_ns;
    for (enum unattributed_cause cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        u64 cpu_ns = by_cause_ns[cause];
        u64 live_ns = !ended.total_ns                       ? cpu_ns
                      : cause == UNATTRIBUTED_SHORT_THREADS ? 0
                                                            : min_u64(cpu_ns, unmet_ns);
        unmet_ns -= min_u64(unmet_ns, live_ns);
        share_out(ledger, process, &live, live_ns, cause);
        share_out(ledger, process, &ended, cpu_ns - live_ns, cause);
    }
}
