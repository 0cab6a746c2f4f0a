#include "engine/heap/stack_server.h"

#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "engine/heap/stack_taker.h"
#include "engine/realtime_thread.h"

// Beyond the limit, threads wait for the collector.
enum { WAKE_BYTES = 1 << 20, LIMIT_BYTES = 16 << 20 };

enum { RUN_BEFORE_PIN = 8 };

// A process may write over its doorbell, and so keep us from being woken.
#define LONGEST_SLEEP_NS NS_PER_S

struct stack_server {
    struct stack_server_options options;
    pthread_t thread;
    bool has_thread;

    // Its own thread's.
    struct stack_taker taker;
    bool knows_python;
    u32 cpu, run_length; // Of the latest requests.

    pthread_mutex_t lock; // For what follows.
    pthread_cond_t changed;
    bool must_end, is_described, was_refused;
    u32 waiting_tid;
    struct runtime_configs runtimes;
    struct map samples; // Ticket -> struct taken_sample *
    size_t sample_bytes;
};

static void futex_wake(u32 *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static size_t size_of(const struct taken_sample *sample)
{
    return sizeof(*sample) + sample->memory.bytes.capacity;
}

struct taken_sample *stack_server_claim(struct stack_server *server, u32 ticket)
{
    pthread_mutex_lock(&server->lock);
    struct taken_sample **found = map_find(&server->samples, &ticket);
    struct taken_sample *sample = found ? *found : NULL;
    if (sample) {
        map_remove(&server->samples, &ticket);
        server->sample_bytes -= size_of(sample);
        pthread_cond_signal(&server->changed);
    }
    pthread_mutex_unlock(&server->lock);
    return sample;
}

static void keep(struct stack_server *server, u32 ticket, struct taken_sample *sample)
{
    taken_sample_free(stack_server_claim(server, ticket));
    pthread_mutex_lock(&server->lock);
    *(struct taken_sample **)map_insert(&server->samples, &ticket, NULL) = sample;
    bool was_short = server->sample_bytes <= WAKE_BYTES;
    server->sample_bytes += size_of(sample);
    bool is_long = server->sample_bytes > WAKE_BYTES;
    pthread_mutex_unlock(&server->lock);
    // The names of a JIT's new code must be read while it is there.
    if ((was_short && is_long) || sample->managed.has_new_jit_code)
        eventfd_write(server->options.wake_fd, 1);
}

// Waits until a sample may be taken, and with a `tid` until the collector has caught up. False if
// the server is to end.
static bool await_collector(struct stack_server *server, u32 tid)
{
    pthread_mutex_lock(&server->lock);
    server->waiting_tid = tid;
    if (tid || server->sample_bytes > LIMIT_BYTES)
        eventfd_write(server->options.wake_fd, 1);
    while (!server->must_end &&
           (!server->is_described || server->waiting_tid || server->sample_bytes > LIMIT_BYTES))
        pthread_cond_wait(&server->changed, &server->lock);
    stack_taker_describe(&server->taker, &server->runtimes);
    server->was_refused = server->taker.was_refused;
    bool goes_on = !server->must_end;
    pthread_mutex_unlock(&server->lock);
    return goes_on;
}

// False if the thread has given up waiting.
static bool reply(struct heap_request *request, u32 ticket)
{
    u32 state = ticket | HEAP_REQUEST_POSTED, done = ticket | HEAP_REQUEST_DONE;
    if (__atomic_compare_exchange_n(&request->state, &state, done, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return true;
    state = ticket | HEAP_REQUEST_ASLEEP;
    if (!__atomic_compare_exchange_n(&request->state, &state, done, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE))
        return false;
    futex_wake(&request->state);
    return true;
}

// With threads on several CPUs, one would wait for us to get another's while its own is idle.
static void follow(struct stack_server *server, u32 cpu)
{
    if (cpu != server->cpu) {
        if (server->run_length >= RUN_BEFORE_PIN)
            realtime_thread_unpin();
        server->cpu = cpu;
        server->run_length = 0;
    }
    if (server->run_length < RUN_BEFORE_PIN && ++server->run_length == RUN_BEFORE_PIN)
        realtime_thread_pin(cpu);
}

static void answer(struct stack_server *server, struct heap_request *request, u32 ticket)
{
    struct heap_request copy = *request;
    u32 tid = stack_taker_find_thread(&server->taker, copy.tid);
    bool has_python = __atomic_load_n(&server->options.channel->has_python, __ATOMIC_ACQUIRE);
    bool is_news = has_python && !server->knows_python && !server->taker.runtimes.count;
    if (tid && server->options.watches_process)
        is_news |= stack_taker_sees_new_code(&server->taker, tid);
    server->knows_python |= has_python;
    if (!await_collector(server, is_news ? tid : 0))
        return;

    struct taken_sample *sample = tid ? stack_taker_take(&server->taker, &copy) : NULL;
    if (sample)
        keep(server, ticket, sample);
    if (!reply(request, ticket)) {
        taken_sample_free(stack_server_claim(server, ticket));
        stack_taker_forget_code(&server->taker);
    }
    follow(server, copy.cpu);
}

static void answer_posted(struct stack_server *server)
{
    struct heap_channel *channel = server->options.channel;
    for (size_t word = 0; word < array_count(channel->posted); word++) {
        if (!__atomic_load_n(&channel->posted[word], __ATOMIC_ACQUIRE))
            continue;
        u64 bits = __atomic_exchange_n(&channel->posted[word], 0, __ATOMIC_ACQ_REL);
        for (; bits; bits &= bits - 1) {
            struct heap_request *request = &channel->requests[word * 64 + __builtin_ctzll(bits)];
            u32 state = __atomic_load_n(&request->state, __ATOMIC_ACQUIRE);
            u32 phase = state & HEAP_REQUEST_PHASE_MASK;
            if (phase == HEAP_REQUEST_POSTED || phase == HEAP_REQUEST_ASLEEP)
                answer(server, request, state - phase);
            __atomic_add_fetch(&channel->answers, 1, __ATOMIC_RELEASE);
        }
    }
}

static void *serve(void *context)
{
    struct stack_server *server = context;
    struct heap_channel *channel = server->options.channel;
    realtime_thread_take_precedence();
    while (await_collector(server, 0)) {
        u32 doorbell = __atomic_load_n(&channel->doorbell, __ATOMIC_ACQUIRE);
        answer_posted(server);
        if (__atomic_load_n(&channel->head, __ATOMIC_ACQUIRE) -
                __atomic_load_n(&channel->tail, __ATOMIC_ACQUIRE) >=
            HEAP_RECORD_COUNT / 4)
            eventfd_write(server->options.wake_fd, 1);
        struct timespec longest = timespec_from_ns(LONGEST_SLEEP_NS);
        if (!__atomic_load_n(&server->must_end, __ATOMIC_ACQUIRE))
            syscall(SYS_futex, &channel->doorbell, FUTEX_WAIT, doorbell, &longest, NULL, 0);
    }
    return NULL;
}

struct error *stack_server_start(const struct stack_server_options *options,
                                 struct stack_server **out)
{
    struct stack_server *server = alloc_new(struct stack_server);
    server->options = *options;
    server->taker = stack_taker_new(options->pid, options->inner_pid);
    server->samples = map_of(u32, struct taken_sample *);
    pthread_mutex_init(&server->lock, NULL);
    pthread_cond_init(&server->changed, NULL);
    struct error *err = realtime_thread_start(&server->thread, serve, server);
    server->has_thread = !err;
    if (err)
        stack_server_free(server);
    else
        *out = server;
    return err;
}

void stack_server_stop(struct stack_server *server)
{
    if (!server || !server->has_thread)
        return;
    pthread_mutex_lock(&server->lock);
    __atomic_store_n(&server->must_end, true, __ATOMIC_SEQ_CST);
    pthread_cond_signal(&server->changed);
    pthread_mutex_unlock(&server->lock);
    __atomic_add_fetch(&server->options.channel->doorbell, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &server->options.channel->doorbell, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
    pthread_join(server->thread, NULL);
    server->has_thread = false;
    server->was_refused = server->taker.was_refused;
}

void stack_server_free(struct stack_server *server)
{
    if (!server)
        return;
    stack_server_stop(server);
    stack_server_expire(server, UINT64_MAX);
    map_free(&server->samples);
    stack_taker_free(&server->taker);
    pthread_cond_destroy(&server->changed);
    pthread_mutex_destroy(&server->lock);
    free(server);
}

u32 stack_server_waiting_tid(struct stack_server *server)
{
    pthread_mutex_lock(&server->lock);
    u32 tid = server->waiting_tid;
    pthread_mutex_unlock(&server->lock);
    return tid;
}

void stack_server_describe(struct stack_server *server, const struct runtime_configs *runtimes,
                           bool has_caught_up)
{
    pthread_mutex_lock(&server->lock);
    server->runtimes = *runtimes;
    server->is_described = true;
    server->waiting_tid = has_caught_up ? 0 : server->waiting_tid;
    pthread_cond_signal(&server->changed);
    pthread_mutex_unlock(&server->lock);
}

void stack_server_expire(struct stack_server *server, u64 before_ns)
{
    scoped(vector_release) u32_vector tickets = { 0 };
    pthread_mutex_lock(&server->lock);
    for (struct map_entry entry = { 0 }; map_next(&server->samples, &entry);) {
        if ((*(struct taken_sample **)entry.value)->raw.time_ns < before_ns)
            vector_push(&tickets, *(const u32 *)entry.key);
    }
    pthread_mutex_unlock(&server->lock);
    for (size_t i = 0; i < tickets.count; i++)
        taken_sample_free(stack_server_claim(server, tickets.items[i]));
}

bool stack_server_was_refused(struct stack_server *server)
{
    pthread_mutex_lock(&server->lock);
    bool was_refused = server->was_refused;
    pthread_mutex_unlock(&server->lock);
    return was_refused;
}
