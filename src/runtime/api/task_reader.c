#include "runtime/api/task_reader.h"

enum { MAX_REREADS = 1 << 16, REREADS_PER_TASK = 6, MAX_TRUSTED = 3 << 14 };

size_t task_reader_begin(struct task_reader *reader, size_t count)
{
    u32 most = reader->source->most_tasks;
    reader->stride = most && count > most ? (u32)((count + most - 1) / most) : 1;
    if (!reader->trusted->key_size || reader->trusted->count > MAX_TRUSTED) {
        map_free(reader->trusted);
        *reader->trusted = map_of(u64, bool);
    }
    return reader->source->round % reader->stride;
}

void task_reader_end(struct task_reader *reader)
{
    cached_memory_clear(&reader->fresh);
}

struct memory *task_reader_fresh(struct task_reader *reader)
{
    cached_memory_restart(&reader->fresh, reader->source->memory);
    return &reader->fresh.memory;
}

// Returns their hash.
static u64 put_outermost_first(struct managed_frame *frames, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct managed_frame inner = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = inner;
    }
    return hash_bytes(frames, count * sizeof(*frames));
}

// False if there is no task to show.
static bool read_trusted(struct task_reader *reader, struct task *task)
{
    struct task_list *out = reader->out;
    u64 last_hash = 0;
    for (u32 rereads = 0; rereads <= REREADS_PER_TASK && reader->rereads < MAX_REREADS; rereads++) {
        reader->rereads += rereads > 0;
        struct memory *memory = rereads ? task_reader_fresh(reader) : reader->source->cached;
        enum task_reading reading = reader->read(reader, memory, task);
        task->frame_count = (u32)out->frames.count - task->first_frame;
        u64 hash = 0;
        if (reading == READING_WHOLE && task->frame_count) {
            hash = put_outermost_first(out->frames.items + task->first_frame, task->frame_count);
            hash = hash_word(hash, reader->detail) | 1;
        }
        if (hash && hash == last_hash)
            map_insert(reader->trusted, &hash, NULL);
        if (hash && map_find(reader->trusted, &hash))
            return true;
        out->frames.count = task->first_frame;
        if (reading == READING_NONE)
            return false;
        last_hash = rereads ? hash : 0;
    }
    task->state = TASK_UNREADABLE;
    task->frame_count = 0;
    return true;
}

struct task *task_reader_add(struct task_reader *reader, u64 address)
{
    struct task_list *out = reader->out;
    struct task task = {
        .address = address,
        .noun = reader->noun,
        .inner_tid = reader->source->inner_pid,
        .first_frame = (u32)out->frames.count,
        .others = reader->stride - 1,
    };
    if (!read_trusted(reader, &task))
        return NULL;
    vector_push(&out->order, (u32)out->list.count);
    vector_push(&out->list, task);
    return &vector_last(&out->list);
}
