// The requests that wait to be sent: a file each, in a folder that one agent has locked. A request
// is written before it is sent and deleted once it is answered, so what a killed agent leaves is
// just what was not acknowledged. One that the disk has no room for waits in memory, up to a point.
#pragma once

#include "agent/delivery/delivery.h"
#include "agent/delivery/drops.h"
#include "agent/delivery/request.h"

struct spool_entry {
    u64 serial; // Goes up with each request, across restarts.
    u64 start_unix_s;
    u64 samples;
    u64 size;
    u8 *held; // The packed request; NULL where it is in a file.
};

struct spool_queue {
    vector(struct spool_entry) entries; // Those before `first` are gone.
    size_t first;
    bool first_in_use; // It is being sent, so it cannot make room for others.
    u64 samples, bytes;
};

struct spool {
    char *path;
    int dir_fd;
    bool is_default; // The folder is removed when it is left empty.
    bool cannot_write;
    u64 max_disk_bytes, disk_bytes, held_bytes;
    u64 next_serial;
    struct spool_queue queues[BACKEND_COUNT];
    struct drops *drops;
};

// For a NULL `path` it takes a free folder under the user's state folder, one that only agents with
// the same `destinations` (any text) use. Close it after a failure too.
must_use struct error *spool_open(struct spool *spool, const char *path, const char *destinations,
                                  struct drops *drops);
void spool_close(struct spool *spool);

// Drops the oldest requests until the rest fit.
void spool_set_limit(struct spool *spool, u64 max_disk_bytes);

void spool_add(struct spool *spool, enum backend_kind kind, const struct request *request);

// Drops the requests that are only in memory and cannot be written now either.
void spool_save_held(struct spool *spool);

size_t spool_count(const struct spool *spool, enum backend_kind kind);

// These need a queue that is not empty. A read fails with errno set, to EBADMSG for damage.
struct spool_entry spool_first(const struct spool *spool, enum backend_kind kind);
must_use bool spool_read_first(const struct spool *spool, enum backend_kind kind,
                               struct request *out);
void spool_remove_first(struct spool *spool, enum backend_kind kind);
void spool_drop_first(struct spool *spool, enum backend_kind kind, const char *reason);
void spool_put_first_last(struct spool *spool, enum backend_kind kind);
