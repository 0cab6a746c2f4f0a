#include "recording/copies.h"

#include "base/alloc.h"
#include "base/map.h"
#include "base/scope.h"
#include "recording/chunk.h"

// Real recordings with one session, down to the nanosecond of two clocks, are one recording. Only
// generated ones share it, and then any number may.
enum { MAX_COMPARISONS = 64 };

struct content {
    struct cursor in;
    size_t budget;
};

static struct content content_of(const struct volume *volume)
{
    return (struct content){ cursor_at(volume->bytes, sizeof(struct file_header)),
                             CHUNK_SEARCH_BUDGET };
}

// A recording gets a new session when it is moved, and new progress when `top` saves it.
static bool next_chunk(struct content *content, struct chunk *out)
{
    for (enum chunk_status status;
         (status = chunk_next_within(&content->in, out, &content->budget)) != CHUNK_END;) {
        if (status == CHUNK_OK && out->kind != CHUNK_SESSION && out->kind != CHUNK_PROGRESS)
            return true;
    }
    return false;
}

static bool one_continues_other(struct content a, struct content b)
{
    for (struct chunk left, right; next_chunk(&a, &left) && next_chunk(&b, &right);) {
        if (left.kind != right.kind || left.stored.size != right.stored.size ||
            memcmp(left.stored.data, right.stored.data, left.stored.size) != 0)
            return false;
    }
    return true;
}

static bool share_samples(struct content a, struct content b)
{
    scoped(map_free) struct map hashes = map_of(u64, bool);
    struct chunk chunk;
    while (next_chunk(&a, &chunk)) {
        if (chunk.kind == CHUNK_SAMPLES)
            map_insert(&hashes, &(u64){ hash_bytes(chunk.stored.data, chunk.stored.size) }, NULL);
    }
    while (next_chunk(&b, &chunk)) {
        if (map_find(&hashes, &(u64){ hash_bytes(chunk.stored.data, chunk.stored.size) }))
            return true;
    }
    return false;
}

static bool are_same(const struct spill_file *spill_file, const struct volume *a,
                     const struct volume *b)
{
    bool same = one_continues_other(content_of(a), content_of(b)) ||
                ((a->is_damaged || b->is_damaged) && share_samples(content_of(a), content_of(b)));
    volume_release(spill_file, a);
    volume_release(spill_file, b);
    return same;
}

// Only the original is trusted to name source files.
static bool is_better(const struct volume *a, const struct volume *b)
{
    return a->intact_size != b->intact_size ? a->intact_size > b->intact_size
                                            : a->is_original && !b->is_original;
}

void copies_drop(const struct spill_file *spill_file, volume_vector *volumes, volume_vector *copies)
{
    // The volumes that are kept have numbers from 1, and those of one session form a chain.
    scoped(map_free) struct map latest_numbers = map_of(u64, u32);
    scoped(memory_free) u32 *earlier_numbers = alloc_zeroed(volumes->count + 1, sizeof(u32));
    u32 kept = 0;
    for (size_t i = 0; i < volumes->count; i++) {
        struct volume volume = volumes->items[i], *same = NULL;
        u32 *latest = map_insert(&latest_numbers, &volume.session_hash, NULL);
        for (u32 number = *latest, tries = 0; number && !same && tries < MAX_COMPARISONS; tries++) {
            if (are_same(spill_file, &volumes->items[number - 1], &volume))
                same = &volumes->items[number - 1];
            number = earlier_numbers[number];
        }
        if (!same) {
            volumes->items[kept++] = volume;
            earlier_numbers[kept] = *latest;
            *latest = kept;
        } else if (is_better(&volume, same)) {
            vector_push(copies, *same);
            *same = volume;
        } else {
            vector_push(copies, volume);
        }
    }
    volumes->count = kept;
}
