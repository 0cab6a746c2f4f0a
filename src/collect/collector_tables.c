// Which processes a source must make new tables for.
#include "collect/internal.h"

void collector_observe_code(struct collector *collector, struct code_observer observer)
{
    collector->code_observer = observer;
}

struct rule_cache *collector_rules(struct collector *collector)
{
    return &collector->rules;
}

void collector_name_kernel_with(struct collector *collector, struct kernel_namer namer)
{
    collector->symbolizer.kernel_namer = namer;
}

void collector_make_due(struct collector *collector, struct process *process)
{
    if (process->tables_are_due || !collector->code_observer.on_code)
        return;
    process->tables_are_due = true;
    vector_push(&collector->due_pids, process->pid);
}

struct process *collector_next_due(struct collector *collector)
{
    while (collector->due_pids.count) {
        u32 pid = collector->due_pids.items[--collector->due_pids.count];
        struct process *process = process_table_find(&collector->processes, pid, UINT64_MAX);
        if (process && process->tables_are_due) {
            process->tables_are_due = false;
            return process;
        }
    }
    return NULL;
}

void collector_make_all_due(struct collector *collector)
{
    for (struct map_entry entry = { 0 }; map_next(&collector->processes.by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        if (process->runtimes)
            collector_make_due(collector, process);
    }
}
