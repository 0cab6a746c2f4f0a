#include "dump/dumper.h"

#include <sys/mman.h>

#include "analysis/stack_filter.h"
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "dump/deadlocks.h"
#include "dump/tasks.h"
#include "recording/language.h"
#include "target/memory/copied_memory.h"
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
    return interner_keep(&dump->texts, text, size);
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

// Leaves in `capture->locals` those of the frames that the merge has kept, in their order.
static void follow_merge(const struct snapshot *snapshot, struct thread_capture *capture,
                         const merged_frames *merged)
{
    __typeof__(capture->locals) all = capture->locals;
    capture->locals = (__typeof__(all)){ 0 };
    struct layered_memory memory = layered_memory_of(&capture->memory.memory, snapshot->memory);
    for (size_t i = 0; all.count && i < merged->count; i++) {
        struct merged_frame frame = merged->items[i];
        if (frame.kind != MERGED_MANAGED)
            continue;
        struct runtime *runtime = runtime_set_find(snapshot->process->runtimes, frame.runtime);
        struct managed_symbol symbol = { 0 };
        runtime->ops->symbolize(runtime, &memory.memory,
                                &capture->managed.frames.items[frame.index], &symbol);
        vector_push(&capture->locals, (struct frame_locals){ symbol.first_line, symbol.line,
                                                             all.items[frame.index].variables });
        all.items[frame.index].variables = (local_variables){ 0 };
    }
    for (size_t i = 0; i < all.count; i++)
        vector_free(&all.items[i].variables);
    vector_free(&all);
}

static void add_sample(struct snapshot *snapshot, struct thread_capture *capture)
{
    struct raw_sample raw = capture_sample(snapshot, capture);
    follow_merge(
        snapshot, capture,
        collector_add_snapshot(snapshot->collector, snapshot->process, &raw, &capture->native));
    collector_name(snapshot->collector);
}

// Each line is like "[<0>] futex_wait+0x6b/0x110".
static void add_kernel_frames(struct dump *dump, struct thread_capture *capture,
                              struct dump_thread *thread)
{
    for (const char *at = buffer_text(&capture->kernel); (at = strstr(at, "] "));) {
        at += 2;
        const char *name = keep_part(dump, at, strcspn(at, "+\n"));
        vector_push(&thread->frames, (struct dump_frame){ FUNCTION_KERNEL, "kernel", name, "", "",
                                                          .module = "[kernel]" });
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
        .kind_text = keep(dump, function_kind_text(tables, function)),
        .name = keep(dump, tables_text(tables, function.name)),
        .file = file,
        .short_file = function.short_file ? keep(dump, tables_text(tables, function.short_file))
                                          : text_base_name(file),
        .module = keep(dump, tables_text(tables, tables->modules.items[function.module].path)),
        .line = frame.line,
        .is_inlined = frame.flags & FRAME_INLINED,
    };
}

static const char *problem_of(struct dump *dump, const struct snapshot *snapshot,
                              const struct thread_capture *capture, enum stack_end end)
{
    if (capture->problem || end == END_ROOT)
        return capture->problem;
    if ((end == END_FRAME_SIZE_UNKNOWN || end == END_LINK_UNKNOWN || end == END_NO_UNWIND_INFO) &&
        capture->start.known != ALL_REGISTERS)
        return "unwinding needs more registers than a blocked thread shows without --pause";
    if (end == END_COPY_EXHAUSTED && !snapshot->live_tid)
        return "the core lacks this part of the stack";
    const struct runtime_set *runtimes = snapshot->process->runtimes;
    const char *language =
        runtime_set_configs(runtimes)->count == 1 ? runtimes->items[0]->ops->name : "";
    return keep(dump, stack_end_phrase(end, language_named(language).title).text);
}

// Compiled code that has been led back to its source is managed too, but was not walked as such.
static local_variables take_locals(struct thread_capture *capture, size_t *next,
                                   struct function_row function, u32 line)
{
    struct frame_locals *locals =
        *next < capture->locals.count ? &capture->locals.items[*next] : NULL;
    if (!locals || function.kind != FUNCTION_MANAGED || locals->first_line != function.first_line ||
        locals->line != line)
        return (local_variables){ 0 };
    local_variables variables = locals->variables;
    locals->variables = (local_variables){ 0 };
    ++*next;
    return variables;
}

