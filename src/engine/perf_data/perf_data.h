// What a file of `perf record` says about itself. In file mode that is in a header and a trailer,
// and in pipe mode in records among the others. All of it is untrusted.
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"

enum { PERF_BUILD_ID_SIZE = 20 };

// Padded with zeros. All zeros is none.
struct perf_build_id {
    u8 bytes[PERF_BUILD_ID_SIZE];
};

struct perf_data_event {
    struct perf_event_attr attr;
    const char *name; // NULL if the file does not give it.
};

struct perf_data {
    int fd;
    u64 file_size;
    u64 records_start, records_end;
    bool is_pipe_mode;

    vector(struct perf_data_event) events;
    struct map event_ids;                       // The id in a record -> index of `events`.
    struct map build_ids;                       // Hash of a path -> struct perf_build_id.
    const char *host, *kernel, *arch, *command; // "" if unknown.
    u32 cpu_count;
    u64 clock_ns, clock_unix_ns; // One moment on the events' clock and on the wall's, or zeros.
    struct arena texts;
};

// A record, less its header.
struct perf_data_record {
    u32 type;
    u16 misc;
    struct bytes body;
};

// `fd` must be seekable, and stays the caller's. Close it after a failure too.
must_use struct error *perf_data_open(struct perf_data *data, int fd);
void perf_data_close(struct perf_data *data);

// Fails unless `start`, the first bytes of some input, could be those of such a file.
must_use struct error *perf_data_check_magic(struct bytes start);

// Takes in a record that stands for a part of the header, and ignores any other.
must_use struct error *perf_data_absorb(struct perf_data *data, struct perf_data_record record);

struct perf_build_id perf_data_build_id(const struct perf_data *data, const char *path);
struct perf_build_id perf_build_id_of(struct bytes id);
bool perf_build_id_equal(struct perf_build_id a, struct perf_build_id b);
bool perf_build_id_known(struct perf_build_id id);

// Appends `size` bytes of the file.
must_use struct error *perf_data_read(const struct perf_data *data, u64 offset, u64 size,
                                      struct buffer *out);

makes_error struct error *perf_data_damaged(const char *what);
makes_error struct error *perf_data_truncated(void);
