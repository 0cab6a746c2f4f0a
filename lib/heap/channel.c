// Requests and records. A thread waits only for a recorder that is running, and then not for long.
#include "heap/channel.h"

#include <linux/futex.h>
#include <time.h>

enum {
    FIRST_NAP_NS = 1000 * 1000,
    LONGEST_NAP_NS = 16 * 1000 * 1000,
    PATIENCE_NS = 1000 * 1000 * 1000,
    BACK_OFF_LIMIT = 6,
};

struct wait {
    uint64_t answers; // When the last nap began.
    long nap_ns, total_ns;
};

static void ring_doorbell(struct heap_channel *channel)
{
    add(channel->doorbell, 1);
    raw_call(futex, &channel->doorbell, FUTEX_WAKE, 1);
}

static bool may_wait(const struct heap_channel *channel)
{
    uint64_t next_wait_ns = load(heap_process.next_wait_ns);
    return !load(channel->is_closed) && !load(heap_process.has_ended) &&
           load(heap_process.silent_heartbeat) != (uint64_t)load(channel->heartbeat) + 1 &&
           (!next_wait_ns || heap_now_ns() >= next_wait_ns);
}

// A recorder may read the ring and still never answer, so each wait in vain puts the next further
// off.
static void back_off(void)
{
    uint32_t count = load(heap_process.vain_waits);
    store(heap_process.vain_waits, count + (count < BACK_OFF_LIMIT));
    store(heap_process.next_wait_ns, heap_now_ns() + ((UINT64_C(1) << count) - 1) * PATIENCE_NS);
}

// True if it is worth waiting on.
static bool recorder_will_come(const struct heap_channel *channel, const struct wait *wait)
{
    uint64_t heartbeat = load(channel->heartbeat);
    enum heap_recorder_state state =
        load(channel->answers) != wait->answers ? HEAP_RECORDER_RUNS : heap_recorder_state();
    if (state == HEAP_RECORDER_GONE)
        store(heap_process.has_ended, true);
    else if (state == HEAP_RECORDER_RUNS && wait->total_ns < PATIENCE_NS)
        return true;
    else if (state == HEAP_RECORDER_RUNS)
        back_off();
    store(heap_process.silent_heartbeat, heartbeat + 1);
    return false;
}

// Sleeps a little, while the word has that value. False if the wait is to be given up.
static bool nap(const struct heap_channel *channel, struct wait *wait, uint32_t *word,
                uint32_t value)
{
    if (!may_wait(channel) || (wait->nap_ns && !recorder_will_come(channel, wait)))
        return false;
    wait->nap_ns = !wait->nap_ns                   ? FIRST_NAP_NS
                   : wait->nap_ns < LONGEST_NAP_NS ? 2 * wait->nap_ns
                                                   : LONGEST_NAP_NS;
    wait->answers = load(channel->answers);
    uint64_t start_ns = heap_now_ns();
    raw_call(futex, word, FUTEX_WAIT, value, &((struct timespec){ 0, wait->nap_ns }));
    // The clock also runs while we are stopped ourselves.
    long slept_ns = (long)(heap_now_ns() - start_ns);
    wait->total_ns += slept_ns < wait->nap_ns ? slept_ns : wait->nap_ns;
    return true;
}

static struct heap_request *claim_request(struct heap_channel *channel)
{
    for (uint32_t i = 0; i < HEAP_REQUEST_COUNT; i++) {
        uint32_t state = load(channel->requests[i].state);
        if (state == HEAP_REQUEST_FREE &&
            swap_if(channel->requests[i].state, &state, HEAP_REQUEST_CLAIMED))
            return &channel->requests[i];
    }
    return NULL;
}

