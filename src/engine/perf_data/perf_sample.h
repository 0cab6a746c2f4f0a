// The fields of a perf.data's records, whose layout depends on the event that they belong to.
#pragma once

#include "engine/perf_data/perf_data.h"

struct perf_data_sample {
    u32 event; // Index of the file's events.
    u32 pid, tid, cpu;
    u64 time_ns; // 0 if it was not recorded.
    u64 address;
    u64 period; // How many events it stands for.
    // Where the sample read the counters of its group: for perf_sample_count.
    struct bytes counts;
    size_t count_size, count_id_offset;
    bool has_chain;
    struct bytes chain;     // Addresses of 8 bytes, innermost first, among PERF_CONTEXT marks.
    u64 registers_abi;      // PERF_SAMPLE_REGS_ABI_*
    struct bytes registers; // Those of the event's sample_regs_user, 8 bytes each.
    struct bytes stack;     // From the stack pointer up.
};

// A running total of one event of a group.
struct perf_data_count {
    u64 id, value;
};

// False after the last.
bool perf_sample_count(const struct perf_data_sample *sample, size_t index,
                       struct perf_data_count *out);

// False if the record is malformed, or of no known event.
must_use bool perf_sample_parse(const struct perf_data *data, struct perf_data_record record,
                                struct perf_data_sample *out);

// The time of any of the kernel's records; 0 if it has none, as those that perf makes up.
u64 perf_record_time(const struct perf_data *data, struct perf_data_record record);
