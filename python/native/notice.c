// Keeps up what a recorder reads of suspended tasks. That costs nothing in a step that changes no
// zone or label, and is done whether or not one listens, since it may come while a task waits.
#include "strand.h"

_Static_assert(offsetof(struct strand, notice) == sizeof(PyObject), "where a recorder looks");
_Static_assert(STRAND_MAX_LABEL_BYTES == STACKLINE_MAX_LABEL_BYTES, "as for a running task");

static uint64_t notice_clock;

struct draft {
    uint32_t zone_count, maker_count, labels_size;
    uint64_t words[2 * STRAND_MAX_ZONES + STRAND_MAX_LABEL_BYTES / sizeof(uint64_t)];
};

static void *data_of(const struct strand *strand)
{
    return (void *)(uintptr_t)strand->notice.data_address;
}

static void add_zones(struct draft *draft, const struct strand *strand)
{
    for (size_t i = 0; i < strand->depth && draft->zone_count < STRAND_MAX_ZONES; i++) {
        if (strand->open[i].block.token)
            draft->words[draft->zone_count++] = (uintptr_t)&strand->open[i].event->shown;
    }
}

// Those of `inner` and of the strands around it, up to `end`.
static void add_zones_outwards(struct draft *draft, const struct strand *inner,
                               const struct strand *end)
{
    while (end != inner) {
        const struct strand *outermost = inner;
        while (outermost->outer != end)
            outermost = outermost->outer;
        add_zones(draft, outermost);
        end = outermost;
    }
}

// The labels that the library takes: those that have a value, and fit.
static void add_labels(struct draft *draft, const struct strand *holder)
{
    char *out = (char *)&draft->words[draft->zone_count + draft->maker_count];
    for (size_t at = 0, size; at < holder->labels_size; at += size) {
        const char *key = holder->labels + at;
        size_t left = holder->labels_size - at, key_size = strnlen(key, left) + 1;
        size = key_size + (key_size < left ? strnlen(key + key_size, left - key_size) : 0) + 1;
        if (size > key_size + 1 && size <= left &&
            size <= STRAND_MAX_LABEL_BYTES - draft->labels_size) {
            memcpy(out + draft->labels_size, key, size);
            draft->labels_size += size;
        }
    }
}

static void commit(struct strand *strand, const struct draft *draft)
{
    struct strand_notice *notice = &strand->notice;
    size_t size = (draft->zone_count + draft->maker_count) * sizeof(uint64_t) + draft->labels_size;
    bool is_same = strand->published_at && notice->zone_count == draft->zone_count &&
                   notice->maker_count == draft->maker_count &&
                   notice->labels_size == draft->labels_size &&
                   (!size || memcmp(data_of(strand), draft->words, size) == 0);
    if (!is_same) {
        void *data = realloc(data_of(strand), size + 1);
        if (!data)
            return;
        notice->data_address = (uintptr_t)memcpy(data, draft->words, size);
        notice->zone_count = draft->zone_count;
        notice->maker_count = draft->maker_count;
        notice->labels_size = draft->labels_size;
        notice->magic = STRAND_MAGIC;
        notice->clock_address = (uintptr_t)&notice_clock;
        strand->published_at = ++notice_clock;
    }
    __atomic_store_n(&notice->changed_at, strand->published_at, __ATOMIC_RELEASE);
}

// The draft is large, and only its start is ever used.
static void draft_init(struct draft *draft)
{
    draft->zone_count = draft->maker_count = draft->labels_size = 0;
}

void notice_begin(struct strand *strand, PyObject *task, const struct strand *maker)
{
    strand->notice.task_address = (uintptr_t)task;
    if (maker) {
        struct draft draft;
        draft_init(&draft);
        add_zones_outwards(&draft, strand->outer, maker->outer);
        draft.maker_count = draft.zone_count;
        draft.zone_count = 0;
        if (draft.maker_count)
            commit(strand, &draft);
    }
    strand_touch(strand);
}

// What runs the loop is the innermost strand outside all tasks.
static const struct strand *publish_around(struct strand *strand)
{
    struct strand *around = strand;
    for (const struct strand *at = strand; at->outer; at = at->outer)
        around = at->notice.task_address ? at->outer : around;
    if (!around->published_at || around->notice.changed_at == STRAND_CHANGING) {
        struct draft draft;
        draft_init(&draft);
        add_zones_outwards(&draft, around, NULL);
        commit(around, &draft);
    }
    return around;
}

bool notice_publish(struct strand *strand)
{
    struct strand_notice *notice = &strand->notice;
    const struct strand *around = publish_around(strand), *holder = strand_labels_holder(strand);
    notice->around_address = (uintptr_t)&around->notice;
    if (!strand->is_kept && !strand->task && !strand->parked && !strand->published_at &&
        !around->notice.zone_count && !holder->labels_size && !notice->has_scope)
        return false;
    if (notice->changed_at != STRAND_CHANGING)
        return true;

    struct draft draft;
    draft_init(&draft);
    for (const struct strand *at = strand; at; at = at->parked)
        add_zones(&draft, at);
    draft.maker_count = notice->maker_count;
    if (draft.maker_count)
        memcpy(&draft.words[draft.zone_count], (uint64_t *)data_of(strand) + notice->zone_count,
               draft.maker_count * sizeof(uint64_t));
    add_labels(&draft, holder);
    commit(strand, &draft);
    return true;
}
