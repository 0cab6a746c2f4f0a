// How the ledger decides what is missing, and why.
#include <math.h>

#include "base/scope.h"
#include "collect/ledger/internal.h"
#include "target/proc/schedstat.h"

// Less is not worth a mark: each clock always holds a part of a period, and a timer stands still
// for a moment at each switch. While a process runs, small amounts wait until they add up.
enum { FORGIVEN_SHARE = 100, LEAST_PERIODS = 2 };
#define LEAST_WHILE_RUNNING_NS (10 * NS_PER_MS)

// Every thread ends between two ticks. Beside a far larger cause, that is not named.
enum { MINOR_SHARE = 10 };

// Samples can be ahead of the kernel's count, which lags by a scheduler's tick and leaves out what
// a hypervisor took. More than this would hide what goes missing later.
#define MOST_AHEAD_NS (20 * NS_PER_MS)

// Reaped time is told in ticks of 10 ms.
#define REAPED_SLACK_NS ((s64)(50 * NS_PER_MS))
// An exit is announced before its memory is freed.
#define EXIT_NS (100 * NS_PER_MS)

// With a shorter period, taking a sample can outlast it, and the kernel then skips ticks.
#define FAST_TICK_NS (250 * NS_PER_US)
enum { SIGNIFICANT_DEVIATIONS = 5 };

typedef vector(struct account *) accounts;

// Of each gap, the share of a deficit that it accounts for.
struct round {
    double gap_shares[UNATTRIBUTED_CAUSE_COUNT];
};

static u64 take_up_to(u64 *rest_ns, u64 most_ns)
{
    u64 taken_ns = min_u64(*rest_ns, most_ns);
    *rest_ns -= taken_ns;
    return taken_ns;
}

static u64 round_cpu_ns(const struct account *account)
{
    return account->cpu_ns - account->settled_cpu_ns;
}

static bool is_fast(const struct ledger *ledger)
{
    return ledger->options.tick_ns < FAST_TICK_NS;
}

static bool is_beyond_noise(const struct ledger *ledger, u64 deficit_ns, u64 cpu_ns)
{
    double deviation_ns = sqrt((double)cpu_ns * (double)ledger->options.period_ns);
    return (double)deficit_ns > SIGNIFICANT_DEVIATIONS * deviation_ns;
}

// For what a clock that follows a thread has missed, when nothing else accounts for it. The
// kernel's own split of the time is only an estimate, and no such clock runs in a switch or an
// exit.
static enum unattributed_cause last_cause(const struct ledger *ledger, u64 rest_ns, u64 cpu_ns)
{
    if (ledger->was_late && rest_ns > cpu_ns / 10 + LEAST_WHILE_RUNNING_NS)
        return UNATTRIBUTED_LATE;
    return is_fast(ledger) ? UNATTRIBUTED_THROTTLED : UNATTRIBUTED_KERNEL;
}

static void count_as_lost(struct ledger *ledger, u64 cpu_ns)
{
    ledger->uncounted_ns += cpu_ns;
    *ledger->host.lost_samples += ledger->uncounted_ns / ledger->options.period_ns;
    ledger->uncounted_ns %= ledger->options.period_ns;
}

static void charge_deficit(struct ledger *ledger, const struct round *round,
                           struct account *account, u64 deficit_ns)
{
    const struct ledger_options *options = &ledger->options;
    u64 by_cause_ns[UNATTRIBUTED_CAUSE_COUNT] = { 0 };
    u64 rest_ns = deficit_ns, cpu_ns = max_u64(round_cpu_ns(account), deficit_ns);
    if (account->is_forbidden)
        by_cause_ns[UNATTRIBUTED_FORBIDDEN] = take_up_to(&rest_ns, UINT64_MAX);
    if (options->excludes_kernel)
        by_cause_ns[UNATTRIBUTED_KERNEL] =
            take_up_to(&rest_ns, account->kernel_ns - account->settled_kernel_ns);
    for (size_t cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        u64 taken_ns = take_up_to(&rest_ns, (u64)((double)deficit_ns * round->gap_shares[cause]));
        by_cause_ns[cause] += take_up_to(&ledger->gaps[cause].left_ns, taken_ns);
    }