static void add_frames(struct dumper *dumper, const struct tables *tables,
                       const struct sample *sample, struct thread_capture *capture,
                       struct dump_thread *thread)
{
    enum frames_shown shown = dumper->options->frames;
    if (!frames_language(shown))
        add_kernel_frames(dumper->dump, capture, thread);
    size_t next_locals = 0;
    for (stack_id stack = sample->stack; stack; stack = tables->stacks.items[stack].parent) {
        frame_id id = tables->stacks.items[stack].frame;
        struct dump_frame frame = frame_of(dumper->dump, tables, id);
        struct stack_row caller = tables->stacks.items[tables->stacks.items[stack].parent];
        frame.is_entry = frame.kind != FUNCTION_MANAGED ||
                         tables_frame_function(tables, caller.frame).kind != FUNCTION_MANAGED;
        struct function_row function = tables_frame_function(tables, id);
        frame.locals = take_locals(capture, &next_locals, function, frame.line);
        if (stack_filter_hides(tables, shown, sample->managed == MANAGED_INSIDE, function))
            vector_free(&frame.locals);
        else
            vector_push(&thread->frames, frame);
    }
}

static void add_threads(struct dumper *dumper, struct snapshot *snapshot, struct dump_process *out)
{
    scoped(cached_memory_clear) struct cached_memory memory = cached_memory_of(snapshot->memory);
    for (size_t i = 0; i < snapshot->captures.count; i++) {
        const struct thread_capture *capture = &snapshot->captures.items[i];
        struct managed_walks walks = managed_stack_walks(&capture->managed);
        const char *name =
            managed_walks_know_thread(&walks) || runtime_set_has_jit(snapshot->process->runtimes)
                ? runtime_set_thread_name(snapshot->process->runtimes, &memory.memory,
                                          capture->thread_pointer)
                : NULL;
        vector_push(&out->threads, (struct dump_thread){
                                       .tid = capture->tid,
                                       .pthread_id = capture->thread_pointer,
                                       .name = keep(dumper->dump, name ? name : capture->comm),
                                       .state = capture->state,
                                       .is_active = capture->is_active,
                                   });
    }
}

// The snapshot's samples are the last in the recording, in the order of its captures.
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
        struct thread_capture *capture = &snapshot->captures.items[index];
        struct dump_thread *thread = &out->threads.items[index++];
        thread->problem = problem_of(dumper->dump, snapshot, capture, sample.end);
        add_frames(dumper, &recording->tables, &sample, capture, thread);
        waits_check_with_stack(snapshot, capture, &recording->tables, sample.stack);
    }
    return NULL;
}

// The C library's lines, where they are installed, take longer to decompress than all the rest of a
// dump, and say little.
static void omit_needless_lines(struct dumper *dumper)
{
    const struct modules *modules = collector_modules(dumper->collector);
    enum frames_shown shown = dumper->options->frames;
    for (size_t i = 0; i < modules->all.count && shown != FRAMES_ALL; i++) {
        struct module *module = modules->all.items[i];
        if (module->elf && (frames_language(shown) || pthread_is_library(module->path)))
            symbols_omit_lines(module->symbols);
    }
}

struct error *dumper_add(struct dumper *dumper, struct snapshot *snapshot,
                         const struct source_access *access)
{
    struct dump *dump = dumper->dump;
    const struct process *process = snapshot->process;
    vector_push(&dump->processes,
                (struct dump_process){
                    .pid = process->pid,
                    .ppid = process->ppid,
                    .command = keep(dump, process->command),
                    .exe = keep(dump, process->program ? process->program : process->exe),
                    .runtime = keep(dump, process_runtime_titles(process)),
                });
    struct dump_process *out = &vector_last(&dump->processes);

    add_threads(dumper, snapshot, out);
    tasks_add(dumper, snapshot, out);
    omit_needless_lines(dumper);
    for (size_t i = 0; i < snapshot->captures.count; i++)
        add_sample(snapshot, &snapshot->captures.items[i]);
    struct error *err = writer_flush(dumper->writer, 0, (struct losses){ 0 }, true);
    if (!err)
        err = read_back(dumper, snapshot, out);
    if (err)
        return err;
    waits_connect(snapshot, out);
    source_lines_add(out, access, &dump->texts);
    waits_find_plain_locks(snapshot, out);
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
