#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/dump/output.h"

enum { REPEATS_SHOWN = 3 }; // Of the frames of a recursion.
enum { TASK_INDENT_MAX_LEVELS = 12 };

#define BOLD "\033[1m"
#define FAINT "\033[2m"
#define RED "\033[1;31m"
#define PLAIN "\033[0m"

struct page {
    struct buffer *out;
    const struct dump_style *style;
};

static void set_colour(const struct page *page, const char *colour)
{
    if (page->style->colour)
        buffer_add_text(page->out, colour);
}

void dump_add_signal_name(struct buffer *out, int number)
{
    buffer_printf(out, "SIG%s", sigabbrev_np(number));
}

static void add_thread_label(struct buffer *out, const struct dump_thread *thread)
{
    buffer_printf(out, "%u", thread->tid);
    if (!*thread->name)
        return;
    buffer_add_text(out, " \"");
    text_add_printable(out, thread->name);
    buffer_add_byte(out, '"');
}

static void add_wait(struct buffer *out, const struct dump_wait *wait)
{
    static const char *const objects[] = {
        [LOCK_GIL] = "the GIL",
        [LOCK_MUTEX] = "the pthread mutex",
        [LOCK_RWLOCK] = "the pthread rwlock",
        [LOCK_RLOCK] = "the RLock",
        [LOCK_JOIN] = "the end of",
    };
    buffer_printf(out, "waits%s for %s", wait->has_timeout ? ", with a timeout," : "",
                  objects[wait->kind]);
    if (wait->address)
        buffer_printf(out, " at 0x%lx", wait->address);
    if (wait->owner || wait->absent_owner)
        buffer_add_text(out, wait->kind == LOCK_JOIN ? " thread " : ", held by thread ");
    else if (wait->kind == LOCK_JOIN)
        buffer_add_text(out, " a thread");
    if (wait->owner)
        add_thread_label(out, wait->owner);
    else if (wait->absent_owner)
        buffer_printf(out, "%u, which has ended or is in another process", wait->absent_owner);
    buffer_add_byte(out, '\n');
}

static void add_place(const struct page *page, const struct dump_frame *frame)
{
    bool full = page->style->full_filenames;
    const char *module = full ? frame->module : text_base_name(frame->module);
    // The name of a frame without a symbol has the module in it already.
    if (frame->kind == FUNCTION_KERNEL || (!*frame->file && (!*module || *frame->name == '[')))
        return;
    buffer_add_text(page->out, " (");
    text_add_printable(page->out, !*frame->file ? module : full ? frame->file : frame->short_file);
    if (*frame->file && frame->line)
        buffer_printf(page->out, ":%u", frame->line);
    buffer_add_text(page->out, frame->is_inlined ? ", inlined)" : ")");
}

static void add_variables(struct buffer *out, const local_variables *locals, bool arguments)
{
    const char *heading = arguments ? "        Arguments:\n" : "        Locals:\n";
    for (size_t i = 0; i < locals->count; i++) {
        if (locals->items[i].is_argument != arguments)
            continue;
        buffer_printf(out, "%s            ", heading);
        heading = "";
        text_add_printable(out, locals->items[i].name);
        buffer_add_text(out, ": ");
        text_add_printable(out, locals->items[i].value);
        buffer_add_byte(out, '\n');
    }
}

// A tab is the one control character that is at home in source, and it does a terminal no harm.
static void add_source(struct buffer *out, const char *line)
{
    scoped(memory_free) char *copy = text_copy(line);
    for (char *rest = copy, *part; (part = strsep(&rest, "\t"));) {
        text_add_printable(out, part);
        buffer_add_text(out, rest ? "\t" : "");
    }
}

static void add_frame(const struct page *page, const struct dump_frame *frame)
{
    struct buffer *out = page->out;
    buffer_add_text(out, "    ");
    set_colour(page, frame->kind == FUNCTION_MANAGED  ? BOLD
                     : frame->kind == FUNCTION_KERNEL ? FAINT
                                                      : "");
    text_add_printable(out, frame->name);
    buffer_add_text(out, frame->kind == FUNCTION_KERNEL ? "_[k]" : "");
    set_colour(page, PLAIN);
    add_place(page, frame);
    if (frame->source) {
        buffer_add_text(out, "\n        ");
        add_source(out, frame->source);
    }
    buffer_add_byte(out, '\n');
    add_variables(out, &frame->locals, true);
    add_variables(out, &frame->locals, false);
}

