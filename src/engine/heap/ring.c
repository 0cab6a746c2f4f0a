#include "engine/heap/ring.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

void heap_ring_begin(struct heap_ring *ring)
{
    u64 head = __atomic_load_n(&ring->channel->head, __ATOMIC_ACQUIRE);
    ring->end = ring->tail + min_u64(head - ring->tail, HEAP_RECORD_COUNT);
}

bool heap_ring_peek(struct heap_ring *ring, bool is_last, struct heap_record *out)
{
    for (; ring->tail != ring->end; ring->tail++) {
        const struct heap_record *record = &ring->channel->records[ring->tail % HEAP_RECORD_COUNT];
        if (__atomic_load_n(&record->stamp, __ATOMIC_ACQUIRE) == (u32)ring->tail + 1) {
            *out = *(const volatile struct heap_record *)record;
            return true;
        }
        if (!is_last)
            break;
    }
    return false;
}

bool heap_ring_end(struct heap_ring *ring)
{
    struct heap_channel *channel = ring->channel;
    u64 former_tail = __atomic_exchange_n(&channel->tail, ring->tail, __ATOMIC_SEQ_CST);
    __atomic_add_fetch(&channel->heartbeat, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&channel->head, __ATOMIC_SEQ_CST) - former_tail >= HEAP_RECORD_COUNT / 2)
        syscall(SYS_futex, &channel->heartbeat, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
    return ring->tail == ring->end;
}
