// pprof's profile.proto: one sample for each thread, stack, zone and set of labels, with
// its count and its weight.
#include "export/pprof.h"

#include <ctype.h>
#include <stdio.h>

#include "analysis/heap_totals.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/common/stack_table.h"
#include "export/common/warnings.h"
#include "export/encode/protobuf.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum {
    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINE_FRAMES = 10,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_ADDRESS = 3, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4, FUNCTION_START_LINE = 5 };

struct pprof {
    struct pprof_dialect dialect;
    bool has_heap;
    struct output *out;
    struct buffer *bytes; // The output's.
    struct stack_table table;
    struct interner strings;
    struct map function_ids; // Function and file -> id.
    u32_vector mapping_ids;  // By module id.
    u32 mapping_count;
    bool *frame_is_location; // A location is a frame and its hosts, and has that frame's id.
    struct map instructions; // A frame and an address -> the id of a further location.
    thread_id labelled;      // The thread whose labels are in `labels`.
    struct buffer labels;
    struct buffer text;
};

static void add_string(struct pprof *pprof, struct buffer *out, u32 field, const char *text)
{
    protobuf_uint(out, field, interner_add_text(&pprof->strings, text));
}

// The result lasts until the next use of the scratch text.
static const char *spell_key(struct pprof *pprof, const char *prefix, const char *key)
{
    pprof->text.count = 0;
    buffer_add_text(&pprof->text, prefix);
    buffer_add_text(&pprof->text, key);
    for (size_t i = 0; pprof->dialect.plain_keys && i < pprof->text.count; i++) {
        if (!isalnum(pprof->text.items[i]))
            pprof->text.items[i] = '_';
    }
    return buffer_text(&pprof->text);
}

static void write_value_type(struct pprof *pprof, u32 field, const char *name, const char *unit)
{
    size_t type = protobuf_begin(pprof->bytes, field);
    add_string(pprof, pprof->bytes, VALUE_TYPE_NAME, spell_key(pprof, "", name));
    add_string(pprof, pprof->bytes, VALUE_TYPE_UNIT, unit);
    protobuf_end(pprof->bytes, type);
}

static void write_types(struct pprof *pprof, const struct profile *profile)
{
    const char *measure = profile_measure_name(profile), *unit = unit_weight_name(profile->unit);
    bool is_short = pprof->dialect.types == PPROF_TYPES_BY_MEASURE
                        ? profile->selection.measure == MEASURE_CPU
                        : pprof->dialect.types == PPROF_TYPES_SHORT && !profile->type;
    scoped(memory_free) char *samples =
        is_short ? text_copy("samples") : text_format("%s-samples", measure);
    scoped(memory_free) char *weight =
        text_format("%s%s", measure, is_short || profile->type ? "" : "-time");
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, samples, "count");
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, weight, unit);
    write_value_type(pprof, PROFILE_PERIOD_TYPE, weight, unit);
    protobuf_uint(pprof->bytes, PROFILE_PERIOD, profile_period(profile));
}

static const char *heap_type_name(const struct pprof *pprof, enum heap_value value)
{
    static const char *const of_datadog[HEAP_VALUE_COUNT] = { "alloc-samples", "alloc-space",
                                                              "inuse-objects", "inuse-space" };
    return pprof->dialect.types == PPROF_TYPES_DATADOG ? of_datadog[value] : heap_value_name(value);
}

static void write_heap_types(struct pprof *pprof, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    for (enum heap_value value = 0; value < HEAP_VALUE_COUNT; value++)
        write_value_type(pprof, PROFILE_SAMPLE_TYPE, heap_type_name(pprof, value),
                         heap_value_unit(value));
    write_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
    protobuf_uint(pprof->bytes, PROFILE_PERIOD,
                  recording->sample_types.items[recording->heap_types[HEAP_ALLOCATED]].period);
    add_string(pprof, pprof->bytes, PROFILE_DEFAULT_TYPE,
               heap_type_name(pprof, heap_value_of(profile)));
    if (profile_heap_measure(profile) == HEAP_PEAK)
        add_string(pprof, pprof->bytes, PROFILE_COMMENT,
                   "inuse_objects and inuse_space are those of the heap's peak");
}

// Datadog shows only the types that it knows. A label says what the bytes really are.
static bool poses_as_allocated(const struct pprof *pprof, const struct profile *profile)
{
    return pprof->dialect.types == PPROF_TYPES_DATADOG && !pprof->has_heap &&
           profile->unit == UNIT_BYTES;
}

