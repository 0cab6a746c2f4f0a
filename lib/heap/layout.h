// What libstackline-heap.so and the recorder share. At its first sample, a process makes a sealed
// memfd that holds a struct heap_channel, and sends it to the recorder.
//
// A sample has two parts. The thread posts its registers as a request, and waits while the recorder
// copies its stacks. Then it adds a record to the ring, as it does for the free of a sampled block.
//
// Neither side trusts what it reads here.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HEAP_LIBRARY_NAME "libstackline-heap.so"

// Its value is the members of a struct heap_settings in hexadecimal, each followed by a colon.
#define HEAP_VARIABLE "STACKLINE_MEMORY"

// The abstract socket's name is this, and then the address in 16 hexadecimal digits.
#define HEAP_SOCKET_PREFIX "stackline-heap-"

struct heap_settings {
    uint64_t address;
    uint64_t secret;         // Anyone can read the address, and connect.
    uint64_t interval_bytes; // The mean.
    uint64_t may_thin;       // Samples may be dropped at random where they would cost too much.
    uint64_t seed;           // 0 for a new one in each thread.
};

enum {
    HEAP_LAYOUT_VERSION = 1,
    HEAP_REQUEST_COUNT = 4096,
    HEAP_RECORD_COUNT = 1 << 14,
    HEAP_REGISTER_LIMIT = 32,
    HEAP_SLOT_LIMIT = 6 << 20,
    HEAP_HALVING_LIMIT = 24,
};

// The message that comes with the memfd.
struct heap_hello {
    uint64_t version;
    uint64_t secret;
    uint64_t time_ns;
    uint64_t pid;                  // As the process sees it.
    uint64_t code_start, code_end; // Of the library.
};

// A request's `state` is one of these, with its ticket above them.
enum {
    HEAP_REQUEST_FREE,
    HEAP_REQUEST_CLAIMED,
    HEAP_REQUEST_POSTED,
    HEAP_REQUEST_ASLEEP, // Posted, and the thread must be woken.
    HEAP_REQUEST_DONE,
    HEAP_REQUEST_PHASE_MASK = 7,
    HEAP_TICKET_STEP = 8,
};

struct heap_request {
    uint32_t state; // A futex.
    uint32_t tid;
    uint32_t cpu;
    uint32_t unused[7];
    uint64_t thread_pointer;
    uint64_t pc;
    uint64_t registers[HEAP_REGISTER_LIMIT]; // By their numbers in DWARF. Only what calls preserve.
    uint64_t unused_too;
};
_Static_assert(sizeof(struct heap_request) == 320, "shared with the recorder");

// A sampled block is known by its slot, a number that no other live one has. An allocation in a
// slot so also says that the last one there has been freed.
enum heap_record_kind {
    HEAP_RECORD_ALLOCATE, // `where` is the slot.
    HEAP_RECORD_FREE,     // Likewise.
    HEAP_RECORD_MAP,      // `where` is the address.
    HEAP_RECORD_UNMAP,    // Likewise. The range may hold any part of any number of samples.
    HEAP_RECORD_SHUTDOWN, // An interpreter has begun to free all that it holds.
    HEAP_RECORD_SANDBOX,  // The process is about to restrict its system calls. Nothing follows.
};

struct heap_record {
    uint32_t stamp;    // The record's position plus 1, once it is whole.
    uint16_t kind;     // enum heap_record_kind
    uint16_t halvings; // Of its chance to be a sample.
    uint32_t tid;
    uint32_t ticket; // Of the request that was answered, or 0.
    uint64_t time_ns;
    uint64_t where, size;
};
_Static_assert(sizeof(struct heap_record) == 40, "shared with the recorder");

struct heap_channel {
    // Written by the recorder.
    uint64_t tail;
    uint32_t heartbeat; // Goes up whenever it reads the ring.
    uint32_t is_closed;
    uint64_t answers; // To requests.
    uint64_t unused[5];

    // Written by the process.
    uint64_t head;
    uint32_t doorbell; // A futex.
    uint32_t has_python;
    uint64_t lost_allocations, lost_frees, lost_unmaps;
    uint64_t unused_too[3];

    // A bit for each request that has been posted. The recorder takes them off.
    uint64_t posted[HEAP_REQUEST_COUNT / 64];

    struct heap_request requests[HEAP_REQUEST_COUNT];
    struct heap_record records[HEAP_RECORD_COUNT];

    // A bit for each slot whose latest block was freed while the ring was full.
    uint64_t freed_slots[HEAP_SLOT_LIMIT / 64];
};
