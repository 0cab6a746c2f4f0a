#include "stackline/event.h"

#include "stackline/index.h"
#include "stackline/library.h"
#include "stackline/region.h"

enum { IDS_PER_LEAF = 4096, OVERFLOW_ID = 1 };

struct text {
    const char *data;
    size_t size;
};

struct event_key {
    struct text subsystem, name, function, file;
    uint32_t line, color;
};

static const uint32_t closed_gate = 0, local_gate = ZONE_SESSION_LOCAL;

static struct stackline_event overflow;
static struct zone_subsystem own_subsystem = { .name = "stackline",
                                               .is_on = true,
                                               .events = &overflow };
static struct stackline_event overflow = {
    .gate = &closed_gate,
    .id = OVERFLOW_ID,
    .subsystem = &own_subsystem,
    .name = "[too many events]",
    .function = "",
    .file = "",
    .namesake = &overflow,
};

static struct zone_subsystem *subsystems = &own_subsystem;
static bool new_subsystems_are_on = true;
static struct stackline_event **leaves[ZONE_MAX_EVENT / IDS_PER_LEAF + 1];
static struct stackline_event *latest = &overflow;

static struct text text_of(const char *text)
{
    return (struct text){ text ? text : "", zone_text_size(text, STACKLINE_MAX_NAME) };
}

static bool text_is(const char *kept, struct text text)
{
    return strncmp(kept, text.data, text.size) == 0 && !kept[text.size];
}

static uint32_t hash_text(uint32_t seed, struct text text)
{
    return zone_hash(seed, text.data, text.size);
}

// `likely` saves a copy if it is the same.
static const char *keep_text(struct text text, const char *likely)
{
    if (text_is(likely, text))
        return likely;
    char *copy = zone_allocate(text.size + 1);
    return copy ? memcpy(copy, text.data, text.size) : NULL;
}

static bool subsystem_matches(const void *item, const void *key)
{
    return text_is(((const struct zone_subsystem *)item)->name, *(const struct text *)key);
}

static bool name_matches(const void *item, const void *wanted)
{
    const struct stackline_event *event = item;
    const struct event_key *key = wanted;
    return text_is(event->name, key->name) && text_is(event->subsystem->name, key->subsystem);
}

static bool event_matches(const void *item, const void *wanted)
{
    const struct stackline_event *event = item;
    const struct event_key *key = wanted;
    return event->line == key->line && event->color == key->color && name_matches(event, key) &&
           text_is(event->function, key->function) && text_is(event->file, key->file);
}

static struct zone_index subsystem_index = { .hash_offset = offsetof(struct zone_subsystem, hash),
                                             .matches = subsystem_matches };
static struct zone_index name_index = { .hash_offset = offsetof(struct stackline_event, name_hash),
                                        .matches = name_matches };
static struct zone_index event_index = { .hash_offset = offsetof(struct stackline_event, hash),
                                         .matches = event_matches };

static const uint32_t *gate_of(const struct zone_subsystem *subsystem)
{
    const uint32_t *shared = zone_region_gate();
    if (!subsystem->is_on)
        return &closed_gate;
    return zone_backends_on() ? &local_gate : shared ? shared : &closed_gate;
}

static void switch_subsystem(struct zone_subsystem *subsystem, bool on)
{
    __atomic_store_n(&subsystem->is_on, on, __ATOMIC_RELAXED);
    const uint32_t *gate = gate_of(subsystem);
    if (subsystem->events && subsystem->events->gate == gate)
        return;
    for (struct stackline_event *event = subsystem->events; event; event = event->next_in_subsystem)
        __atomic_store_n(&event->gate, gate, __ATOMIC_RELEASE);
}

void zone_events_regate(void)
{
    for (struct zone_subsystem *subsystem = subsystems; subsystem; subsystem = subsystem->next)
        switch_subsystem(subsystem, subsystem->is_on);
}

static struct zone_subsystem *make_subsystem(struct text name)
{
    uint32_t hash = hash_text(0, name);
    struct zone_subsystem *subsystem = zone_index_find(&subsystem_index, hash, &name);
    if (subsystem || !zone_index_reserve(&subsystem_index))
        return subsystem;
    subsystem = zone_allocate(sizeof(*subsystem));
    if (!subsystem || !(subsystem->name = keep_text(name, "")))
        return NULL;
    subsystem->hash = hash;
    subsystem->is_on = new_subsystems_are_on;
    subsystem->next = subsystems;
    subsystems = subsystem;
    zone_index_add(&subsystem_index, subsystem);
    return subsystem;
}

