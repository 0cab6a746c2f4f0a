#include "export/otlp/otlp.h"

#include <sys/random.h>

#include "analysis/heap_totals.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/encode/protobuf.h"
#include "export/otlp/dictionary.h"

enum { DATA_RESOURCE_PROFILES = 1, DATA_DICTIONARY = 2 };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPE_PROFILES = 2 };
enum { RESOURCE_ATTRIBUTE = 1 };
enum { KEY_VALUE_KEY = 1, KEY_VALUE_VALUE = 2 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILE = 2 };
enum { SCOPE_NAME = 1, SCOPE_VERSION = 2 };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_TIME = 3,
    PROFILE_DURATION = 4,
    PROFILE_PERIOD_TYPE = 5,
    PROFILE_PERIOD = 6,
    PROFILE_ID = 7,
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES = 2, SAMPLE_LINK = 3, SAMPLE_VALUES = 4 };

struct otlp {
    const struct profile *profile;
    struct labelled_totals *totals;
    const struct attributes *attributes;
    struct otlp_dictionary dictionary;
    struct buffer *bytes;
    enum heap_value value; // Of a heap's totals, the one that is being written.
};

// A total, in the order of writing.
struct slot {
    process_id process;
    u32 total;
};

static void write_key_value(struct otlp *otlp, const char *key, struct otlp_value value)
{
    size_t message = protobuf_begin(otlp->bytes, RESOURCE_ATTRIBUTE);
    protobuf_text(otlp->bytes, KEY_VALUE_KEY, key);
    otlp_add_value(otlp->bytes, KEY_VALUE_VALUE, value);
    protobuf_end(otlp->bytes, message);
}

static void write_known(struct otlp *otlp, const char *key, const char *text, u64 number)
{
    if ((text ? *text != 0 : number != 0) && !attributes_get(otlp->attributes, key))
        write_key_value(otlp, key, (struct otlp_value){ text, number });
}

// "" for recordings of several machines.
static const char *host_name(const struct recording *recording)
{
    string_id host = recording->files.items[0].host;
    for (size_t i = 1; i < recording->files.count; i++) {
        if (recording->files.items[i].host != host)
            return "";
    }
    return tables_text(&recording->tables, host);
}

static void write_resource(struct otlp *otlp, process_id id)
{
    const struct profile *profile = otlp->profile;
    const struct process_row *process = &profile->recording->processes.items[id];
    const char *program = tables_text(profile->tables, process->program);

    size_t resource = protobuf_begin(otlp->bytes, RESOURCE_PROFILES_RESOURCE);
    write_known(otlp, "service.name",
                process->service ? tables_text(profile->tables, process->service)
                                 : profile_process_name(profile, id),
                0);
    write_known(otlp, "host.name", host_name(profile->recording), 0);
    write_known(otlp, "container.id", tables_text(profile->tables, process->container), 0);
    write_known(otlp, process->pod ? "k8s.container.name" : "container.name",
                tables_text(profile->tables, process->container_name), 0);
    write_known(otlp, "k8s.pod.name", tables_text(profile->tables, process->pod), 0);
    write_known(otlp, "k8s.namespace.name", tables_text(profile->tables, process->pod_namespace),
                0);
    write_known(otlp, "process.pid", NULL, process->pid);
    write_known(otlp, "process.executable.path", program, 0);
    write_known(otlp, "process.executable.name", text_base_name(program), 0);
    if (profile->selection.command_lines)
        write_known(otlp, "process.command_line", tables_text(profile->tables, process->command),
                    0);
    for (size_t i = 0; i < otlp->attributes->count; i++) {
        struct attribute given = otlp->attributes->items[i];
        write_key_value(otlp, given.key, (struct otlp_value){ .text = given.value });
    }
    protobuf_end(otlp->bytes, resource);
}

static void write_value_type(struct otlp *otlp, u32 field, const char *name, const char *unit)
{
    size_t type = protobuf_begin(otlp->bytes, field);
    protobuf_uint(otlp->bytes, VALUE_TYPE_NAME, otlp_dictionary_string(&otlp->dictionary, name));
    protobuf_uint(otlp->bytes, VALUE_TYPE_UNIT, otlp_dictionary_string(&otlp->dictionary, unit));
    protobuf_end(otlp->bytes, type);
}

