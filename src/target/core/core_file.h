// A core file of the kernel or of gdb: the threads, mappings and memory of a process that was.
// Nothing in it is trusted, and any part of it may be missing.
#pragma once

#include "base/arena.h"
#include "target/core/core_image.h"
#include "target/memory/memory.h"
#include "target/ptrace/ptrace_thread.h"

struct core_thread {
    u32 tid;
    struct thread_registers registers;
};

// A range of addresses. In each list they are in order and do not overlap.
struct core_range {
    u64 start, end;
    struct bytes data;  // Of a segment: as much of its start as the core has.
    bool is_executable; // Of a segment.
    u64 file_offset;    // Of a mapping.
    const char *path;   // Of a mapping.
};

typedef vector(struct core_range) core_ranges;

struct core_signal {
    int number; // 0 if the process did not die of one.
    u32 tid;
    bool is_fault; // The instruction at that thread's pc has raised it.
    bool has_address;
    u64 address;    // Of the fault.
    u32 sender_pid; // 0 if no process sent it.
};

struct core_file {
    struct memory memory;
    struct core_image image;
    u32 pid, ppid, uid;
    const char *command; // Its first 80 bytes.
    u64 entry_address;   // In the main executable.
    u64 vdso_address;
    struct core_signal signal;
    vector(struct core_thread) threads; // At least one, and no tid twice.
    u64 threads_left_out;
    core_ranges segments;
    core_ranges mappings; // Of files.
    core_ranges supplied;
    struct arena texts;
};

// Close it after a failure too.
must_use struct error *core_file_open(struct core_file *core, const char *path);
void core_file_close(struct core_file *core);

// The range that holds the address, or NULL.
const struct core_range *core_ranges_find(const core_ranges *ranges, u64 address);

// Adds memory that cores leave out because a file has it. What overlaps other such is dropped. The
// bytes must stay for as long as the core is read.
void core_file_supply(struct core_file *core, u64 address, struct bytes bytes);
