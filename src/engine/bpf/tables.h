// Fills the tables that the kernel program walks with. They hold only what samples have needed, in
// one pool. When that is full it is emptied, and filled again as samples need. No one file can have
// it emptied again and again: past its share, its further code is walked in user space for a while.
#pragma once

#include "bpf/shared.h"
#include "collect/collector_tables.h"

struct kernel_tables {
    struct shared_tables *shared;
    int processes_fd;
    struct collector *collector;
    u32 runtimes; // A bit for the id of each that a published process has had; GENERATED_WALKER.
    u32 next_word;
    u64 emptied_ns;
    vector(struct kernel_mapping) mappings;
};

// Borrows all three, and observes the collector from now on.
void kernel_tables_init(struct kernel_tables *tables, struct shared_tables *shared,
                        int processes_fd, struct collector *collector);
void kernel_tables_free(struct kernel_tables *tables);

// Publishes the processes that are due. The collector has had all events up to `as_of_ns`.
void kernel_tables_publish(struct kernel_tables *tables, u64 as_of_ns);

// Deletes the entries that a fork made for processes of which all notices were lost. Returns how
// many entries are left.
u64 kernel_tables_sweep(struct kernel_tables *tables);

// The kernel drops a process's tables at an exec, but the old program's may have gone out just
// after. They would spoil the new program's first sample, which for a long wait is the only one.
void kernel_tables_note_exec(struct kernel_tables *tables, u32 pid, u64 time_ns);