// Backends know CPU time and off-CPU time by the types that OpenTelemetry's own profiler sends.
// Pyroscope takes no other signs in a type than those of an identifier.
static void write_types(struct otlp *otlp)
{
    const struct profile *profile = otlp->profile;
    if (otlp->totals->has_heap) {
        const struct recording *recording = profile->recording;
        write_value_type(otlp, PROFILE_SAMPLE_TYPE, heap_value_name(otlp->value),
                         heap_value_unit(otlp->value));
        write_value_type(otlp, PROFILE_PERIOD_TYPE, "space", "bytes");
        protobuf_uint(otlp->bytes, PROFILE_PERIOD,
                      recording->sample_types.items[recording->heap_types[HEAP_ALLOCATED]].period);
        return;
    }
    const char *unit = unit_weight_name(profile->unit);
    scoped(memory_free) char *name = attributes_identifier(profile_measure_name(profile), "");
    bool is_cpu = profile->selection.measure == MEASURE_CPU;
    write_value_type(otlp, PROFILE_SAMPLE_TYPE, is_cpu ? "samples" : name, is_cpu ? "count" : unit);
    if (is_cpu || profile->type) {
        write_value_type(otlp, PROFILE_PERIOD_TYPE, name, unit);
        protobuf_uint(otlp->bytes, PROFILE_PERIOD, profile_period(profile));
    }
}

static void write_header(struct otlp *otlp)
{
    const struct profile *profile = otlp->profile;
    write_types(otlp);
    struct unix_span span = profile_unix_span(profile);
    protobuf_fixed64(otlp->bytes, PROFILE_TIME, span.start_ns);
    protobuf_uint(otlp->bytes, PROFILE_DURATION, span.end_ns - span.start_ns);

    u8 id[16];
    if (getrandom(id, sizeof(id), GRND_NONBLOCK) == sizeof(id))
        protobuf_bytes(otlp->bytes, PROFILE_ID, (struct bytes){ id, sizeof(id) });
}

static void write_attribute(struct otlp *otlp, const char *key, const char *text, u64 number)
{
    struct otlp_value value = { text, number };
    buffer_add_varint(otlp->bytes, otlp_dictionary_attribute(&otlp->dictionary, key, value));
}

// A label of the program's gets "label." in front if it is named like one of ours.
static void write_program_labels(struct otlp *otlp, struct label_list labels)
{
    for (size_t i = 0; i < labels.count; i++) {
        const char *name = labels.items[i].name;
        bool is_ours = text_equal(name, "thread.id") || text_equal(name, "thread.name");
        scoped(memory_free) char *key = text_format("%s%s", is_ours ? "label." : "", name);
        write_attribute(otlp, key, labels.items[i].value, 0);
    }
}

static u64 value_of(const struct otlp *otlp, size_t index)
{
    const struct labelled_total *labelled = &otlp->totals->list.items[index];
    if (otlp->totals->has_heap)
        return labelled->heap[otlp->value];
    return otlp->profile->selection.measure == MEASURE_CPU ? labelled->total.samples
                                                           : labelled->total.weight;
}

static void write_sample(struct otlp *otlp, size_t index)
{
    const struct stack_total *total = &otlp->totals->list.items[index].total;
    const struct profile *profile = otlp->profile;
    size_t sample = protobuf_begin(otlp->bytes, PROFILE_SAMPLE);
    protobuf_uint(otlp->bytes, SAMPLE_STACK,
                  otlp_dictionary_stack(&otlp->dictionary, total->stack));

    size_t list = protobuf_begin(otlp->bytes, SAMPLE_ATTRIBUTES);
    write_attribute(otlp, "thread.id", NULL, profile->recording->threads.items[total->thread].tid);
    write_attribute(otlp, "thread.name", profile_thread_name(profile, total->thread), 0);
    struct label_list labels = labelled_totals_labels(otlp->totals, index);
    write_program_labels(otlp, labels);
    protobuf_end(otlp->bytes, list);

    struct trace_link link;
    if (trace_link_find(labels, &link))
        protobuf_uint(otlp->bytes, SAMPLE_LINK, otlp_dictionary_link(&otlp->dictionary, &link));

    list = protobuf_begin(otlp->bytes, SAMPLE_VALUES);
    buffer_add_varint(otlp->bytes, value_of(otlp, index));
    protobuf_end(otlp->bytes, list);
    protobuf_end(otlp->bytes, sample);
}

