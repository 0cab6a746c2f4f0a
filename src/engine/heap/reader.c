#include "engine/heap/reader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd_listener.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_observers.h"
#include "collect/collector_snapshots.h"
#include "engine/heap/coverage.h"
#include "engine/heap/sampled_heap.h"

enum { HELLOS_PER_DRAIN = 4096 };

_Static_assert(sizeof(struct heap_hello) <= FD_OFFER_MESSAGE_LIMIT, "it comes in one piece");

struct heap_reader {
    struct heap_session session;
    struct source *source;
    u64 secret;
    struct fd_listener listener;
    int wake_fd;
    vector(struct sampled_heap *) heaps;
};

// So that the collector knows the process as it is, while that thread of it waits.
static void catch_up(struct heap_reader *reader, u32 pid)
{
    if (reader->source->look_at)
        reader->source->look_at(reader->source, pid);
    reader->source->drain(reader->source);
}

static void describe(struct heap_reader *reader, struct sampled_heap *heap, bool has_caught_up)
{
    struct live_memory live = live_memory_of(heap->process->pid);
    collector_prepare_runtimes(reader->session.collector, heap->process, &live.memory);
    stack_server_describe(heap->server, runtime_set_configs(heap->process->runtimes),
                          has_caught_up);
}

// Without the seal, the process could take the memory away while we read it.
static struct heap_channel *map_channel(int fd)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) < 0 ||
        status.st_size != sizeof(struct heap_channel))
        return NULL;
    void *channel = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return channel == MAP_FAILED ? NULL : channel;
}

static bool has_heap(const struct heap_reader *reader, const struct process *process)
{
    for (size_t i = 0; i < reader->heaps.count; i++) {
        if (reader->heaps.items[i]->process == process)
            return true;
    }
    return false;
}

// A source that polls hears of an exec late, and of some processes never.
static struct process *find_process(struct heap_reader *reader, u32 pid, u64 time_ns)
{
    struct collector *collector = reader->session.collector;
    catch_up(reader, pid);
    bool polls = reader->source->polls;
    struct process *process = collector_process(collector, pid, polls ? UINT64_MAX : time_ns);
    if (!process || process->is_ours || has_heap(reader, process) || (polls && process->end_ns))
        return collector_discover(collector, pid, time_ns);
    if (polls)
        collector_rescan(collector, process, pid);
    return process;
}

static void start_server(struct heap_reader *reader, struct sampled_heap *heap)
{
    struct stack_server_options options = {
        .channel = heap->ring.channel,
        .pid = heap->process->pid,
        .inner_pid = (u32)heap->hello.pid,
        .watches_process = reader->source->polls,
        .wake_fd = reader->wake_fd,
    };
    struct error *err = stack_server_start(&options, &heap->server);
    if (err) {
        err = error_wrap(err, "the allocations of a process are missing");
        collector_note(reader->session.collector, err->message);
        __atomic_store_n(&heap->ring.channel->is_closed, true, __ATOMIC_RELEASE);
    }
    error_free(err);
}

static void welcome(struct heap_reader *reader, const struct fd_offer *offer)
{
    struct heap_hello hello;
    memcpy(&hello, offer->message, sizeof(hello));
    if (offer->size != sizeof(hello) || hello.secret != reader->secret || !offer->pid)
        return;
    struct heap_channel *channel =
        hello.version == HEAP_LAYOUT_VERSION ? map_channel(offer->fd) : NULL;
    if (!channel) {
        collector_note(reader->session.collector,
                       "the allocations of a process are missing: it could not share memory with "
                       "the recorder, as under a low ulimit -f or -v");
        return;
    }
    s64 offset_ns = 0;
    if (!clock_offset_of(offer->pid, &offset_ns))
        clock_offset_of((u32)getpid(), &offset_ns);
    u64 time_ns = min_u64(hello.time_ns - (u64)offset_ns, clock_now_ns());
    struct process *process = find_process(reader, offer->pid, time_ns);
    struct sampled_heap *heap = sampled_heap_new(&reader->session, process, channel, &hello);
    heap->clock_offset_ns = offset_ns;
    if (heap_is_its_own(process)) {
        sampled_heap_free(heap);
        return;
    }
    if (!process->end_ns)
        start_server(reader, heap);
    vector_push(&reader->heaps, heap);
}

