// The ledger's accounts, and its readings of the kernel's counts.
#include "base/alloc.h"
#include "base/clock.h"
#include "collect/ledger/internal.h"
#include "target/proc/schedstat.h"

// Between readings. What is missing is placed in time no better than this.
#define INTERVAL_NS (50 * NS_PER_MS)
#define INTERVAL_FOR_CPU_CLOCKS_NS (250 * NS_PER_MS)
#define LATE_NS (400 * NS_PER_MS)

// With many processes, the rounds draw apart so as to take no more than this share of a CPU.
enum { ROUND_SHARE = 100 };

// A gap may be reported just before the reading that shows it, or a round earlier.
enum { GAP_ROUNDS = 2 };

const struct slot_type thread_account_slot = { .size = sizeof(struct thread_account) };

static struct account *account_of(struct ledger *ledger, u32 pid)
{
    struct account *account = map_insert(&ledger->accounts, &pid, NULL);
    account->pid = pid;
    return account;
}

// At the exec of a set-uid program, the kernel takes a task's events away and announces its exit.
static void note_forbidden(struct ledger *ledger, struct account *account)
{
    if (!process_table_live(ledger->host.processes, account->pid))
        ledger->host.discover(ledger->host.context, account->pid, account->ended_at_ns);
    account->is_forbidden = true;
    account->ended_at_ns = 0;
}

static void read_account(struct ledger *ledger, struct account *account)
{
    u64 cpu_ns;
    account->is_active = false;
    account->is_gone = !schedstat_process_ns(account->pid, &cpu_ns) ||
                       cpu_ns + account->heirs_ns < account->cpu_ns;
    if (account->is_gone)
        return;
    bool has_run = cpu_ns + account->heirs_ns > account->settled_cpu_ns;
    account->read_at_ns = ledger->read_ns;
    struct thread_stat stat;
    if (has_run && schedstat_process_state(account->pid, &stat)) {
        u64 reaped_ns = stat.children_ns;
        if (account->ended_at_ns && !stat.is_exiting && ledger->options.clocks_follow_threads)
            note_forbidden(ledger, account);
        if (account->is_forbidden) {
            account->heirs_ns = reaped_ns - account->reaped_ns;
        } else {
            ledger->reaped_ns += account->has_start ? (s64)(reaped_ns - account->reaped_ns) : 0;
            account->reaped_ns = reaped_ns;
        }
        account->kernel_ns = stat.kernel_ns;
        account->parent_pid = stat.parent_pid;
    }
    account->cpu_ns = cpu_ns + account->heirs_ns;
    if (account->has_start)
        return;
    account->has_start = true;
    account->explained_ns = account->settled_cpu_ns = cpu_ns;
    account->settled_kernel_ns = account->kernel_ns;
}

static bool has_gaps(const struct ledger *ledger)
{
    for (size_t cause = 0; cause < UNATTRIBUTED_CAUSE_COUNT; cause++) {
        if (ledger->gaps[cause].left_ns)
            return true;
    }
    return false;
}

static void take_reading(struct ledger *ledger)
{
    u64 now_ns = clock_now_ns(), reaped_ns = schedstat_reaped_ns();
    ledger->was_late = now_ns > ledger->next_read_ns + LATE_NS;
    ledger->read_ns = now_ns;
    ledger->awaits_settling = true;
    ledger->reaped_ns += (s64)(reaped_ns - ledger->own_reaped_ns);
    ledger->own_reaped_ns = reaped_ns;

    bool reads_all = ledger->options.clocks_follow_threads || ledger->is_closed || has_gaps(ledger);
    for (struct map_entry entry = { 0 }; map_next(&ledger->accounts, &entry);) {
        struct account *account = entry.value;
        account->explained_ns += account->later_ns;
        account->later_ns = 0;
        // One that has left a cgroup ends without a word, and the collector's census finds it.
        if (reads_all || account->is_active || account->ended_at_ns ||
            !process_table_live(ledger->host.processes, account->pid))
            read_account(ledger, account);
    }
}