static void write_header(struct pprof *pprof, const struct profile *profile)
{
    if (pprof->has_heap) {
        write_heap_types(pprof, profile);
    } else if (poses_as_allocated(pprof, profile)) {
        write_value_type(pprof, PROFILE_SAMPLE_TYPE, heap_type_name(pprof, ALLOC_SPACE), "bytes");
        write_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
        protobuf_uint(pprof->bytes, PROFILE_PERIOD, profile_period(profile));
    } else {
        write_types(pprof, profile);
    }
    struct unix_span span = profile_unix_span(profile);
    protobuf_uint(pprof->bytes, PROFILE_TIME, span.start_ns + pprof->dialect.delay_ns);
    protobuf_uint(pprof->bytes, PROFILE_DURATION, span.end_ns - span.start_ns);

    scoped(interner_free) struct interner warnings = { 0 };
    warnings_collect(profile, &warnings);
    for (u32 id = 1; id < interner_count(&warnings); id++)
        add_string(pprof, pprof->bytes, PROFILE_COMMENT, interner_text(&warnings, id));
}

static void add_label(struct pprof *pprof, const char *key, const char *text)
{
    size_t label = protobuf_begin(&pprof->labels, SAMPLE_LABEL);
    add_string(pprof, &pprof->labels, LABEL_KEY, spell_key(pprof, "", key));
    add_string(pprof, &pprof->labels, LABEL_TEXT, text);
    protobuf_end(&pprof->labels, label);
}

static void add_id_label(struct pprof *pprof, const char *key, u32 id)
{
    char text[16];
    snprintf(text, sizeof(text), "%u", id);
    add_label(pprof, key, text);
}

static struct bytes labels_of(struct pprof *pprof, thread_id id)
{
    const struct profile *profile = pprof->table.profile;
    const struct thread_row *thread = &profile->recording->threads.items[id];
    if (pprof->labelled != id) {
        pprof->labelled = id;
        pprof->labels.count = 0;
        const struct process_row *process = &profile->recording->processes.items[thread->process];
        add_id_label(pprof, "process_id", process->pid);
        add_label(pprof, "process name", profile_process_name(profile, thread->process));
        add_id_label(pprof, "thread id", thread->tid);
        add_label(pprof, "thread name", profile_thread_name(profile, id));
        if (poses_as_allocated(pprof, profile))
            add_label(pprof, "measure", profile_measure_name(profile));
        if (process->container)
            add_label(pprof, "container_id", tables_text(profile->tables, process->container));
        if (profile->selection.command_lines && process->command)
            add_label(pprof, "command line", tables_text(profile->tables, process->command));
    }
    return buffer_bytes(&pprof->labels);
}

// A label of the program's gets "label." in front if it is named like one of ours.
static void write_program_label(struct pprof *pprof, struct label label)
{
    static const char *const ours[] = { "process_id",  "process name", "thread id",
                                        "thread name", "container_id", "command line" };
    u32 max_size = pprof->dialect.max_label_size;
    if (max_size && strlen(label.name) + strlen(label.value) > max_size)
        return;
    bool is_taken = pprof->dialect.plain_keys && !isalpha((u8)*label.name);
    for (size_t i = 0; i < array_count(ours); i++)
        is_taken |= text_equal(label.name, spell_key(pprof, "", ours[i]));
    is_taken |=
        poses_as_allocated(pprof, pprof->table.profile) && text_equal(label.name, "measure");
    size_t message = protobuf_begin(pprof->bytes, SAMPLE_LABEL);
    add_string(pprof, pprof->bytes, LABEL_KEY,
               spell_key(pprof, is_taken ? "label." : "", label.name));
    add_string(pprof, pprof->bytes, LABEL_TEXT, label.value);
    protobuf_end(pprof->bytes, message);
}

static void write_values(struct pprof *pprof, const struct labelled_total *labelled)
{
    size_t list = protobuf_begin(pprof->bytes, SAMPLE_VALUES);
    for (enum heap_value value = 0; pprof->has_heap && value < HEAP_VALUE_COUNT; value++)
        buffer_add_varint(pprof->bytes, labelled->heap[value]);
    if (!pprof->has_heap && !poses_as_allocated(pprof, pprof->table.profile))
        buffer_add_varint(pprof->bytes, labelled->total.samples);
    if (!pprof->has_heap)
        buffer_add_varint(pprof->bytes, labelled->total.weight);
    protobuf_end(pprof->bytes, list);
}

