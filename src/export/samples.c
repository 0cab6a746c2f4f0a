// Every sample as text: a line of key=value pairs, a line for each frame from the innermost on, and
// an empty line. docs/reports.md describes it.
#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "export/format.h"

// What is said of a thread or a frame is spelled once, at first use.
struct spellings {
    const struct profile *profile;
    struct arena arena;
    struct bytes *threads;
    struct bytes *frames;
    struct buffer text;
    struct buffer scratch;
};

static void spellings_free(struct spellings *spellings)
{
    arena_free(&spellings->arena);
    free(spellings->threads);
    free(spellings->frames);
    buffer_free(&spellings->text);
    buffer_free(&spellings->scratch);
}

static struct bytes keep_text(struct spellings *spellings)
{
    size_t size = spellings->text.count;
    spellings->text.count = 0;
    return (struct bytes){ (u8 *)arena_text(&spellings->arena, spellings->text.items, size), size };
}

static void move_text(struct spellings *spellings, struct buffer *out)
{
    buffer_add(out, spellings->text.items, spellings->text.count);
    spellings->text.count = 0;
}

static void add_quoted(struct spellings *spellings, const char *key, const char *value)
{
    buffer_printf(&spellings->text, " %s=\"", key);
    spellings->scratch.count = 0;
    text_add_printable(&spellings->scratch, value);
    text_add_replacing(&spellings->text, buffer_bytes(&spellings->scratch), '"', "\\x22");
    buffer_add_byte(&spellings->text, '"');
}

static struct bytes spell_thread(struct spellings *spellings, thread_id id)
{
    const struct profile *profile = spellings->profile;
    const struct thread_row *thread = &profile->recording->threads.items[id];
    const struct process_row *process = &profile->recording->processes.items[thread->process];
    buffer_printf(&spellings->text, " pid=%u", process->pid);
    if (process->inner_pid)
        buffer_printf(&spellings->text, " inner_pid=%u", process->inner_pid);
    buffer_printf(&spellings->text, " tid=%u", thread->tid);
    if (thread->inner_tid)
        buffer_printf(&spellings->text, " inner_tid=%u", thread->inner_tid);
    add_quoted(spellings, "process", profile_process_name(profile, thread->process));
    add_quoted(spellings, "thread", tables_text(profile->tables, thread->name));
    return keep_text(spellings);
}

static struct bytes spell_frame(struct spellings *spellings, frame_id id)
{
    const struct profile *profile = spellings->profile;
    struct frame_row frame = profile->tables->frames.items[id];
    struct function_row function = tables_frame_function(profile->tables, id);
    struct buffer *text = &spellings->text;

    spellings->scratch.count = 0;
    profile_frame_label(profile, id, &spellings->scratch);
    buffer_add_byte(text, '\t');
    text_add_printable(text, buffer_text(&spellings->scratch));
    buffer_add_byte(text, '\t');
    text_add_printable(text, function_kind_text(profile->tables, function));
    buffer_add_byte(text, '\t');
    if (function.kind != FUNCTION_MANAGED)
        text_add_printable(text, profile_function_module(profile, frame.function));
    buffer_add_byte(text, '\t');
    text_add_printable(text, tables_text(profile->tables, frame.file));
    if (frame.file && frame.line)
        buffer_printf(text, ":%u", frame.line);
    if (frame.flags & FRAME_INLINED)
        buffer_add_text(text, "\tinlined");
    while (vector_last(text) == '\t')
        text->count--;
    buffer_add_byte(text, '\n');
    return keep_text(spellings);
}

// That of its innermost managed frame, or else of its process's first runtime.
static struct language language_of_sample(struct spellings *spellings, const struct sample *sample)
{
    const struct recording *recording = spellings->profile->recording;
    const struct tables *tables = &recording->tables;
    for (stack_id id = sample->stack; id; id = tables->stacks.items[id].parent) {
        struct function_row function =
            tables_frame_function(tables, tables->stacks.items[id].frame);
        if (function.kind == FUNCTION_MANAGED)
            return language_of(tables, function);
    }
    process_id process = recording->threads.items[sample->thread].process;
    const char *runtime = tables_text(tables, recording->processes.items[process].runtime);
    const char *version = strchr(runtime, ' ');
    if (!version)
        return recording_language(recording);
    spellings->scratch.count = 0;
    buffer_add(&spellings->scratch, runtime, (size_t)(version - runtime));
    return language_named(buffer_text(&spellings->scratch));
}

