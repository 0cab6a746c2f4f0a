#include "dump/dumper.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/stack/symbolizer_jit.h"
#include "dump/deadlocks.h"
#include "dump/tasks.h"
#include "target/proc/libc_threads.h"

struct error *dumper_open(struct dumper *dumper, const struct dump_options *options,
                          struct dump *out)
{
    *dumper = (struct dumper){ out, options, memfd_create("dump", MFD_CLOEXEC), NULL, NULL };
    if (dumper->recording_fd < 0)
        return error_from_errno("memfd_create");
    struct session session = { .engine = "dump", .rate_hz = 1, .cpu_count = 1 };
    dumper->writer = writer_new(dumper->recording_fd, "the dump", &session);
    dumper->collector =
        collector_new(dumper->writer, &(struct collector_options){ .start_ns = clock_now_ns() });
    collector_lock(dumper->collector);
    return NULL;
}

void dumper_close(struct dumper *dumper)
{
    if (!dumper->collector)
        return;
    collector_unlock(dumper->collector);
    collector_free(dumper->collector);
    writer_free(dumper->writer);
    fd_close(&dumper->recording_fd);
}

struct snapshot dumper_snapshot(struct dumper *dumper, struct memory *memory)
{
    return (struct snapshot){
        .collector = dumper->collector,
        .options = dumper->options,
        .texts = &dumper->dump->texts,
        .memory = memory,
    };
}

static const char *keep_part(struct dump *dump, const char *text, size_t size)
{
    return interner_text(&dump->texts, interner_add(&dump->texts, text, size));
}

static const char *keep(struct dump *dump, const char *text)
{
    return keep_part(dump, text ? text : "", text ? strlen(text) : 0);
}

void dumper_warn(struct dumper *dumper, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *text = text_vformat(format, args);
    va_end(args);
    struct dump *dump = dumper->dump;
    const char *warning = keep(dump, text);
    for (size_t i = 0; i < dump->warnings.count; i++) {
        if (dump->warnings.items[i] == warning)
            return;
    }
    vector_push(&dump->warnings, warning);
}

// Leaves in `view->locals` those of the frames that the join has kept, in their order.
static void follow_join(struct view *view, const joined_frames *joined)
{
    __typeof__(view->locals) all = view->locals;
    view->locals = (__typeof__(all)){ 0 };
    for (size_t i = 0; all.count && i < joined->count; i++) {
        if (joined->items[i].kind != JOINED_PYTHON)
            continue;
        vector_push(&view->locals, all.items[joined->items[i].index]);
        all.items[joined->items[i].index] = (python_locals){ 0 };
    }
    for (size_t i = 0; i < all.count; i++)
        vector_free(&all.items[i]);
    vector_free(&all);
}

static void cut_untrusted_frames(struct snapshot *snapshot, struct native_stack *native)
{
    size_t trusted = symbolizer_jit_trusted_frames(
        &snapshot->collector->processes, snapshot->process, snapshot->live_tid,
        native->frames.items, native->frames.count, snapshot->time_ns);
    if (trusted < native->frames.count) {
        native->frames.count = trusted;
        native->end = END_NO_FRAME_POINTER;
    }
}

static void queue_sample(struct collector *collector, struct snapshot *snapshot, struct view *view)
{
    struct process *process = snapshot->process;
    cut_untrusted_frames(snapshot, &view->native);
    struct raw_sample raw = {
        .time_ns = snapshot->time_ns,
        .pid = process->pid,
        .tid = snapshot->live_tid,
        .walked_python = process->python,
        .python = view->python.frames.items,
        .python_count = view->python.frames.count,
        .python_outcome = view->python.outcome,
        .memory = snapshot->live_tid ? &view->memory.memory : snapshot->memory,
    };
    struct pending_queue *queue = &collector->symbolizer.queue;
    size_t first_frame = queue->frames.count;
    struct sample sample = { 0 };
    stack_builder_add(&collector->builder, process, &raw, &view->native, &sample);
    follow_join(view, &collector->builder.joined);
    sample.thread = process_table_thread_id(&collector->processes, process,
                                            process_thread(process, view->tid, 0));
    vector_push(&queue->samples, (struct pending_sample){
                                     .sample = sample,
                                     .process = process,
                                     .monotonic_ns = snapshot->time_ns,
                                     .frame_count = queue->frames.count - first_frame,
                                 });
}