    if (options->clocks_follow_threads) {
        u64 unticked_ns = LEAST_PERIODS * options->period_ns * account->ended_threads;
        if (unticked_ns > deficit_ns / MINOR_SHARE)
            by_cause_ns[UNATTRIBUTED_SHORT_THREADS] = take_up_to(&rest_ns, unticked_ns);
        enum unattributed_cause cause = last_cause(ledger, rest_ns, cpu_ns);
        by_cause_ns[cause] += rest_ns;
        count_as_lost(ledger, cause == UNATTRIBUTED_LATE ? rest_ns : 0);
    } else if (is_fast(ledger) && is_beyond_noise(ledger, deficit_ns, cpu_ns)) {
        by_cause_ns[UNATTRIBUTED_THROTTLED] += rest_ns;
    }
    count_as_lost(ledger,
                  by_cause_ns[UNATTRIBUTED_THROTTLED] + by_cause_ns[UNATTRIBUTED_CPU_OFFLINE]);

    ledger_charge(ledger, account, by_cause_ns);
    account->explained_ns += deficit_ns;
    account->settled_kernel_ns = account->kernel_ns;
    account->ended_threads = 0;
}

static void settle_running(struct ledger *ledger, const struct round *round,
                           struct account *account)
{
    u64 deficit_ns = account_deficit(account);
    u64 forgiven_ns = round_cpu_ns(account) / FORGIVEN_SHARE;
    u64 least_ns = max_u64(LEAST_PERIODS * ledger->options.period_ns,
                           ledger->is_closed ? 0 : LEAST_WHILE_RUNNING_NS);
    if (deficit_ns > forgiven_ns + least_ns)
        charge_deficit(ledger, round, account, deficit_ns);
    else
        account->explained_ns += min_u64(deficit_ns, forgiven_ns);
    account->explained_ns = min_u64(account->explained_ns, account->cpu_ns + MOST_AHEAD_NS);
    account->settled_cpu_ns = account->cpu_ns;
}

// How long it may have run since its last reading.
static u64 unread_ns(const struct ledger *ledger, const struct account *account)
{
    u64 end_ns = account->ended_at_ns ? account->ended_at_ns : ledger->read_ns;
    return end_ns - min_u64(end_ns, account->read_at_ns);
}

// What the reaped time shows to be missing of the processes that are gone, beyond their deficits. A
// child may be counted a round before it is found gone, or a round after, or never if a stranger
// reaps it: so what is left over is carried once.
static u64 take_reaped(struct ledger *ledger, const accounts *gone)
{
    s64 fresh_ns = ledger->reaped_ns;
    u64 most_ns = 0;
    for (size_t i = 0; i < gone->count; i++) {
        const struct account *account = gone->items[i];
        fresh_ns -= (s64)(max_u64(account->explained_ns, account->cpu_ns) + account->reaped_ns);
        most_ns += (unread_ns(ledger, account) + EXIT_NS) * max_u64(account->ended_threads, 1);
    }
    s64 left_ns = ledger->carried_ns + fresh_ns;
    u64 taken_ns = left_ns > 0 ? min_u64((u64)left_ns, most_ns) : 0;
    left_ns -= (s64)taken_ns;
    s64 lowest_ns = (fresh_ns < 0 ? fresh_ns : 0) - REAPED_SLACK_NS;
    s64 highest_ns = (fresh_ns > 0 ? fresh_ns : 0) + REAPED_SLACK_NS;
    ledger->carried_ns = left_ns < lowest_ns    ? lowest_ns
                         : left_ns > highest_ns ? highest_ns
                                                : left_ns;
    ledger->reaped_ns = 0;
    return taken_ns;
}

