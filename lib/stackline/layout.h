// The memory that a program shares with a recorder: a sealed memfd that holds a header and a pool
// of pages. A thread takes the lowest free page, fills it with records and takes another; the
// recorder reads along and gives the full ones back. So each thread's ring grows and shrinks with
// its needs, stays warm, and all rings together have one bound.
//
// Neither side trusts what it reads here.
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define ZONE_MEMFD_NAME "stackline-zones"
#define ZONE_ADDRESS_VARIABLE "STACKLINE_RECORDER"
#define ZONE_MAGIC 0x53454e4f5a4c53ULL // "SLZONES"

enum {
    ZONE_LAYOUT_VERSION = 1,
    ZONE_HEADER_SIZE = 64 << 10,
    ZONE_PAGE_SIZE = 16 << 10,
    ZONE_PAGE_WORDS = ZONE_PAGE_SIZE / 8 - 8,
    ZONE_MAX_PAGES = 64 << 10,
    ZONE_MAX_OPEN = 1024,
    ZONE_ADDRESS_SIZE = 64,
};

// A program announces the file by mapping it as code, which every engine reports. The mapping lies
// past the file's end, so nothing there can ever run, and its offset tells the descriptor.
#define ZONE_BEACON_OFFSET(fd) ((2ULL << 30) + (uint64_t)(fd)*ZONE_HEADER_SIZE)

// A session is one recorder's stay. It has any number but 0 and these.
#define ZONE_SESSION_PENDING UINT32_MAX     // The file is yet to be made.
#define ZONE_SESSION_LOCAL (UINT32_MAX - 1) // The gate while a back end in the process is on.
#define ZONE_SESSION_NEVER (UINT32_MAX - 2) // Equals no gate.

enum zone_clock_kind { ZONE_CLOCK_MONOTONIC, ZONE_CLOCK_TSC };

// Whoever reads or clears the pool holds the file's lock (zone_file_lock).
struct zone_header {
    uint64_t magic;
    uint32_t version;
    uint32_t clock;
    uint32_t pid;          // As the program sees it.
    uint32_t session;      // 0 while nothing is to be recorded.
    uint32_t last_session; // Also of the processes that this one was forked from.
    uint32_t is_offered;   // The program began the session, and its recorder is yet to take it.
    uint64_t made_ticks;
    uint64_t unused[3];
    char address[ZONE_ADDRESS_SIZE]; // Of the session's recorder, for children.
    uint64_t lost;                   // Zones and other records, in this session.
    uint64_t unused_too[15];
    uint64_t taken[ZONE_MAX_PAGES / 64]; // A bit for each page.
};

enum zone_page_state {
    ZONE_PAGE_BLANK,
    ZONE_PAGE_OPEN,
    ZONE_PAGE_FULL,
    ZONE_PAGE_LAST, // Full, and its stream has ended.
};

enum { ZONE_NAMES_STREAM = 0 };

struct zone_page {
    uint32_t state; // Written last.
    uint32_t used;  // In words. It never ends inside a record.
    uint32_t session;
    uint32_t tid; // As the program sees it.
    uint64_t stream;
    uint64_t sequence; // In its stream, from 0.
    uint64_t taken_ticks;
    uint64_t unused[3];
    uint64_t words[ZONE_PAGE_WORDS];
};

_Static_assert(sizeof(struct zone_header) == 256 + ZONE_MAX_PAGES / 8, "shared layout");
_Static_assert(sizeof(struct zone_page) == ZONE_PAGE_SIZE, "shared layout");

// A record's first word holds the low bits of the clock, over a code. An event's id as the code
// begins a block, and that word is the block's token.
enum zone_code {
    ZONE_CODE_BITS = 22,
    ZONE_CODE_MASK = (1 << ZONE_CODE_BITS) - 1,

    CODE_END = 0,
    ZONE_MAX_EVENT = ZONE_CODE_MASK - 64,
    CODE_SUSPEND,
    CODE_LABELS_LOST,

    // These go on with a word of event id and text size, a word of value, and the padded text.
    CODE_RESUME, // The value is the block's token.
    CODE_TEXT,
    CODE_MARK,
    CODE_COUNTER,    // The value is a double.
    CODE_SPAN_BEGIN, // The value is the span's id.
    CODE_SPAN_END,
    CODE_LABELS, // All of them: key, NUL, value, NUL...
    CODE_NAMES,  // Line and colour; subsystem, name, function and file, each with a NUL.
};

static inline uint32_t zone_long_record_words(size_t text_size)
{
    return (uint32_t)(3 + (text_size + 7) / 8);
}

static inline uint32_t zone_session_after(uint32_t session)
{
    return session >= ZONE_SESSION_NEVER - 1 ? 1 : session + 1;
}

static inline void zone_page_release(struct zone_header *header, struct zone_page *pages,
                                     uint32_t index)
{
    __atomic_store_n(&pages[index].state, ZONE_PAGE_BLANK, __ATOMIC_RELAXED);
    __atomic_fetch_and(&header->taken[index / 64], ~(1ULL << index % 64), __ATOMIC_RELEASE);
}

// `type` is F_WRLCK or F_UNLCK. It never waits, and the kernel drops the lock when its holder dies.
static inline bool zone_file_lock(int fd, short type)
{
    struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_len = 1 };
    return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

// Ends the session, and gives the memory of all pages that no thread holds back to the system.
static inline void zone_pool_clear(int fd, struct zone_header *header, struct zone_page *pages,
                                   uint32_t page_count)
{
    __atomic_store_n(&header->session, 0, __ATOMIC_RELEASE);
    __atomic_store_n(&header->is_offered, 0, __ATOMIC_RELAXED);
    for (uint32_t first = 0; first < page_count; first += 64) {
        // Free pages are taken meanwhile, so that no thread starts to write to one.
        uint64_t *taken = &header->taken[first / 64];
        uint64_t ours = ~__atomic_fetch_or(taken, UINT64_MAX, __ATOMIC_ACQ_REL);
        for (uint32_t i = 0, run = 0; i <= 64; i++) {
            if (i < 64 && (ours >> i & 1 || __atomic_load_n(&pages[first + i].state,
                                                            __ATOMIC_ACQUIRE) >= ZONE_PAGE_FULL)) {
                ours |= 1ULL << i;
                run++;
            } else if (run) {
                fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                          ZONE_HEADER_SIZE + (off_t)(first + i - run) * ZONE_PAGE_SIZE,
                          (off_t)run * ZONE_PAGE_SIZE);
                run = 0;
            }
        }
        __atomic_fetch_and(taken, ~ours, __ATOMIC_RELEASE);
    }
}

// A recorder listens on an abstract socket, where programs hand over their files.
static inline socklen_t zone_socket_address(const char *name, struct sockaddr_un *out)
{
    size_t size = strnlen(name, ZONE_ADDRESS_SIZE - 1);
    *out = (struct sockaddr_un){ .sun_family = AF_UNIX };
    memcpy(out->sun_path + 1, name, size);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + size);
}