// Each line is like "[<0>] futex_wait+0x6b/0x110".
static void add_kernel_frames(struct dump *dump, struct view *view, struct dump_thread *thread)
{
    for (const char *at = buffer_text(&view->kernel); (at = strstr(at, "] "));) {
        at += 2;
        const char *name = keep_part(dump, at, strcspn(at, "+\n"));
        vector_push(&thread->frames,
                    (struct dump_frame){ FUNCTION_KERNEL, name, "", "", .module = "[kernel]" });
        at += strcspn(at, "\n");
    }
}

static struct dump_frame frame_of(struct dump *dump, const struct tables *tables, frame_id id)
{
    struct frame_row frame = tables->frames.items[id];
    struct function_row function = tables->functions.items[frame.function];
    const char *file = keep(dump, tables_text(tables, frame.file));
    return (struct dump_frame){
        .kind = function.kind,
        .name = keep(dump, tables_text(tables, function.name)),
        .file = file,
        .short_file = function.short_file ? keep(dump, tables_text(tables, function.short_file))
                                          : text_base_name(file),
        .module = keep(dump, tables_text(tables, tables->modules.items[function.module].path)),
        .line = frame.line,
        .is_inlined = frame.flags & FRAME_INLINED,
    };
}

static bool is_shown(enum frames_shown shown, struct function_row function, bool has_python)
{
    if (shown == FRAMES_PYTHON)
        return function.kind == FUNCTION_MANAGED || function.kind == FUNCTION_MARK;
    return shown == FRAMES_ALL || !has_python || !(function.flags & FUNCTION_PLUMBING);
}

static const char *problem_of(const struct snapshot *snapshot, const struct view *view,
                              enum stack_end end)
{
    if (view->problem || end == END_ROOT)
        return view->problem;
    if ((end == END_FRAME_SIZE_UNKNOWN || end == END_NO_UNWIND_INFO) &&
        view->start.known != ALL_REGISTERS)
        return "unwinding needs more registers than a blocked thread shows without --pause";
    if (end == END_COPY_EXHAUSTED && !snapshot->live_tid)
        return "the core lacks this part of the stack";
    return stack_end_reason(end);
}

static void add_frames(struct dumper *dumper, const struct tables *tables,
                       const struct sample *sample, struct view *view, struct dump_thread *thread)
{
    enum frames_shown shown = dumper->options->frames;
    if (shown != FRAMES_PYTHON)
        add_kernel_frames(dumper->dump, view, thread);
    size_t python_count = 0;
    for (stack_id stack = sample->stack; stack; stack = tables->stacks.items[stack].parent) {
        frame_id id = tables->stacks.items[stack].frame;
        struct dump_frame frame = frame_of(dumper->dump, tables, id);
        struct stack_row caller = tables->stacks.items[tables->stacks.items[stack].parent];
        frame.is_entry = frame.kind != FUNCTION_MANAGED ||
                         tables_frame_function(tables, caller.frame).kind != FUNCTION_MANAGED;
        if (frame.kind == FUNCTION_MANAGED && python_count < view->locals.count) {
            frame.locals = view->locals.items[python_count];
            view->locals.items[python_count++] = (python_locals){ 0 };
        }
        if (is_shown(shown, tables_frame_function(tables, id), sample->managed == MANAGED_INSIDE))
            vector_push(&thread->frames, frame);
    }
}

static void add_threads(struct dumper *dumper, struct snapshot *snapshot, struct dump_process *out)
{
    struct python *python = snapshot->process->python;
    scoped(cached_memory_clear) struct cached_memory memory = cached_memory_of(snapshot->memory);
    for (size_t i = 0; i < snapshot->views.count; i++) {
        const struct view *view = &snapshot->views.items[i];
        const char *name = python && view->python.outcome.found
                               ? python_thread_name(python, &memory.memory, view->thread_pointer)
                               : NULL;
        vector_push(&out->threads, (struct dump_thread){
                                       .tid = view->tid,
                                       .pthread_id = view->thread_pointer,
                                       .name = keep(dumper->dump, name ? name : view->comm),
                                       .state = view->state,
                                       .is_active = view->is_active,
                                   });
    }
}