// The texts are interned.
static bool looks_the_same(const struct dump_frame *a, const struct dump_frame *b)
{
    return a->name == b->name && a->file == b->file && a->line == b->line &&
           a->module == b->module && !a->locals.count && !b->locals.count;
}

static void add_frames(const struct page *page, const struct dump_thread *thread)
{
    const struct dump_frame *frames = thread->frames.items;
    for (size_t i = 0; i < thread->frames.count;) {
        size_t run = 1;
        while (i + run < thread->frames.count && looks_the_same(&frames[i], &frames[i + run]))
            run++;
        size_t shown = run > 2 * REPEATS_SHOWN ? REPEATS_SHOWN : run;
        for (size_t j = 0; j < shown; j++)
            add_frame(page, &frames[i]);
        if (shown < run)
            buffer_printf(page->out, "    [the same frame %zu more times]\n", run - shown);
        i += run;
    }
}

// By task: a hash of its parent's place, and of the states and frames of it and its descendants.
static u64 *find_likenesses(const struct dump_thread *thread)
{
    u64 *hashes = alloc_zeroed(thread->tasks.count + 1, sizeof(u64));
    for (size_t i = thread->tasks.count; i--;) {
        const struct dump_task *task = &thread->tasks.items[i];
        u64 hash = hashes[i] + (uintptr_t)task->state;
        for (size_t j = 0; j < task->frames.count; j++) {
            const struct dump_frame *frame = &task->frames.items[j];
            u64 facts[] = { hash, (uintptr_t)frame->name, (uintptr_t)frame->file, frame->line };
            hash = hash_bytes(facts, sizeof(facts));
        }
        if (task->parent)
            hashes[task->parent - 1] += hash_bytes(&hash, sizeof(hash));
        hashes[i] = hash + task->parent;
    }
    return hashes;
}

static void add_task(const struct page *page, const struct dump_task *task, u32 others)
{
    int indent = 4 * (int)min_u64(task->depth + 1, TASK_INDENT_MAX_LEVELS);
    buffer_printf(page->out, "%*s%s \"", indent, "", task->noun);
    text_add_printable(page->out, task->name);
    buffer_printf(page->out, "\" (%s)", task->state);
    if (others)
        buffer_printf(page->out, ", and %u like it", others);
    buffer_add_byte(page->out, '\n');
    for (size_t i = task->frames.count; i--;) {
        buffer_printf(page->out, "%*s", indent, "");
        add_frame(page, &task->frames.items[i]);
    }
}

static void add_tasks(const struct page *page, const struct dump_thread *thread)
{
    if (!thread->tasks.count)
        return;
    bool has_loop = text_is_any(thread->tasks.items[0].noun, TEXTS("Task", "Greenlet"));
    buffer_printf(page->out, "  Tasks %s, each from its outermost frame:\n",
                  has_loop ? "of its event loop" : "of the process that are on no thread");
    scoped(memory_free) u64 *likenesses = find_likenesses(thread);
    scoped(map_free) struct map unshown = map_of(u64, u32);
    for (size_t i = 0; i < thread->tasks.count; i++)
        ++*(u32 *)map_insert(&unshown, &likenesses[i], NULL);

    u32 hidden_depth = UINT32_MAX; // Of the repeat whose descendants these are.
    for (size_t i = 0; i < thread->tasks.count; i++) {
        const struct dump_task *task = &thread->tasks.items[i];
        if (task->depth > hidden_depth)
            continue;
        u32 *count = map_insert(&unshown, &likenesses[i], NULL);
        hidden_depth = *count ? UINT32_MAX : task->depth;
        if (*count)
            add_task(page, task, *count - 1);
        *count = 0;
    }
}

static void add_registers(struct buffer *out, const struct dump_process *process,
                          const struct dump_thread *thread)
{
    enum { PER_LINE = 4 };
    if (process->faulting_instruction)
        buffer_printf(out, "  faulting instruction at 0x%lx: %s\n", thread->registers.pc,
                      process->faulting_instruction);
    for (u32 i = 0; i < NAMED_REGISTER_COUNT; i++) {
        struct named_register named = registers_named(&thread->registers, i);
        bool ends_line = (i + 1) % PER_LINE == 0 || i + 1 == NAMED_REGISTER_COUNT;
        buffer_printf(out, "  %-3s 0x%016lx%s", named.name, named.value, ends_line ? "\n" : "");
    }
}