// Returns the ticket, or 0 if the stack has not been taken. The recorder's thread mostly takes our
// CPU as soon as it is woken, and has answered by the time that we look.
static uint32_t have_stack_taken(struct heap_channel *channel, uint32_t tid)
{
    struct heap_request *request = may_wait(channel) ? claim_request(channel) : NULL;
    if (!request)
        return 0;
    uint32_t ticket = add(heap_process.last_ticket, HEAP_TICKET_STEP);
    request->tid = tid;
    raw_call(getcpu, &request->cpu);
    heap_save_registers(request);
    if (heap_python_is_hooked())
        store(channel->has_python, true);
    uint32_t posted = ticket | HEAP_REQUEST_POSTED, asleep = ticket | HEAP_REQUEST_ASLEEP;
    store(request->state, posted);
    size_t index = (size_t)(request - channel->requests);
    __atomic_fetch_or(&channel->posted[index / 64], UINT64_C(1) << index % 64, __ATOMIC_ACQ_REL);
    ring_doorbell(channel);

    swap_if(request->state, &posted, asleep);
    struct wait wait = { 0 };
    while (load(request->state) == asleep && nap(channel, &wait, &request->state, asleep))
        continue;
    uint32_t last = __atomic_exchange_n(&request->state, HEAP_REQUEST_FREE, __ATOMIC_ACQ_REL);
    return last == (ticket | HEAP_REQUEST_DONE) ? ticket : 0;
}

// Takes the next position while fewer than `limit` records are unread.
static bool claim_record(struct heap_channel *channel, uint64_t limit, uint64_t *position)
{
    for (struct wait wait = { 0 };;) {
        uint32_t heartbeat = load(channel->heartbeat);
        uint64_t tail = load(channel->tail);
        *position = load(channel->head);
        uint64_t unread = *position - tail;
        if (unread < limit && !swap_if(channel->head, position, *position + 1))
            continue;
        if (unread == HEAP_RECORD_COUNT / 4 || (unread >= limit && may_wait(channel)))
            ring_doorbell(channel);
        if (unread < limit)
            return true;
        if (!nap(channel, &wait, &channel->heartbeat, heartbeat))
            return false;
    }
}

static void publish(struct heap_channel *channel, uint64_t position, struct heap_record record)
{
    struct heap_record *place = &channel->records[position % HEAP_RECORD_COUNT];
    record.time_ns = heap_now_ns();
    record.stamp = (uint32_t)position;
    *place = record;
    store(place->stamp, (uint32_t)position + 1);
}

// Half the ring is kept for frees.
bool heap_channel_send_sample(struct heap_record record)
{
    struct heap_channel *channel = heap_process.channel;
    record.tid = (uint32_t)raw_call(gettid, 0);
    record.ticket = have_stack_taken(channel, record.tid);
    uint64_t position;
    if (!claim_record(channel, HEAP_RECORD_COUNT / 2, &position)) {
        add(channel->lost_allocations, 1);
        return false;
    }
    uint64_t bit = UINT64_C(1) << record.where % 64;
    if (record.kind == HEAP_RECORD_ALLOCATE && load(channel->lost_frees))
        __atomic_fetch_and(&channel->freed_slots[record.where / 64], ~bit, __ATOMIC_ACQ_REL);
    publish(channel, position, record);
    return true;
}

void heap_channel_send(struct heap_record record)
{
    struct heap_channel *channel = heap_process.channel;
    bool is_free = record.kind == HEAP_RECORD_FREE || record.kind == HEAP_RECORD_UNMAP;
    uint64_t position;
    // The last places are for the few records that are no frees.
    if (claim_record(channel, is_free ? HEAP_RECORD_COUNT - 8 : HEAP_RECORD_COUNT, &position)) {
        publish(channel, position, record);
    } else if (record.kind == HEAP_RECORD_FREE) {
        __atomic_fetch_or(&channel->freed_slots[record.where / 64],
                          UINT64_C(1) << record.where % 64, __ATOMIC_ACQ_REL);
        add(channel->lost_frees, 1);
    } else if (is_free) {
        add(channel->lost_unmaps, 1);
    }
}
