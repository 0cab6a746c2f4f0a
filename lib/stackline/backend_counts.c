// Calls, self time and total time for each name. Each thread counts by itself, and a report adds up
// the threads while they run on.
#include <sys/mman.h>

#include "stackline/counts.h"
#include "stackline/library.h"

enum { TALLIES_PER_LEAF = 1024, LEAVES = ZONE_MAX_EVENT / TALLIES_PER_LEAF + 1 };

// Only its thread writes it.
struct stopwatch {
    uint64_t ticks;
    uint64_t since; // 0 while it stands.
};

struct tally {
    uint64_t calls;
    struct stopwatch self, total;
    uint64_t open; // Only the outermost block of a name adds to its total.
};

struct sheet {
    struct sheet *next, *next_free;
    uint32_t depth, leaf_count;
    struct tally *stack[ZONE_MAX_OPEN];
    struct tally *leaves[LEAVES];
};

// A sheet outlives its thread, and the next thread counts on in it.
static struct sheet *sheets, *free_sheets;
static ZONE_THREAD_LOCAL struct sheet *own_sheet;
static struct zone_instant started;

static void add(uint64_t *value, uint64_t more)
{
    __atomic_store_n(value, *value + more, __ATOMIC_RELEASE);
}

static uint64_t ticks_between(uint64_t since, uint64_t now)
{
    return since && now > since ? now - since : 0;
}

static void stopwatch_start(struct stopwatch *watch, uint64_t now)
{
    __atomic_store_n(&watch->since, now, __ATOMIC_RELAXED);
}

// In this order, and read in the other, so that a report never counts a stretch twice.
static void stopwatch_stop(struct stopwatch *watch, uint64_t now)
{
    uint64_t ticks = ticks_between(watch->since, now);
    __atomic_store_n(&watch->since, 0, __ATOMIC_RELAXED);
    add(&watch->ticks, ticks);
}

static uint64_t stopwatch_read(const struct stopwatch *watch, uint64_t now)
{
    uint64_t ticks = __atomic_load_n(&watch->ticks, __ATOMIC_ACQUIRE);
    return ticks + ticks_between(__atomic_load_n(&watch->since, __ATOMIC_RELAXED), now);
}

static struct sheet *take_sheet(void)
{
    zone_lock();
    struct sheet *sheet = free_sheets;
    if (sheet) {
        free_sheets = sheet->next_free;
    } else if ((sheet = zone_map(sizeof(*sheet)))) {
        sheet->next = sheets;
        sheets = sheet;
    }
    zone_unlock();
    return own_sheet = sheet;
}

// NULL without memory.
static struct tally *tally_of(const struct stackline_event *event)
{
    struct sheet *sheet = own_sheet ? own_sheet : take_sheet();
    if (!sheet)
        return NULL;
    uint32_t id = event->namesake->id, leaf = id / TALLIES_PER_LEAF;
    if (!sheet->leaves[leaf]) {
        zone_lock();
        sheet->leaves[leaf] = zone_map(TALLIES_PER_LEAF * sizeof(struct tally));
        if (leaf >= sheet->leaf_count)
            sheet->leaf_count = leaf + 1;
        zone_unlock();
    }
    return sheet->leaves[leaf] ? &sheet->leaves[leaf][id % TALLIES_PER_LEAF] : NULL;
}

static void begin(struct stackline_event *event, enum zone_edge edge, uint64_t *state)
{
    struct tally *tally = tally_of(event);
    if (!tally)
        return;
    struct sheet *sheet = own_sheet;
    uint64_t now = zone_ticks();
    if (sheet->depth)
        stopwatch_stop(&sheet->stack[sheet->depth - 1]->self, now);
    sheet->stack[sheet->depth++] = tally;
    add(&tally->calls, edge == ZONE_EDGE_OWN);
    if (tally->open++ == 0)
        stopwatch_start(&tally->total, now);
    stopwatch_start(&tally->self, now);
    *state = true;
}

static void end(struct stackline_event *event, enum zone_edge edge, uint64_t was_counted)
{
    if (!was_counted)
        return;
    struct sheet *sheet = own_sheet;
    uint64_t now = zone_ticks();
    struct tally *tally = sheet->stack[--sheet->depth];
    stopwatch_stop(&tally->self, now);
    if (--tally->open == 0)
        stopwatch_stop(&tally->total, now);
    if (sheet->depth)
        stopwatch_start(&sheet->stack[sheet->depth - 1]->self, now);
}