// The snapshot's samples are the last in the recording, in the order of its views.
static struct error *read_back(struct dumper *dumper, struct snapshot *snapshot,
                               struct dump_process *out)
{
    scoped(memory_free) char *path = text_format("/proc/self/fd/%d", dumper->recording_fd);
    scoped(recording_release) struct recording *recording = NULL;
    struct error *err = recording_open((const char *const[]){ path }, 1, &recording);
    if (err)
        return err;
    for (size_t i = 0; i < recording->first_reader_note; i++)
        dumper_warn(dumper, "%s", tables_text(&recording->tables, recording->notes.items[i]));

    scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
    size_t index = 0;
    for (struct sample sample; index < out->threads.count && sample_reader_next(&in, &sample);) {
        struct thread_row row = recording->threads.items[sample.thread];
        if (row.tid != out->threads.items[index].tid ||
            recording->processes.items[row.process].pid != out->pid)
            continue;
        struct view *view = &snapshot->views.items[index];
        struct dump_thread *thread = &out->threads.items[index++];
        thread->problem = problem_of(snapshot, view, sample.end);
        add_frames(dumper, &recording->tables, &sample, view, thread);
        waits_check_with_stack(view, &recording->tables, sample.stack);
    }
    return NULL;
}

// The C library's lines, where they are installed, take longer to decompress than all the rest of a
// dump, and say little.
static void omit_needless_lines(struct dumper *dumper)
{
    const struct modules *modules = &dumper->collector->modules;
    enum frames_shown shown = dumper->options->frames;
    for (size_t i = 0; i < modules->all.count && shown != FRAMES_ALL; i++) {
        struct module *module = modules->all.items[i];
        if (module->elf && (shown == FRAMES_PYTHON || pthread_is_library(module->path)))
            symbols_omit_lines(module->symbols);
    }
}

struct error *dumper_add(struct dumper *dumper, struct snapshot *snapshot,
                         const struct source_access *access)
{
    struct dump *dump = dumper->dump;
    const struct process *process = snapshot->process;
    const struct module *python = process->python_module;
    vector_push(&dump->processes,
                (struct dump_process){
                    .pid = process->pid,
                    .ppid = process->ppid,
                    .command = keep(dump, process->command),
                    .exe = keep(dump, process->program ? process->program : process->exe),
                    .runtime = keep(dump, python ? python_file_runtime(python->python) : "native"),
                });
    struct dump_process *out = &vector_last(&dump->processes);

    for (size_t i = 0; i < snapshot->views.count; i++)
        queue_sample(dumper->collector, snapshot, &snapshot->views.items[i]);
    add_threads(dumper, snapshot, out);
    tasks_add(dumper, snapshot, out);
    omit_needless_lines(dumper);
    collector_name(dumper->collector);
    struct error *err = writer_flush(dumper->writer, 0, (struct losses){ 0 }, true);
    if (!err)
        err = read_back(dumper, snapshot, out);
    if (err)
        return err;
    waits_connect(snapshot, out);
    source_lines_add(out, access, &dump->texts);
    return NULL;
}

void dump_free(struct dump *dump)
{
    for (size_t i = 0; i < dump->processes.count; i++) {
        struct dump_process *process = &dump->processes.items[i];
        for (size_t j = 0; j < process->threads.count; j++) {
            struct dump_thread *thread = &process->threads.items[j];
            for (size_t k = 0; k < thread->frames.count; k++)
                vector_free(&thread->frames.items[k].locals);
            vector_free(&thread->frames);
            for (size_t k = 0; k < thread->tasks.count; k++)
                vector_free(&thread->tasks.items[k].frames);
            vector_free(&thread->tasks);
        }
        vector_free(&process->threads);
    }
    vector_free(&dump->processes);
    vector_free(&dump->warnings);
    interner_free(&dump->texts);
}