// A profile has one type, so a heap takes four. Each has only the totals that have its value.
static void write_profile(struct otlp *otlp, const struct slot *slots, size_t count)
{
    size_t profile = 0;
    bool has_begun = false;
    for (size_t i = 0; i < count; i++) {
        if (otlp->totals->has_heap && !value_of(otlp, slots[i].total))
            continue;
        if (!has_begun) {
            profile = protobuf_begin(otlp->bytes, SCOPE_PROFILES_PROFILE);
            write_header(otlp);
        }
        has_begun = true;
        write_sample(otlp, slots[i].total);
    }
    if (has_begun)
        protobuf_end(otlp->bytes, profile);
}

// Writes the totals of the first slot's process, and returns their number.
static size_t write_process(struct otlp *otlp, const struct slot *slots, size_t count)
{
    size_t resource_profiles = protobuf_begin(otlp->bytes, DATA_RESOURCE_PROFILES);
    write_resource(otlp, slots[0].process);

    size_t scope_profiles = protobuf_begin(otlp->bytes, RESOURCE_PROFILES_SCOPE_PROFILES);
    size_t scope = protobuf_begin(otlp->bytes, SCOPE_PROFILES_SCOPE);
    protobuf_text(otlp->bytes, SCOPE_NAME, "stackline");
    protobuf_text(otlp->bytes, SCOPE_VERSION, STACKLINE_VERSION);
    protobuf_end(otlp->bytes, scope);

    size_t written = 0;
    while (written < count && slots[written].process == slots[0].process)
        written++;
    u32 type_count = otlp->totals->has_heap ? HEAP_VALUE_COUNT : 1;
    for (otlp->value = 0; otlp->value < type_count; otlp->value++)
        write_profile(otlp, slots, written);

    protobuf_end(otlp->bytes, scope_profiles);
    protobuf_end(otlp->bytes, resource_profiles);
    return written;
}

static int compare_slots(const void *a, const void *b)
{
    const struct slot *first = a, *second = b;
    int order = compare_u64(first->process, second->process);
    return order ? order : compare_u64(first->total, second->total);
}

void otlp_write_with(const struct profile *profile, struct labelled_totals *totals,
                     const struct attributes *attributes, struct output *out)
{
    scoped(vector_release) vector(struct slot) slots = { 0 };
    for (u32 i = 0; i < totals->list.count; i++) {
        thread_id thread = totals->list.items[i].total.thread;
        vector_push(&slots, (struct slot){ profile->recording->threads.items[thread].process, i });
    }
    vector_sort(&slots, compare_slots);

    struct otlp otlp = {
        .profile = profile, .totals = totals, .attributes = attributes, .bytes = &out->buffer
    };
    otlp_dictionary_init(&otlp.dictionary, profile);
    for (size_t done = 0; done < slots.count;) {
        done += write_process(&otlp, slots.items + done, slots.count - done);
        output_drain(out);
    }
    otlp_dictionary_write(&otlp.dictionary, DATA_DICTIONARY, out);
    otlp_dictionary_free(&otlp.dictionary);
}

struct error *otlp_write(const struct profile *profile, struct output *out)
{
    scoped(attributes_free) struct attributes attributes = { 0 };
    struct error *err = attributes_read_environment(&attributes);
    if (err)
        return err;
    if (profile_heap_measure(profile)) {
        scoped(heap_totals_free) struct heap_totals heap;
        err = heap_totals_build(&heap, profile);
        if (!err)
            otlp_write_with(&heap.profile, &heap.totals, &attributes, out);
        return err;
    }
    scoped(labelled_totals_free) struct labelled_totals totals;
    labelled_totals_build(&totals, profile);
    otlp_write_with(profile, &totals, &attributes, out);
    return NULL;
}
