#include "engine/perf_data/event_roles.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"

bool event_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

// The members of a group that its leader samples have no period.
static bool can_be_time(const struct perf_event_attr *attr)
{
    u32 counter = (u32)attr->config;
    bool is_cycles = attr->type == PERF_TYPE_HARDWARE && (counter == PERF_COUNT_HW_CPU_CYCLES ||
                                                          counter == PERF_COUNT_HW_REF_CPU_CYCLES);
    return attr->sample_period && (is_cycles || event_is_clock(attr));
}

// perf adds one to follow mappings and forks.
static bool is_dummy(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

// A processor with two kinds of core has one event for each, named in the high half of `config`.
static bool is_twin(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return (a->type == PERF_TYPE_HARDWARE || a->type == PERF_TYPE_HW_CACHE) && a->type == b->type &&
           a->config != b->config && (u32)a->config == (u32)b->config &&
           a->exclude_user == b->exclude_user && a->exclude_kernel == b->exclude_kernel;
}

const char *event_full_name(const struct perf_data *data, size_t index)
{
    const char *name = data->events.items[index].name;
    return name && *name ? name : "unnamed";
}

// "page-faults" of "page-faults:u" and "page-faults/period=9/", "instructions" of
// "cpu_core/instructions/", "sched:sched_switch" of itself. A raw event keeps all of its name.
static struct bytes short_name(const struct perf_data *data, size_t index)
{
    const char *full = event_full_name(data, index), *name = full;
    u32 type = data->events.items[index].attr.type;
    size_t size = strlen(name);
    if (type == PERF_TYPE_TRACEPOINT) {
        size = strcspn(name, ":");
        size += name[size] ? 1 + strcspn(name + size + 1, ":/") : 0;
    } else if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE ||
               type == PERF_TYPE_SOFTWARE) {
        if (strchr(name, '/') && (text_starts_with(name, "cpu/") || text_starts_with(name, "cpu_")))
            name = strchr(name, '/') + 1;
        size = strcspn(name, ":/,");
    }
    return size ? (struct bytes){ (const u8 *)name, size }
                : (struct bytes){ (const u8 *)full, strlen(full) };
}

// "cycles" also stands for "cycles:u" and "cycles/period=9/".
static bool has_name(const struct perf_data *data, size_t index, const char *wanted)
{
    const char *name = event_full_name(data, index);
    struct bytes brief = short_name(data, index);
    return (text_starts_with(name, wanted) && strchr(":/", name[strlen(wanted)])) ||
           (brief.size == strlen(wanted) && memcmp(brief.data, wanted, brief.size) == 0);
}

static struct error *no_such_event(const struct perf_data *data, const char *wanted)
{
    scoped(buffer_free) struct buffer names = { 0 };
    for (size_t i = 0; i < data->events.count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", event_full_name(data, i));
    return error_hint(error_new("it has no event \"%s\"", wanted), "It has %s.",
                      buffer_text(&names));
}

// The first that has samples, else the first; with `wanted` of that name, and else of those that
// can be time. False if there is none.
static bool find_event(const struct event_roles *roles, const struct perf_data *data,
                       const char *wanted, u32 *out)
{
    bool found = false;
    for (u32 i = 0; i < data->events.count; i++) {
        if (!(wanted ? has_name(data, i, wanted) : can_be_time(&data->events.items[i].attr)))
            continue;
        if (!found || (roles->events.items[i].samples && !roles->events.items[*out].samples))
            *out = i;
        found = true;
    }
    return found;
}

// The events that have one short name.
struct namesakes {
    u32 first;
    bool differ; // They are not just twins.
};

static u64 short_name_hash(const struct perf_data *data, size_t index)
{
    struct bytes name = short_name(data, index);
    return hash_bytes(name.data, name.size);
}

// Two events must never add up under one name, unless they are twins.
static const char *unique_name(struct event_roles *roles, const struct perf_data *data, u32 index,
                               bool needs_full_name)
{
    if (!needs_full_name) {
        struct bytes name = short_name(data, index);
        return interner_keep(&roles->names, name.data, name.size);
    }
    u32 known = interner_count(&roles->names);
    u32 id = interner_add_text(&roles->names, event_full_name(data, index));
    if (id < known) {
        scoped(memory_free) char *name =
            text_format("%s#%u", event_full_name(data, index), index + 1);
        id = interner_add_text(&roles->names, name);
    }
    return interner_text(&roles->names, id);
}

static void describe_types(struct event_roles *roles, const struct perf_data *data)
{
    scoped(map_free) struct map by_name = map_of(u64, struct namesakes);
    for (u32 i = 0; i < data->events.count; i++) {
        if (roles->events.items[i].role != EVENT_TYPED)
            continue;
        bool added;
        struct namesakes *group = map_insert(&by_name, &(u64){ short_name_hash(data, i) }, &added);
        if (added)
            group->first = i;
        else
            group->differ |=
                !is_twin(&data->events.items[group->first].attr, &data->events.items[i].attr);
    }
    for (u32 i = 0; i < data->events.count; i++) {
        if (roles->events.items[i].role != EVENT_TYPED)
            continue;
        const struct namesakes *group = map_find(&by_name, &(u64){ short_name_hash(data, i) });
        const struct perf_event_attr *attr = &data->events.items[i].attr;
        bool is_fixed = !attr->freq && !(attr->sample_type & PERF_SAMPLE_READ);
        roles->events.items[i].type = (struct sample_type){
            .name = unique_name(roles, data, i, group->differ),
            .unit = event_is_clock(attr) ? UNIT_NANOSECONDS : UNIT_COUNT,
            .period = is_fixed ? attr->sample_period : 0,
        };
    }
}

struct error *event_roles_assign(struct event_roles *roles, const struct perf_data *data,
                                 const char *wanted)
{
    if (!data->events.count)
        return perf_data_damaged("it describes no event");
    u32 chosen = 0;
    bool found = find_event(roles, data, wanted, &chosen);
    if (wanted && !found)
        return no_such_event(data, wanted);

    const struct perf_event_attr *chosen_attr = &data->events.items[chosen].attr;
    roles->has_time = found && can_be_time(chosen_attr);
    roles->time_event = chosen;
    for (u32 i = 0; i < data->events.count; i++) {
        const struct perf_event_attr *attr = &data->events.items[i].attr;
        if (found && (i == chosen || is_twin(chosen_attr, attr)))
            roles->events.items[i].role = roles->has_time ? EVENT_TIME : EVENT_TYPED;
        else if (!wanted && !is_dummy(attr))
            roles->events.items[i].role = EVENT_TYPED;
    }
    describe_types(roles, data);
    return NULL;
}

void event_roles_free(struct event_roles *roles)
{
    vector_free(&roles->events);
    interner_free(&roles->names);
}