struct ledger *ledger_new(struct ledger_host host, struct ledger_options options)
{
    struct ledger *ledger = alloc_new(struct ledger);
    *ledger = (struct ledger){
        .host = host,
        .options = options,
        .accounts = map_of(u32, struct account),
        .own_reaped_ns = schedstat_reaped_ns(),
    };
    ledger->opened_ns = ledger->read_ns = ledger->next_read_ns = clock_now_ns();
    for (struct map_entry entry = { 0 }; map_next(&host.processes->by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        read_account(ledger, account_of(ledger, process->pid));
        if (options.clocks_follow_threads)
            ledger_start_threads(process);
    }
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    if (ledger)
        map_free(&ledger->accounts);
    free(ledger);
}

void ledger_note_fork(struct ledger *ledger, u32 pid, u32 parent_pid, u64 time_ns)
{
    if (!ledger || time_ns < ledger->opened_ns)
        return;
    struct account *account = account_of(ledger, pid);
    if (account->ended_at_ns || account->is_gone) // An earlier process had the pid.
        ledger->reaped_ns -= (s64)(account->explained_ns + account->later_ns + account->reaped_ns);
    *account = (struct account){
        .pid = pid, .parent_pid = parent_pid, .read_at_ns = time_ns, .has_start = true
    };
}

void ledger_note_exec(struct ledger *ledger, struct thread *thread, const struct thread *former)
{
    if (!ledger)
        return;
    const struct thread_account *before =
        former ? slots_find(&former->slots, &thread_account_slot) : NULL;
    thread_account(thread)->explained_ns = before ? before->explained_ns : 0;
    struct account *account = map_find(&ledger->accounts, &thread->tid);
    if (account)
        account->ended_at_ns = 0;
}

void ledger_note_exit(struct ledger *ledger, u32 pid, u64 time_ns, bool was_last_thread)
{
    struct account *account = ledger ? map_find(&ledger->accounts, &pid) : NULL;
    if (!account)
        return;
    account->ended_threads++;
    if (!was_last_thread)
        return;
    account->ended_at_ns = time_ns;
    struct account *parent = map_find(&ledger->accounts, &account->parent_pid);
    if (parent)
        parent->is_active = true;
}

void ledger_credit(struct ledger *ledger, u32 pid, u32 tid, u64 time_ns, u64 cpu_ns)
{
    if (!ledger || time_ns < ledger->opened_ns)
        return;
    struct account *account = account_of(ledger, pid);
    account->is_active = true;
    *(time_ns > ledger->read_ns ? &account->later_ns : &account->explained_ns) += cpu_ns;

    struct process *process = process_table_find(ledger->host.processes, pid, time_ns);
    struct thread *thread = process ? map_find(&process->threads, &tid) : NULL;
    if (thread)
        thread_account(thread)->explained_ns += cpu_ns;
}

void ledger_note_gap(struct ledger *ledger, enum unattributed_cause cause, u64 cpu_ns)
{
    if (ledger && cpu_ns)
        ledger->gaps[cause] = (struct gap){ ledger->gaps[cause].left_ns + cpu_ns, GAP_ROUNDS };
}

void ledger_note_lost_ticks(struct ledger *ledger, u64 count)
{
    if (ledger)
        ledger_note_gap(ledger, UNATTRIBUTED_LATE, count * ledger->options.tick_ns);
}

void ledger_place_gap(struct ledger *ledger, enum unattributed_cause cause, u64 cpu_ns)
{
    if (ledger)
        ledger->gaps[cause].left_ns -= min_u64(ledger->gaps[cause].left_ns, cpu_ns);
}

void ledger_advance(struct ledger *ledger, u64 time_ns)
{
    if (!ledger)
        return;
    ledger->now_ns = max_u64(ledger->now_ns, time_ns);
    // The kernel tells what a ring has lost only with the next tick.
    u64 grace_ns = ledger->is_closed ? 0 : 2 * ledger->options.tick_ns;
    bool settles = ledger->awaits_settling && time_ns >= ledger->read_ns + grace_ns;
    if (!settles && (ledger->awaits_settling || time_ns < ledger->next_read_ns))
        return;

    u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (settles) {
        ledger_settle(ledger);
        ledger->awaits_settling = false;
        u64 interval_ns =
            ledger->options.clocks_follow_threads ? INTERVAL_NS : INTERVAL_FOR_CPU_CLOCKS_NS;
        ledger->next_read_ns =
            ledger->is_closed
                ? UINT64_MAX
                : ledger->read_ns + max_u64(interval_ns, ROUND_SHARE * ledger->cost_ns);
        ledger->cost_ns = 0;
    }
    if (time_ns >= ledger->next_read_ns)
        take_reading(ledger);
    ledger->cost_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
}

void ledger_close(struct ledger *ledger)
{
    if (!ledger || ledger->is_closed)
        return;
    bool was_late = ledger->awaits_settling && ledger->was_late;
    ledger->is_closed = true;
    take_reading(ledger);
    ledger->was_late |= was_late;
}
