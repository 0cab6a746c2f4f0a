// The virtual threads that are on no carrier. The JDK keeps them in sets, for its own thread dumps:
// one for those that were started directly, and one in each executor.
#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/task_reader.h"
#include "runtime/hotspot/internal.h"
#include "runtime/hotspot/walk/step.h"
#include "target/memory/walk_port.h"

enum { MAX_CLASSES = 1 << 17, MAX_CHAIN = 1024, MAX_SETS = 1 << 14 };

#define CONTAINERS "jdk/internal/vm/ThreadContainers"

struct look {
    struct task_reader reader;
    struct hotspot *vm;
    struct hotspot_stepper stepper;
};

// The array of a set's hash table.
struct bins {
    u64 first, count;
};

// The boot loader's list has the newest class first.
static void find_classes(struct hotspot *vm, struct memory *memory)
{
    struct virtual_threads *known = &vm->virtual_threads;
    u64 thread_class = read_pointer(memory, vm->threads.thread_class);
    u64 loader = read_pointer(memory, thread_class + vm->classes.loader);
    u64 newest = read_pointer(memory, loader + vm->classes.loader_classes), class = newest;
    scoped(buffer_free) struct buffer name = { 0 };
    for (u32 i = 0; class && class != known->newest_class && i < MAX_CLASSES; i++) {
        name.count = 0;
        hotspot_read_symbol(vm, memory, read_pointer(memory, class + vm->config.method.class_name),
                            &name);
        if (text_equal(buffer_text(&name), CONTAINERS))
            known->containers_class = class;
        else if (text_equal(buffer_text(&name), CONTAINERS "$RootContainer$TrackingRootContainer"))
            known->root_class = class;
        class = read_pointer(memory, class + vm->classes.next_class);
    }
    known->newest_class = newest;
}

static struct bins bins_of(struct hotspot *vm, struct memory *memory, u64 set)
{
    u64 map = hotspot_read_field(vm, memory, set, "map");
    u64 table = hotspot_read_field(vm, memory, map, "table");
    struct java_array array = hotspot_read_array(vm, memory, table, hotspot_reference_size(vm));
    return (struct bins){ array.data, min_u64(array.length, TASK_LIMIT) };
}

// A bin that has become a tree still has its list. One that is being moved has nothing.
static void add_members(struct hotspot *vm, struct memory *memory, struct bins bins, u64 index,
                        u64_vector *out)
{
    u64 node = hotspot_read_reference(vm, memory, bins.first + index * hotspot_reference_size(vm));
    node = hotspot_read_field(vm, memory, node, "first") ?: node;
    for (u32 i = 0; node && i < MAX_CHAIN && out->count < TASK_LIMIT; i++) {
        u64 member = hotspot_read_field(vm, memory, node, "key");
        if (member)
            vector_push(out, member);
        node = hotspot_read_field(vm, memory, node, "next");
    }
}

static void list_sets(struct hotspot *vm, struct memory *memory, u64_vector *out)
{
    const struct virtual_threads *known = &vm->virtual_threads;
    vector_push(out, hotspot_read_static(vm, memory, known->root_class, "VTHREADS"));
    struct bins registry = bins_of(
        vm, memory, hotspot_read_static(vm, memory, known->containers_class, "CONTAINER_REGISTRY"));
    scoped(vector_release) u64_vector references = { 0 };
    for (u64 i = 0; i < min_u64(registry.count, MAX_SETS); i++)
        add_members(vm, memory, registry, i, &references);
    for (size_t i = 0; i < min_u64(references.count, MAX_SETS); i++) {
        u64 container = hotspot_read_field(vm, memory, references.items[i], "referent");
        vector_push(out, hotspot_read_field(vm, memory, container, "threads")
                             ?: hotspot_read_field(vm, memory, container, "virtualThreads"));
    }
}

static enum task_reading read_thread(struct task_reader *reader, struct memory *memory,
                                     struct task *task)
{
    struct look *look = (struct look *)reader;
    struct hotspot *vm = look->vm;
    u64 continuation = hotspot_read_field(vm, memory, task->address, "cont");
    u64 chunk = hotspot_read_field(vm, memory, continuation, "tail");
    if (!chunk || hotspot_read_field(vm, memory, task->address, "carrierThread"))
        return READING_NONE;