static u64 location_at(struct pprof *pprof, u32 frame, u64 elf_addr)
{
    if (!elf_addr) {
        pprof->frame_is_location[frame] = true;
        return frame;
    }
    u64 *id = map_insert(&pprof->instructions, (u64[]){ frame, elf_addr }, NULL);
    return *id = *id ?: pprof->table.frames.count + pprof->instructions.count;
}

static void write_sample(struct pprof *pprof, const struct labelled_total *labelled,
                         struct label_list program_labels)
{
    const struct stack_total *total = &labelled->total;
    const struct stack_table *table = &pprof->table;
    size_t sample = protobuf_begin(pprof->bytes, PROFILE_SAMPLE);
    size_t list = protobuf_begin(pprof->bytes, SAMPLE_LOCATIONS);
    bool is_host = false;
    u64 elf_addr = labelled->elf_addr;
    for (u32 id = table->by_stack_id.items[total->stack]; id; id = table->stacks.items[id].parent) {
        u32 frame = table->stacks.items[id].frame;
        if (!is_host)
            buffer_add_varint(pprof->bytes, location_at(pprof, frame, elf_addr));
        elf_addr = 0;
        is_host = table->frames.items[frame].host;
    }
    protobuf_end(pprof->bytes, list);
    write_values(pprof, labelled);

    struct bytes labels = labels_of(pprof, total->thread);
    buffer_add(pprof->bytes, labels.data, labels.size);
    if (pprof->dialect.max_program_labels)
        program_labels.count = min_u64(program_labels.count, pprof->dialect.max_program_labels);
    for (size_t i = 0; i < program_labels.count; i++)
        write_program_label(pprof, program_labels.items[i]);
    protobuf_end(pprof->bytes, sample);
    output_drain(pprof->out);
}

// Writes the mapping at its first use. It claims to have everything, or pprof would look for the
// file and name the locations by their addresses, of which a caller's is 0. To span all memory
// tells pprof that those are the file's own.
static u32 mapping_of(struct pprof *pprof, module_id module)
{
    const struct tables *tables = pprof->table.profile->tables;
    u32 *id = &pprof->mapping_ids.items[module];
    if (!module || *id)
        return *id;
    *id = ++pprof->mapping_count;
    struct module_row row = tables->modules.items[module];
    size_t mapping = protobuf_begin(pprof->bytes, PROFILE_MAPPING);
    protobuf_uint(pprof->bytes, MAPPING_ID, *id);
    if (pprof->instructions.count)
        protobuf_uint(pprof->bytes, MAPPING_LIMIT, UINT64_MAX);
    add_string(pprof, pprof->bytes, MAPPING_FILE, tables_text(tables, row.path));
    add_string(pprof, pprof->bytes, MAPPING_BUILD_ID, tables_text(tables, row.build_id));
    for (u32 field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES; field++)
        protobuf_uint(pprof->bytes, field, true);
    protobuf_end(pprof->bytes, mapping);
    return *id;
}

// Writes the function at its first use. It gets no system name: given one that equals the name,
// pprof takes both for C++ and drops whatever is in brackets, as in "<module>".
static u32 function_of(struct pprof *pprof, u32 frame)
{
    struct table_frame row = pprof->table.frames.items[frame];
    struct function_row function = stack_table_function(&pprof->table, frame);
    u32 *id = map_insert(&pprof->function_ids, (u32[]){ row.function, row.file }, NULL);
    if (*id)
        return *id;
    *id = (u32)pprof->function_ids.count;

    size_t message = protobuf_begin(pprof->bytes, PROFILE_FUNCTION);
    protobuf_uint(pprof->bytes, FUNCTION_ID, *id);
    add_string(pprof, pprof->bytes, FUNCTION_NAME,
               function.kind == FUNCTION_MANAGED
                   ? stack_table_name(&pprof->table, frame)
                   : stack_table_label(&pprof->table, frame, &pprof->text));
    add_string(pprof, pprof->bytes, FUNCTION_FILE,
               tables_text(pprof->table.profile->tables, row.file));
    protobuf_uint(pprof->bytes, FUNCTION_START_LINE, function.first_line);
    protobuf_end(pprof->bytes, message);
    return *id;
}

