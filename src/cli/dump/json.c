// A superset of what py-spy writes.
#include "export/encode/json.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/dump/output.h"

static void write_locals(struct json *json, const local_variables *locals)
{
    json_begin_array(json);
    for (size_t i = 0; i < locals->count; i++) {
        json_begin_object(json);
        json_put_text(json, "name", locals->items[i].name);
        json_put_uint(json, "addr", locals->items[i].address);
        json_put_bool(json, "arg", locals->items[i].is_argument);
        json_put_text(json, "repr", locals->items[i].value);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_frame(struct json *json, const struct dump_style *style,
                        const struct dump_frame *frame)
{
    const char *file = *frame->file ? frame->file : frame->module;
    const char *short_file = *frame->file ? frame->short_file : text_base_name(frame->module);
    json_begin_object(json);
    json_put_text(json, "name", frame->name);
    json_put_text(json, "filename", file);
    json_put_text_or_null(json, "module", frame->module);
    json_put_text(json, "short_filename", style->full_filenames ? file : short_file);
    json_put_uint(json, "line", frame->line);
    json_key(json, "locals");
    if (style->locals && frame->kind == FUNCTION_MANAGED)
        write_locals(json, &frame->locals);
    else
        json_null(json);
    json_put_bool(json, "is_entry", frame->is_entry);
    json_put_bool(json, "is_shim_entry", frame->is_entry);
    // Marks like [stack error] stand for native frames.
    json_put_text(json, "kind", frame->kind == FUNCTION_MARK ? "native" : frame->kind_text);
    json_put_bool(json, "inlined", frame->is_inlined);
    json_put_text_or_null(json, "source", frame->source);
    json_end_object(json);
}

static void write_wait(struct json *json, const struct dump_wait *wait)
{
    static const char *const kinds[] = {
        [LOCK_GIL] = "gil",     [LOCK_MUTEX] = "mutex", [LOCK_RWLOCK] = "rwlock",
        [LOCK_RLOCK] = "rlock", [LOCK_JOIN] = "join",
    };
    if (wait->kind == LOCK_NONE) {
        json_null(json);
        return;
    }
    json_begin_object(json);
    json_put_text(json, "kind", kinds[wait->kind]);
    json_put_uint_if(json, "address", wait->address, wait->address);
    json_put_uint_if(json, "owner", wait->owner || wait->absent_owner,
                     wait->owner ? wait->owner->tid : wait->absent_owner);
    json_put_bool(json, "timeout", wait->has_timeout);
    json_end_object(json);
}

static void write_deadlock(struct json *json, const struct dump_thread *first)
{
    if (!first->deadlock) {
        json_null(json);
        return;
    }
    json_begin_array(json);
    const struct dump_thread *thread = first;
    do {
        json_uint(json, thread->tid);
        thread = thread->wait.owner;
    } while (thread != first);
    json_end_array(json);
}

// In hexadecimal, since JSON's readers keep only 53 bits of a number.
static void write_registers(struct json *json, const struct dump_thread *thread)
{
    if (!thread->has_registers) {
        json_null(json);
        return;
    }
    json_begin_object(json);
    for (u32 i = 0; i < NAMED_REGISTER_COUNT; i++) {
        struct named_register named = registers_named(&thread->registers, i);
        scoped(memory_free) char *value = text_format("0x%lx", named.value);
        json_put_text(json, named.name, value);
    }
    json_end_object(json);
}

static void write_signal(struct json *json, const struct dump_process *process, u32 tid)
{
    const struct core_signal *signal = &process->signal;
    if (!signal->number || signal->tid != tid) {
        json_null(json);
        return;
    }
    scoped(buffer_free) struct buffer name = { 0 };
    dump_add_signal_name(&name, signal->number);
    json_begin_object(json);
    json_put_uint(json, "number", (u64)signal->number);
    json_put_text(json, "name", buffer_text(&name));
    json_put_uint_if(json, "address", signal->has_address, signal->address);
    json_put_uint_if(json, "sender_pid", signal->sender_pid, signal->sender_pid);
    json_put_text_or_null(json, "instruction", process->faulting_instruction);
    json_end_object(json);
}

static void write_tasks(struct json *json, const struct dump_style *style,
                        const struct dump_thread *thread)
{
    struct dump_style without_locals = { .full_filenames = style->full_filenames };
    json_begin_array(json);
    for (size_t i = 0; i < thread->tasks.count; i++) {
        const struct dump_task *task = &thread->tasks.items[i];
        json_begin_object(json);
        json_put_uint(json, "id", task->address);
        json_put_uint_if(json, "parent", task->parent,
                         task->parent ? thread->tasks.items[task->parent - 1].address : 0);
        json_put_text_or_null(json, "name", task->name);
        json_put_text(json, "kind", task->noun);
        json_put_text(json, "state", task->state);
        json_key(json, "frames");
        json_begin_array(json);
        for (size_t j = 0; j < task->frames.count; j++)
            write_frame(json, &without_locals, &task->frames.items[j]);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static const struct dump_process *parent_of(const struct dump *dump,
                                            const struct dump_process *child)
{
    for (const struct dump_process *process = dump->processes.items; process < child; process++) {
        if (process->pid == child->ppid)
            return process;
    }
    return NULL;
}

// Each holds that of its parent, as far as the dump has them.
static void write_process_info(struct json *json, const struct dump *dump,
                               const struct dump_process *process)
{
    size_t depth = 0;
    for (; process; process = parent_of(dump, process), depth++) {
        json_begin_object(json);
        json_put_uint(json, "pid", process->pid);
        json_put_text(json, "command_line", process->command);
        json_put_text(json, "exe", process->exe);
        json_put_text(json, "runtime", process->runtime);
        json_key(json, "parent");
    }
    json_null(json);
    while (depth--)
        json_end_object(json);
}

static void write_thread(struct json *json, const struct dump *dump, const struct dump_style *style,
                         const struct dump_process *process, const struct dump_thread *thread)
{
    json_begin_object(json);
    json_put_uint(json, "pid", process->pid);
    json_put_uint(json, "thread_id", thread->pthread_id);
    json_put_text_or_null(json, "thread_name", thread->name);
    json_put_uint(json, "os_thread_id", thread->tid);
    json_put_bool(json, "active", thread->is_active);
    json_put_bool(json, "owns_gil", thread->holds_gil);
    json_put_bool(json, "awaits_gil", thread->wait.kind == LOCK_GIL);
    json_put_text(json, "state", thread->state);
    json_key(json, "waits_for");
    write_wait(json, &thread->wait);
    json_key(json, "deadlock");
    write_deadlock(json, thread);
    json_key(json, "signal");
    write_signal(json, process, thread->tid);
    json_key(json, "registers");
    write_registers(json, thread);
    json_put_text_or_null(json, "stack_problem", thread->problem);
    json_key(json, "frames");
    json_begin_array(json);
    for (size_t i = 0; i < thread->frames.count; i++)
        write_frame(json, style, &thread->frames.items[i]);
    json_end_array(json);
    json_key(json, "tasks");
    write_tasks(json, style, thread);
    json_key(json, "process_info");
    write_process_info(json, dump, process);
    json_end_object(json);
}

void dump_write_json(const struct dump *dump, const struct dump_style *style, struct output *out)
{
    struct json json = { .out = out };
    json_begin_array(&json);
    for (size_t i = 0; i < dump->processes.count; i++) {
        const struct dump_process *process = &dump->processes.items[i];
        for (size_t j = 0; j < process->threads.count; j++) {
            write_thread(&json, dump, style, process, &process->threads.items[j]);
            output_drain(out);
        }
    }
    json_end_array(&json);
    buffer_add_byte(&out->buffer, '\n');
}