static void serve(struct heap_reader *reader, struct sampled_heap *heap)
{
    u32 tid = stack_server_waiting_tid(heap->server);
    if (tid)
        catch_up(reader, heap->process->pid);
    if (tid && reader->source->polls)
        collector_rescan(reader->session.collector, heap->process, tid);
    describe(reader, heap, tid);
}

static void drop_heap(struct heap_reader *reader, size_t index)
{
    sampled_heap_free(reader->heaps.items[index]);
    reader->heaps.items[index] = reader->heaps.items[--reader->heaps.count];
}

void heap_reader_drain(struct heap_reader *reader, bool is_last)
{
    if (!reader)
        return;
    struct fd_offer offer;
    for (u32 i = 0;
         i < HELLOS_PER_DRAIN && fd_listener_next(&reader->listener, clock_now_ns(), &offer); i++) {
        welcome(reader, &offer);
        fd_close(&offer.fd);
    }
    // Threads wait for this part, and not for the next.
    for (size_t i = 0; i < reader->heaps.count; i++) {
        if (reader->heaps.items[i]->server && !reader->heaps.items[i]->process->end_ns)
            serve(reader, reader->heaps.items[i]);
    }
    for (size_t i = reader->heaps.count; i--;) {
        struct sampled_heap *heap = reader->heaps.items[i];
        bool is_over = is_last || heap->process->end_ns;
        sampled_heap_read(heap, is_over);
        if (!is_over && heap->process->end_ns) // Its last thread was one that only we knew of.
            sampled_heap_read(heap, true);
        if (is_over || heap->process->end_ns)
            drop_heap(reader, i);
    }
}

static ino_t network_of(u32 pid)
{
    scoped(memory_free) char *path = text_format("/proc/%u/ns/net", pid);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

// Such a process cannot even tell us that it cannot reach our socket.
static bool on_mapping(void *context, struct process *process, const struct mapping_event *mapping,
                       bool was_announced)
{
    struct heap_reader *reader = context;
    ino_t network = text_ends_with(mapping->path, HEAP_LIBRARY_NAME) ? network_of(process->pid) : 0;
    if (network && network != network_of((u32)getpid()))
        collector_note(reader->session.collector,
                       "allocations are not sampled in another network namespace. Run stackline "
                       "inside it.");
    return false;
}

// Another thread may have drained the source, long ago.
static void on_sweep(void *context, u64 ended_before_ns, bool finished)
{
    struct heap_reader *reader = context;
    for (size_t i = reader->heaps.count; i--;) {
        u64 end_ns = reader->heaps.items[i]->process->end_ns;
        if (end_ns && end_ns < ended_before_ns) {
            sampled_heap_abandon(reader->heaps.items[i]);
            drop_heap(reader, i);
        }
    }
}

// So that a recording without a sample has measures of 0.
static void mention_type(void *context)
{
    struct heap_session *session = &((struct heap_reader *)context)->session;
    writer_sample_type(collector_processes(session->collector)->writer, &session->type);
}

static void close_reader(void *context)
{
    struct heap_reader *reader = context;
    fd_listener_close(&reader->listener);
    while (reader->heaps.count)
        drop_heap(reader, 0);
    vector_free(&reader->heaps);
    fd_close(&reader->wake_fd);
    free(reader);
}

struct error *heap_reader_start(struct collector *collector, struct source *source,
                                const struct heap_settings *settings, int epoll_fd,
                                struct heap_reader **out)
{
    struct heap_reader *reader = *out = alloc_new(struct heap_reader);
    reader->session =
        (struct heap_session){ collector, sample_type_of_heap(settings->interval_bytes), 0 };
    reader->source = source;
    reader->secret = settings->secret;
    reader->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    collector_add_observer(collector, (struct collector_observer){
                                          reader, .on_mapping = on_mapping, .on_sweep = on_sweep,
                                          .on_interval = mention_type, .close = close_reader });
    mention_type(reader);

    scoped(memory_free) char *name = text_format(HEAP_SOCKET_PREFIX "%016lx", settings->address);
    struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
    if (!fd_listener_open(&reader->listener, name, epoll_fd) || reader->wake_fd < 0 ||
        epoll_ctl(epoll_fd, EPOLL_CTL_ADD, reader->wake_fd, &wanted) < 0)
        return error_from_errno("cannot listen for allocations");
    return NULL;
}