static void write_location(struct pprof *pprof, const u32_vector *functions, u64 id, u32 innermost,
                           u64 elf_addr)
{
    const struct table_frame *frames = pprof->table.frames.items;
    u32 mapping = mapping_of(pprof, stack_table_function(&pprof->table, innermost).module);
    size_t location = protobuf_begin(pprof->bytes, PROFILE_LOCATION);
    protobuf_uint(pprof->bytes, LOCATION_ID, id);
    if (mapping)
        protobuf_uint(pprof->bytes, LOCATION_MAPPING, mapping);
    if (elf_addr)
        protobuf_uint(pprof->bytes, LOCATION_ADDRESS, elf_addr);
    for (u32 frame = innermost; frame; frame = frames[frame].host) {
        size_t line = protobuf_begin(pprof->bytes, LOCATION_LINE);
        protobuf_uint(pprof->bytes, LINE_FUNCTION, functions->items[frame]);
        protobuf_uint(pprof->bytes, LINE_NUMBER, frames[frame].line);
        protobuf_end(pprof->bytes, line);
    }
    protobuf_end(pprof->bytes, location);
}

// pprof takes the first mapping for the program's, and so for the file that a user names.
static void write_program_mapping(struct pprof *pprof)
{
    const struct profile *profile = pprof->table.profile;
    struct stack_total heaviest = { 0 };
    for (size_t i = 0; i < profile->totals.count; i++) {
        if (profile->totals.items[i].weight > heaviest.weight)
            heaviest = profile->totals.items[i];
    }
    const struct tables *tables = profile->tables;
    for (stack_id id = heaviest.stack; id; id = tables->stacks.items[id].parent) {
        function_id function = tables->frames.items[tables->stacks.items[id].frame].function;
        if (profile_is_program_code(profile, function))
            mapping_of(pprof, tables->functions.items[function].module);
    }
}

static void write_locations(struct pprof *pprof)
{
    write_program_mapping(pprof);
    scoped(vector_release) u32_vector functions = { 0 }; // By frame.
    vector_resize(&functions, pprof->table.frames.count);
    for (u32 id = 1; id < functions.count; id++) {
        output_drain(pprof->out);
        functions.items[id] = function_of(pprof, id);
        if (pprof->frame_is_location[id])
            write_location(pprof, &functions, id, id, 0);
    }
    for (struct map_entry entry = { 0 }; map_next(&pprof->instructions, &entry);) {
        const u64 *key = entry.key;
        output_drain(pprof->out);
        write_location(pprof, &functions, *(u64 *)entry.value, (u32)key[0], key[1]);
    }
}

static void pprof_free(struct pprof *pprof)
{
    stack_table_free(&pprof->table);
    interner_free(&pprof->strings);
    map_free(&pprof->function_ids);
    map_free(&pprof->instructions);
    vector_free(&pprof->mapping_ids);
    free(pprof->frame_is_location);
    buffer_free(&pprof->labels);
    buffer_free(&pprof->text);
}

void pprof_write_with(const struct profile *profile, struct labelled_totals *totals,
                      struct pprof_dialect dialect, struct output *out)
{
    scoped(pprof_free) struct pprof pprof = {
        .dialect = dialect,
        .has_heap = totals->has_heap,
        .out = out,
        .bytes = &out->buffer,
        .function_ids = map_of(u32[2], u32),
        .instructions = map_of(u64[2], u64),
    };
    stack_table_build(&pprof.table, profile, DETAIL_FULL);
    vector_resize(&pprof.mapping_ids, profile->tables->modules.count);
    pprof.frame_is_location = alloc_zeroed(pprof.table.frames.count, sizeof(bool));

    write_header(&pprof, profile);
    for (size_t i = 0; i < totals->list.count; i++)
        write_sample(&pprof, &totals->list.items[i], labelled_totals_labels(totals, i));
    write_locations(&pprof);
    for (u32 id = 0; id < interner_count(&pprof.strings); id++) {
        protobuf_bytes(pprof.bytes, PROFILE_STRING, interner_bytes(&pprof.strings, id));
        output_drain(out);
    }
}

struct error *pprof_write(const struct profile *profile, struct output *out)
{
    if (profile_heap_measure(profile)) {
        scoped(heap_totals_free) struct heap_totals heap;
        struct error *err = heap_totals_build(&heap, profile);
        if (!err)
            pprof_write_with(&heap.profile, &heap.totals, (struct pprof_dialect){ 0 }, out);
        return err;
    }
    scoped(labelled_totals_free) struct labelled_totals totals;
    labelled_totals_build_by_address(&totals, profile);
    pprof_write_with(profile, &totals, (struct pprof_dialect){ 0 }, out);
    return NULL;
}