    struct hotspot_stepper *stepper = &look->stepper;
    struct walk_port port = { .memory = memory };
    struct jit_step step = { 0 };
    stepper->common.moment += memory != reader->source->cached;
    stepper->callee = CALLEE_METHOD;
    hotspot_enter_chunk(stepper, &port, chunk, &step);
    if (!stepper->frozen.end)
        return READING_NONE;
    for (u32 count = 0; stepper->frozen.end; count++) {
        struct native_walk walk = { 0 };
        if (count == FRAME_LIMIT || step.verdict != JIT_TO_OWN ||
            jit_step_apply(&walk, &step) != NATIVE_MORE)
            return READING_BROKEN;
        step = (struct jit_step){ 0 };
        hotspot_step(stepper, &port, &vm->config, &walk, JIT_FROM_OWN, &step);
        vector_push(&reader->out->frames, step.code);
    }
    return step.verdict == JIT_TO_OWN ? READING_WHOLE : READING_BROKEN;
}

static const char *find_problem(const struct hotspot *vm, const u64 *statics)
{
    if (statics[HOTSPOT_USES_Z] || statics[HOTSPOT_USES_SHENANDOAH])
        return "its parked virtual threads cannot be seen under ZGC or Shenandoah";
    if (!vm->classes.next_class || !vm->threads.thread_class)
        return "its parked virtual threads cannot be seen, since its tables lack a field";
    return NULL;
}

static void read_sets(struct look *look, struct memory *memory)
{
    struct hotspot *vm = look->vm;
    scoped(vector_release) u64_vector sets = { 0 };
    scoped(vector_release) vector(struct bins) tables = { 0 };
    list_sets(vm, memory, &sets);
    u64 count = 0;
    for (size_t i = 0; i < sets.count && count < TASK_LIMIT; i++)
        count += vector_push(&tables, bins_of(vm, memory, sets.items[i])).count;

    // About every other bin holds a thread.
    u64 at = task_reader_begin(&look->reader, count / 2);
    scoped(vector_release) u64_vector threads = { 0 };
    for (size_t i = 0; i < tables.count; at -= tables.items[i++].count) {
        for (; at < tables.items[i].count; at += look->reader.stride)
            add_members(vm, memory, tables.items[i], at, &threads);
    }
    for (size_t i = 0; i < threads.count; i++)
        task_reader_add(&look->reader, threads.items[i]);
    task_reader_end(&look->reader);
}

static void look_at_threads(struct runtime *runtime, const struct task_source *source,
                            struct task_list *out)
{
    struct hotspot *vm = hotspot_of(runtime);
    struct virtual_threads *known = &vm->virtual_threads;
    struct memory *memory = source->cached;
    // The way into a continuation is made when the first one runs.
    u32 entry = vm->config.statics[HOTSPOT_ENTRY_RETURN];
    if (!entry || !read_pointer(memory, vm->config.text_start + entry))
        return;
    struct look look = {
        .reader = { source, out, &known->trusted, "Virtual thread", .read = read_thread },
        .vm = vm,
        .stepper.common = { .image = 1, .moment = 1 },
    };
    hotspot_steps_begin(&look.stepper, &(struct walk_port){ .memory = memory }, &vm->config);
    if ((out->problem = find_problem(vm, look.stepper.statics)))
        return;
    hotspot_read_object_layout(vm, memory);
    if (!known->containers_class || !known->root_class)
        find_classes(vm, memory);
    out->loop_is_running = true;
    read_sets(&look, memory);
}

static void name_thread(struct runtime *runtime, const struct task_source *source,
                        const struct task *task, struct buffer *out)
{
    struct hotspot *vm = hotspot_of(runtime);
    struct memory *memory = source->cached;
    u64 id = hotspot_field_address(vm, memory, task->address, "tid");
    out->count = 0;
    buffer_printf(out, "#%" PRIu64 " ", read_pointer(memory, id));
    if (!hotspot_read_string(vm, memory, hotspot_read_field(vm, memory, task->address, "name"),
                             out))
        out->count--;
}

const struct task_ops virtual_thread_tasks = { .look = look_at_threads, .name = name_thread };