static void add_trust(struct buffer *out, struct spellings *spellings, const struct sample *sample)
{
    static const char *const gil_states[GIL_STATE_COUNT] = {
        [GIL_UNKNOWN] = "unknown",
        [GIL_THIS_THREAD] = "held by this thread",
        [GIL_OTHER_THREAD] = "held by another thread",
        [GIL_NOBODY] = "held by none",
        [GIL_NOT_INITIALISED] = "not initialised",
        [GIL_UNREADABLE] = "unreadable",
        [GIL_DISABLED] = "disabled",
        [GIL_AWAITED] = "awaited by this thread",
    };
    static const char *const matches[THREAD_MATCH_COUNT] = { "\"not found\"", "match", "mismatch" };

    buffer_add_text(out, " status=");
    buffer_add_text(out, stack_status_name(stack_end_status(sample->end)));
    if (sample->end != END_ROOT)
        buffer_printf(out, " reason=\"%s\"",
                      recording_end_reason(spellings->profile->recording, sample->end).text);
    if (sample->managed == MANAGED_ABSENT)
        return;
    buffer_add_text(out, sample->managed == MANAGED_INSIDE ? " place=\"in " : " place=\"outside ");
    buffer_add_text(out, language_of_sample(spellings, sample).title);
    buffer_add_text(out, "\" gil=\"");
    buffer_add_text(out, gil_states[sample->gil]);
    buffer_add_text(out, "\" thread_state=");
    buffer_add_text(out, matches[sample->state_match]);
    buffer_add_text(out, " pthread_id=");
    buffer_add_text(out, matches[sample->pthread_match]);
}

static void add_task(struct buffer *out, struct spellings *spellings, const struct sample *sample)
{
    if (sample->task) {
        scoped(buffer_free) struct buffer label = { 0 };
        profile_function_label(spellings->profile, sample->task, &label);
        add_quoted(spellings, "task", buffer_text(&label));
        move_text(spellings, out);
    }
    if (sample->suspended_tasks)
        buffer_printf(out, " suspended_tasks=%u", sample->suspended_tasks);
}

// A label's name is the program's, so it goes inside the quotes.
static void add_labels(struct buffer *out, struct spellings *spellings, struct label_list labels)
{
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        if (text_equal(label.name, ZONE_LABEL_NAME)) {
            add_quoted(spellings, "zone", label.value);
        } else {
            scoped(memory_free) char *pair = text_format("%s=%s", label.name, label.value);
            add_quoted(spellings, "label", pair);
        }
    }
    move_text(spellings, out);
}

static void add_weight(struct buffer *out, struct spellings *spellings, u64 weight)
{
    const struct profile *profile = spellings->profile;
    buffer_add_text(out, " weight=");
    if (!profile->type) {
        buffer_add_decimal(out, weight / NS_PER_US, 6);
        return;
    }
    buffer_add_decimal(out, weight, profile->unit == UNIT_NANOSECONDS ? 9 : 0);
    buffer_printf(out, " unit=%s", unit_name(profile->unit));
    add_quoted(spellings, "type", profile_measure_name(profile));
    move_text(spellings, out);
}

static void add_state(struct buffer *out, const struct recording *recording,
                      const struct sample *sample)
{
    buffer_add_text(out, " state=\"");
    buffer_add_text(out, thread_state_name(sample->state));
    buffer_add_byte(out, '"');
    if (sample->waker_kind == WAKER_UNKNOWN)
        return;
    buffer_add_text(out, " waker=");
    if (sample->waker_kind == WAKER_THREAD)
        buffer_add_decimal(out, recording->threads.items[sample->waker].tid, 0);
    else
        buffer_add_text(out, waker_kind_name(sample->waker_kind));
}

static void add_sample(struct buffer *out, struct spellings *spellings, const struct sample *sample,
                       struct label_list labels)
{
    buffer_add_text(out, "time=");
    buffer_add_decimal(out, sample->time_ns / NS_PER_US, 6);
    struct bytes *thread = &spellings->threads[sample->thread];
    if (!thread->size)
        *thread = spell_thread(spellings, sample->thread);
    buffer_add(out, thread->data, thread->size);
    buffer_add_text(out, " cpu=");
    buffer_add_decimal(out, sample->cpu, 0);
    if (sample->elf_addr)
        buffer_printf(out, " address=0x%" PRIx64, sample->elf_addr);
    add_task(out, spellings, sample);
    add_labels(out, spellings, labels);
    add_weight(out, spellings, sample->weight);
    add_state(out, spellings->profile->recording, sample);
    add_trust(out, spellings, sample);
    buffer_add_byte(out, '\n');

    const struct stack_row *stacks = spellings->profile->tables->stacks.items;
    for (stack_id stack = sample->stack; stack; stack = stacks[stack].parent) {
        struct bytes *frame = &spellings->frames[stacks[stack].frame];
        if (!frame->size)
            *frame = spell_frame(spellings, stacks[stack].frame);
        buffer_add(out, frame->data, frame->size);
    }
    buffer_add_byte(out, '\n');
}

struct error *samples_write(const struct profile *profile, struct output *out)
{
    scoped(spellings_free) struct spellings spellings = {
        .profile = profile,
        .threads = alloc_zeroed(profile->recording->threads.count, sizeof(struct bytes)),
        .frames = alloc_zeroed(profile->tables->frames.count, sizeof(struct bytes)),
    };
    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(profile);
    for (struct sample sample; !out->failure && profile_reader_next(&in, &sample);) {
        add_sample(&out->buffer, &spellings, &sample, profile_reader_labels(&in));
        output_drain(out);
    }
    return NULL;
}
