#include "recording/merge_rows.h"

// A file must not gain the trust that another one has by claiming its processes.
struct process_key {
    u64 identity;
    u32 owner_uid;
    u32 is_original;
};

struct thread_key {
    process_id process;
    u32 tid;
};

struct row_key {
    u32 is_thread;
    u32 id;
};

// As a file has it, or for all files together on the wall clock.
struct lifetime {
    u64 start_ns, end_ns;
};

process_id merge_rows_find_process(struct recording *recording, const struct process_row *row,
                                   process_id next_id)
{
    if (!row->identity)
        return 0;
    if (!recording->process_identities.key_size)
        recording->process_identities = map_of(struct process_key, process_id);
    struct process_key key = { row->identity, row->owner_uid, row->is_original };
    process_id *id = map_insert(&recording->process_identities, &key, NULL);
    process_id known = *id;
    *id = known ? known : next_id;
    return known;
}

thread_id merge_rows_find_thread(struct recording *recording, const struct thread_row *row,
                                 thread_id next_id)
{
    if (!recording->processes.items[row->process].identity)
        return 0;
    if (!recording->thread_identities.key_size)
        recording->thread_identities = map_of(struct thread_key, thread_id);
    thread_id *id = map_insert(&recording->thread_identities,
                               &(struct thread_key){ row->process, row->tid }, NULL);
    // One that started during this file has only taken over the tid.
    thread_id known = row->start_ns ? 0 : *id;
    *id = known ? known : next_id;
    return known;
}

static void note_lifetime(struct recording_file *file, struct row_key key, struct lifetime lifetime)
{
    if (!file->continued_rows.key_size)
        file->continued_rows = map_of(struct row_key, struct lifetime);
    *(struct lifetime *)map_insert(&file->continued_rows, &key, NULL) = lifetime;
}

void merge_rows_set_process(struct recording *recording, struct recording_file *file, process_id id,
                            struct process_row row)
{
    struct process_row *stored = &recording->processes.items[id];
    if (id < file->first_process) {
        note_lifetime(file, (struct row_key){ false, id },
                      (struct lifetime){ row.start_ns, row.end_ns });
        row.has_ended |= stored->has_ended;
        row.start_ns = stored->start_ns;
        row.end_ns = stored->end_ns;
    }
    *stored = row;
}

void merge_rows_set_thread(struct recording *recording, struct recording_file *file, thread_id id,
                           struct thread_row row)
{
    struct thread_row *stored = &recording->threads.items[id];
    if (id < file->first_thread) {
        note_lifetime(file, (struct row_key){ true, id },
                      (struct lifetime){ row.start_ns, row.end_ns });
        row.start_ns = stored->start_ns;
        row.end_ns = stored->end_ns;
    }
    *stored = row;
}

void merge_rows_end_file(struct recording *recording, struct recording_file *file)
{
    if (!recording->lifetimes.key_size)
        recording->lifetimes = map_of(struct row_key, struct lifetime);
    // A file that has lost its start has no place in time to tell of.
    for (struct map_entry entry = { 0 };
         file->start_unix_ns && map_next(&file->continued_rows, &entry);) {
        const struct lifetime *own = entry.value;
        bool added;
        struct lifetime *all = map_insert(&recording->lifetimes, entry.key, &added);
        all->start_ns =
            min_u64(added ? UINT64_MAX : all->start_ns, file->start_unix_ns + own->start_ns);
        all->end_ns =
            max_u64(all->end_ns, file->start_unix_ns + (own->end_ns ?: file->duration_ns));
    }
    map_free(&file->continued_rows);
}

static void widen(const struct recording *recording, const struct lifetime *lifetime, u64 *start_ns,
                  u64 *end_ns)
{
    *start_ns = min_u64(*start_ns, lifetime->start_ns - recording->start_unix_ns);
    *end_ns = max_u64(*end_ns, lifetime->end_ns - recording->start_unix_ns);
}

void merge_rows_apply(struct recording *recording)
{
    for (struct map_entry entry = { 0 }; map_next(&recording->lifetimes, &entry);) {
        const struct row_key *key = entry.key;
        if (key->is_thread)
            widen(recording, entry.value, &recording->threads.items[key->id].start_ns,
                  &recording->threads.items[key->id].end_ns);
        else
            widen(recording, entry.value, &recording->processes.items[key->id].start_ns,
                  &recording->processes.items[key->id].end_ns);
    }
    map_free(&recording->lifetimes);
}