static void mark(struct stackline_event *event, const char *text, size_t size)
{
    struct tally *tally = tally_of(event);
    if (tally)
        add(&tally->calls, 1);
}

static void span_begin(struct stackline_event *event, uint64_t id, uint64_t *state)
{
    mark(event, "", 0);
    *state = zone_ticks();
}

static void span_end(struct stackline_event *event, uint64_t id, uint64_t since)
{
    struct tally *tally = tally_of(event);
    if (tally)
        add(&tally->total.ticks, ticks_between(since, zone_ticks()));
}

static void thread_exit(void)
{
    if (!own_sheet)
        return;
    zone_lock();
    own_sheet->next_free = free_sheets;
    free_sheets = own_sheet;
    zone_unlock();
    own_sheet = NULL;
}

// The child counts from nothing, but for the blocks that it is in.
static bool forked(void)
{
    started = zone_read_both();
    sheets = own_sheet;
    free_sheets = NULL;
    if (!sheets)
        return true;
    sheets->next = NULL;
    for (uint32_t leaf = 0; leaf < sheets->leaf_count; leaf++) {
        if (sheets->leaves[leaf] &&
            madvise(sheets->leaves[leaf], TALLIES_PER_LEAF * sizeof(struct tally), MADV_DONTNEED) <
                0)
            memset(sheets->leaves[leaf], 0, TALLIES_PER_LEAF * sizeof(struct tally));
    }
    uint64_t now = zone_ticks();
    for (uint32_t i = 0; i < sheets->depth; i++) {
        sheets->stack[i]->open++;
        stopwatch_start(&sheets->stack[i]->total, now);
    }
    if (sheets->depth)
        stopwatch_start(&sheets->stack[sheets->depth - 1]->self, now);
    return true;
}

// Rows are indexed by id, and hold ticks.
static void add_sheet(const struct sheet *sheet, uint64_t now, struct zone_count *rows)
{
    for (uint32_t id = 0; id < sheet->leaf_count * TALLIES_PER_LEAF; id++) {
        const struct tally *leaf = sheet->leaves[id / TALLIES_PER_LEAF];
        if (!leaf) {
            id += TALLIES_PER_LEAF - 1;
            continue;
        }
        const struct tally *tally = &leaf[id % TALLIES_PER_LEAF];
        rows[id].calls += __atomic_load_n(&tally->calls, __ATOMIC_RELAXED);
        rows[id].self_ns += stopwatch_read(&tally->self, now);
        rows[id].total_ns += stopwatch_read(&tally->total, now);
    }
}

bool zone_counts_gather(struct zone_counts *out)
{
    zone_lock();
    uint32_t ids = TALLIES_PER_LEAF;
    for (const struct sheet *sheet = sheets; sheet; sheet = sheet->next) {
        if (sheet->leaf_count * TALLIES_PER_LEAF > ids)
            ids = sheet->leaf_count * TALLIES_PER_LEAF;
    }
    struct zone_instant now = zone_read_both();
    *out = (struct zone_counts){ .mapped_size = ids * sizeof(*out->rows),
                                 .elapsed_ns = now.ns - started.ns };
    out->rows = zone_map(out->mapped_size);
    for (const struct sheet *sheet = sheets; sheet && out->rows; sheet = sheet->next)
        add_sheet(sheet, zone_uses_tsc ? now.tsc : now.ns, out->rows);

    double ns_per_tick = zone_uses_tsc && now.tsc > started.tsc
                             ? (double)out->elapsed_ns / (double)(now.tsc - started.tsc)
                             : 1;
    for (uint32_t id = 0; id < ids && out->rows; id++) {
        struct zone_count row = out->rows[id];
        if (row.calls || row.total_ns)
            out->rows[out->count++] = (struct zone_count){
                zone_event_by_id(id),
                row.calls,
                (uint64_t)((double)row.self_ns * ns_per_tick),
                (uint64_t)((double)row.total_ns * ns_per_tick),
            };
    }
    zone_unlock();
    return out->rows != NULL;
}

static const char *start(void)
{
    started = zone_read_both();
    zone_counts_configure();
    return NULL;
}

const struct zone_backend zone_backend_counts = {
    .start = start,
    .begin = begin,
    .end = end,
    .mark = mark,
    .span_begin = span_begin,
    .span_end = span_end,
    .thread_exit = thread_exit,
    .process_exit = zone_counts_report_at_exit,
    .forked = forked,
};