// Only their sum is known. Each has left a part of a period; what is more goes by how long they ran
// unread.
static void estimate_last_readings(struct ledger *ledger, const accounts *gone)
{
    u64 rest_ns = take_reaped(ledger, gone), period_ns = ledger->options.period_ns;
    if (!gone->count)
        return;
    u64 each_ns = take_up_to(&rest_ns, gone->count * period_ns) / gone->count;
    double all_unread_ns = 0;
    for (size_t i = 0; i < gone->count; i++)
        all_unread_ns += (double)(unread_ns(ledger, gone->items[i]) + period_ns);
    for (size_t i = 0; i < gone->count; i++) {
        struct account *account = gone->items[i];
        double share = (double)(unread_ns(ledger, account) + period_ns) / all_unread_ns;
        account->cpu_ns = max_u64(account->cpu_ns, account->explained_ns) + each_ns +
                          (u64)(share * (double)rest_ns);
    }
}

static void settle_gone(struct ledger *ledger, const struct round *round, const accounts *gone)
{
    u64 deficit_ns = 0, cpu_ns = 0;
    for (size_t i = 0; i < gone->count; i++) {
        deficit_ns += account_deficit(gone->items[i]);
        cpu_ns += round_cpu_ns(gone->items[i]);
    }
    bool is_charged =
        deficit_ns > cpu_ns / FORGIVEN_SHARE + LEAST_PERIODS * ledger->options.period_ns;
    if (!is_charged) // Of a slow succession of short processes, it adds up.
        ledger->carried_ns += (s64)(deficit_ns - min_u64(deficit_ns, cpu_ns / FORGIVEN_SHARE));

    scoped(vector_release) u32_vector pids = { 0 };
    for (size_t i = 0; i < gone->count; i++) {
        struct account *account = gone->items[i];
        if (is_charged)
            charge_deficit(ledger, round, account, account_deficit(account));
        struct process *process = process_table_live(ledger->host.processes, account->pid);
        if (process && account->is_forbidden)
            process_end(process, ledger->read_ns);
        vector_push(&pids, account->pid);
    }
    for (size_t i = 0; i < pids.count; i++)
        map_remove(&ledger->accounts, &pids.items[i]);
}

// One that was announced after the reading may have been reaped before it.
static bool was_gone(const struct ledger *ledger, const struct account *account)
{
    u64 cpu_ns;
    return account->is_gone || (account->ended_at_ns && account->ended_at_ns <= ledger->read_ns &&
                                !schedstat_process_ns(account->pid, &cpu_ns));
}

static struct round share_gaps(const struct ledger *ledger)
{
    u64 deficit_ns = 0, cpu_ns = 0;
    for (struct map_entry entry = { 0 }; map_next(&ledger->accounts, &entry);) {
        deficit_ns += account_deficit(entry.value);
        cpu_ns += round_cpu_ns(entry.value);
    }
    struct round round = { 0 };
    for (size_t cause = 0; deficit_ns && cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        u64 gap_ns = ledger->gaps[cause].left_ns;
        // Now and then any sample is slow.
        if (cause != UNATTRIBUTED_THROTTLED ||
            gap_ns > cpu_ns / FORGIVEN_SHARE + LEAST_PERIODS * ledger->options.period_ns)
            round.gap_shares[cause] = fmin((double)gap_ns / (double)deficit_ns, 1);
    }
    return round;
}

void ledger_settle(struct ledger *ledger)
{
    scoped(vector_release) accounts gone = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&ledger->accounts, &entry);) {
        struct account *account = entry.value;
        account->is_gone = was_gone(ledger, account);
        if (!account->is_gone)
            continue;
        account->explained_ns += account->later_ns;
        vector_push(&gone, account);
    }
    estimate_last_readings(ledger, &gone);
    struct round round = share_gaps(ledger);
    for (struct map_entry entry = { 0 }; map_next(&ledger->accounts, &entry);) {
        struct account *account = entry.value;
        if (!account->is_gone && account->read_at_ns == ledger->read_ns)
            settle_running(ledger, &round, account);
    }
    settle_gone(ledger, &round, &gone);
    for (size_t cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        struct gap *gap = &ledger->gaps[cause];
        if (gap->rounds_left && !--gap->rounds_left)
            gap->left_ns = 0;
    }
}