static void add_thread(const struct page *page, const struct dump_process *process,
                       const struct dump_thread *thread)
{
    struct buffer *out = page->out;
    buffer_add_byte(out, '\n');
    set_colour(page, BOLD);
    buffer_add_text(out, "Thread ");
    add_thread_label(out, thread);
    set_colour(page, PLAIN);
    buffer_printf(out, " (%s%s", thread->state, thread->holds_gil ? ", holds the GIL" : "");
    if (process->signal.number && process->signal.tid == thread->tid) {
        buffer_add_text(out, ", took ");
        dump_add_signal_name(out, process->signal.number);
    }
    buffer_add_text(out, thread->deadlock ? ", in a deadlock)\n" : ")\n");
    if (thread->wait.kind != LOCK_NONE) {
        buffer_add_text(out, "  ");
        add_wait(out, &thread->wait);
    }
    add_frames(page, thread);
    if (thread->problem)
        buffer_printf(out, "  the stack is not whole: %s\n", thread->problem);
    if (thread->has_registers && process->signal.number && process->signal.tid == thread->tid)
        add_registers(out, process, thread);
    add_tasks(page, thread);
}

static void add_deadlock(const struct page *page, const struct dump_thread *first)
{
    buffer_add_byte(page->out, '\n');
    set_colour(page, RED);
    buffer_add_text(page->out, "Found a deadlock:");
    set_colour(page, PLAIN);
    buffer_add_byte(page->out, '\n');
    const struct dump_thread *thread = first;
    do {
        buffer_add_text(page->out, "    thread ");
        add_thread_label(page->out, thread);
        buffer_add_byte(page->out, ' ');
        add_wait(page->out, &thread->wait);
        thread = thread->wait.owner;
    } while (thread != first);
}

static void add_deadlocks(const struct page *page, const struct dump_process *process)
{
    for (u32 number = 1; number <= process->deadlock_count; number++) {
        const struct dump_thread *first = process->threads.items;
        while (first->deadlock != number)
            first++;
        add_deadlock(page, first);
    }
}

// No cycle can be proved among locks without owners, so this only says where to look.
static void add_plain_lock_waiters(const struct page *page, const struct dump_process *process)
{
    const char *last_lock = NULL;
    for (size_t i = 0; i < process->threads.count; i++) {
        const struct dump_thread *thread = &process->threads.items[i];
        const struct dump_frame *frame = thread->plain_lock_waiter;
        if (!frame)
            continue;
        if (thread->plain_lock != last_lock)
            buffer_printf(page->out,
                          "\nWaiting for a %s, which records no owner. If they stay there, suspect "
                          "a deadlock:\n",
                          thread->plain_lock);
        last_lock = thread->plain_lock;
        buffer_add_text(page->out, "    thread ");
        add_thread_label(page->out, thread);
        add_place(page, frame);
        buffer_add_text(page->out, ": ");
        add_source(page->out, frame->source);
        buffer_add_byte(page->out, '\n');
    }
}

static void add_heading(const struct page *page, const struct dump_process *process)
{
    struct buffer *out = page->out;
    set_colour(page, BOLD);
    buffer_printf(out, "Process %u", process->pid);
    set_colour(page, PLAIN);
    buffer_add_text(out, ": ");
    text_add_printable(out, process->command);
    buffer_add_byte(out, '\n');
    text_add_printable(out, *process->exe ? process->exe : "unknown program");
    if (!text_equal(process->runtime, "native"))
        buffer_printf(out, " (%s)", process->runtime);
    buffer_add_byte(out, '\n');

    const struct core_signal *signal = &process->signal;
    if (!signal->number)
        return;
    buffer_add_text(out, "Killed by ");
    dump_add_signal_name(out, signal->number);
    buffer_printf(out, " (%s) in thread %u", sigdescr_np(signal->number), signal->tid);
    if (signal->has_address)
        buffer_printf(out, ", at address 0x%lx", signal->address);
    if (signal->sender_pid == process->pid)
        buffer_add_text(out, ", sent by the process itself");
    else if (signal->sender_pid)
        buffer_printf(out, ", sent by process %u", signal->sender_pid);
    buffer_add_byte(out, '\n');
}

void dump_write_text(const struct dump *dump, const struct dump_style *style, struct output *out)
{
    struct page page = { &out->buffer, style };
    for (size_t i = 0; i < dump->processes.count; i++) {
        const struct dump_process *process = &dump->processes.items[i];
        buffer_add_text(page.out, i ? "\n" : "");
        add_heading(&page, process);
        for (size_t j = 0; j < process->threads.count; j++) {
            add_thread(&page, process, &process->threads.items[j]);
            output_drain(out);
        }
        // Last, where it stays on the screen.
        add_plain_lock_waiters(&page, process);
        add_deadlocks(&page, process);
    }
}