static void switch_by_name(const char *data, size_t size, bool on)
{
    struct text name = { data, zone_text_cut(data, size, STACKLINE_MAX_NAME) };
    if (text_is("*", name)) {
        __atomic_store_n(&new_subsystems_are_on, on, __ATOMIC_RELAXED);
        for (struct zone_subsystem *subsystem = subsystems; subsystem; subsystem = subsystem->next)
            switch_subsystem(subsystem, on);
        return;
    }
    struct zone_subsystem *subsystem = make_subsystem(name);
    if (subsystem)
        switch_subsystem(subsystem, on);
}

void zone_subsystems_configure(const char *list)
{
    zone_list_each(list, switch_by_name);
    zone_events_regate();
}

void stackline_subsystem_enable(const char *subsystem, bool on)
{
    ZONE_CALL(call);
    struct text name = text_of(subsystem);
    zone_lock();
    switch_by_name(name.data, name.size, on);
    zone_unlock();
}

bool stackline_subsystem_is_enabled(const char *subsystem)
{
    ZONE_CALL(call);
    struct text name = text_of(subsystem);
    const struct zone_subsystem *found =
        zone_index_find(&subsystem_index, hash_text(0, name), &name);
    return __atomic_load_n(found ? &found->is_on : &new_subsystems_are_on, __ATOMIC_RELAXED);
}

struct stackline_event *zone_event_by_id(uint32_t id)
{
    return id == OVERFLOW_ID ? &overflow : leaves[id / IDS_PER_LEAF][id % IDS_PER_LEAF];
}

static struct stackline_event *add_event(const struct event_key *key, uint32_t name_hash,
                                         uint32_t hash)
{
    uint32_t id = latest->id + 1;
    if (id > ZONE_MAX_EVENT || !zone_index_reserve(&event_index) ||
        !zone_index_reserve(&name_index))
        return &overflow;
    struct stackline_event ***leaf = &leaves[id / IDS_PER_LEAF];
    if (!*leaf)
        *leaf = zone_map(IDS_PER_LEAF * sizeof(**leaf));
    struct stackline_event *event = *leaf ? zone_allocate(sizeof(*event)) : NULL;
    if (!event)
        return &overflow;
    struct stackline_event *namesake = zone_index_find(&name_index, name_hash, key);
    *event = (struct stackline_event){
        .id = id,
        .subsystem = make_subsystem(key->subsystem),
        .name = keep_text(key->name, namesake ? namesake->name : ""),
        .function = keep_text(key->function, latest->function),
        .file = keep_text(key->file, latest->file),
        .line = key->line,
        .color = key->color,
        .hash = hash,
        .name_hash = name_hash,
        .namesake = namesake ? namesake : event,
    };
    if (!event->subsystem || !event->name || !event->function || !event->file)
        return &overflow;

    event->gate = gate_of(event->subsystem);
    event->next_in_subsystem = event->subsystem->events;
    latest = event->subsystem->events = (*leaf)[id % IDS_PER_LEAF] = event;
    if (!namesake)
        zone_index_add(&name_index, event);
    zone_index_add(&event_index, event);
    return event;
}

struct stackline_event *stackline_event_create(const char *subsystem, const char *name,
                                               const char *function, const char *file,
                                               uint32_t line, uint32_t color)
{
    ZONE_CALL(call);
    struct event_key key = {
        text_of(subsystem), text_of(name), text_of(function), text_of(file), line, color & 0xffffff,
    };
    uint32_t name_hash = hash_text(hash_text(0, key.subsystem), key.name);
    uint32_t hash = hash_text(hash_text(name_hash + line, key.function) + key.color, key.file);
    struct stackline_event *event = zone_index_find(&event_index, hash, &key);
    if (event)
        return event;
    zone_lock();
    event = zone_index_find(&event_index, hash, &key);
    if (!event)
        event = add_event(&key, name_hash, hash);
    zone_unlock();
    return event;
}

struct stackline_event *stackline_event_find(const char *subsystem, const char *name)
{
    struct event_key key = { .subsystem = text_of(subsystem), .name = text_of(name) };
    return zone_index_find(&name_index, hash_text(hash_text(0, key.subsystem), key.name), &key);
}
