// The recorder's hold on one program's zone file.
#pragma once

#include "annotate/zones/pool.h"
#include "target/proc/mapping_event.h"

struct zone_file {
    int fd;
    u64 inode;
    struct zone_header *header;
    size_t size;
    bool uses_tsc;
    u32 inner_pid;
    u64 made_ticks;
    struct zone_pool *pool; // NULL until the file is taken.
};

bool zone_file_is_beacon(const struct mapping_event *mapping);

// A descriptor, for zone_file_open alone, of the file that the beacon announces; or -1.
int zone_file_locate(const struct mapping_event *beacon);

// Returns NULL, or why that cannot be read. `fd` stays the caller's.
const char *zone_file_open(struct zone_file *file, int fd);

// Makes the program write for the recorder at that address. False while another one has the file
// or, with `is_patient`, has been offered it.
bool zone_file_take(struct zone_file *file, const char *address, bool is_patient);

// The program stops writing, and gets its memory back.
void zone_file_release(struct zone_file *file);
void zone_file_close(struct zone_file *file);
