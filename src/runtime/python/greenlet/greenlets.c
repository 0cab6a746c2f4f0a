// A suspended greenlet keeps its innermost frame object. From 3.12, where some frames lie on the C
// stack, it also links the others past those.
#include "runtime/python/greenlet/greenlets.h"

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/task_reader.h"
#include "runtime/python/greenlet/instances.h"
#include "runtime/python/inspect/lock_owners.h"
#include "runtime/python/inspect/repr.h"
#include "runtime/python/internal.h"
#include "runtime/python/walk/frames.h"
#include "target/memory/walk_port.h"

#define THREAD_STACK_LIMIT (1ULL << 30)

enum { GREENLET_FIELDS = 24 }; // After PyObject: weak references, a dict, and a C++ object.

struct greenlets {
    u64 interpreter;
    u64 last_modules; // A hash of what sys.modules looked like when it was last searched.
    u64 type;
    u64 frame_type;
    bool has_hub; // gevent or eventlet has been imported.
    const char *problem;
    struct instance_search search;
    struct map trusted;
    u64 name_key;
};

// The C++ object's StackState, and the start of its PythonState.
struct saved_state {
    u64 stack_start, stack_stop, stack_copy, stack_saved, stack_before;
    u64 context, top_frame;
};

struct look {
    struct task_reader reader;
    struct python *python;
    struct map threads; // By pthread id.
    struct python_walk walk;
};

void greenlets_free(struct greenlets *greenlets)
{
    if (!greenlets)
        return;
    instance_search_free(&greenlets->search);
    map_free(&greenlets->trusted);
    free(greenlets);
}

// Before it come a vtable, from 3.1 the greenlet, its exception and the arguments of its switch.
static bool read_state(const struct python_heap *heap, u64 greenlet, struct saved_state *out)
{
    u64 object = python_read_field(heap, greenlet, heap->row->object_size + 16);
    u64 words = 1 + (python_read_field(heap, object, 8) == greenlet);
    words += (heap->row->minor >= 11 ? 3 : 5) + 2;
    return object && memory_read(heap->memory, object + 8 * words, out, sizeof(*out));
}

enum { LONG_SEARCH_OBJECTS = 16 << 10 };

// A thread's stack ends at its thread pointer, except that the main thread's is above all else.
static void find_thread(const struct look *look, u64 stack_address, struct task *task)
{
    u64 nearest = THREAD_STACK_LIMIT;
    for (struct map_entry e = { 0 }; map_next(&look->threads, &e);) {
        u64 id = *(const u64 *)e.key;
        if (id - stack_address >= nearest)
            continue;
        nearest = id - stack_address;
        task->pthread_id = id;
        task->inner_tid = 0;
    }
}

static bool is_frame_object(struct greenlets *greenlets, const struct python_heap *heap, u64 object)
{
    u64 type = python_read_field(heap, object, heap->row->layout.object_type);
    if (type != greenlets->frame_type && python_value_is_a(heap, object, "frame"))
        greenlets->frame_type = type;
    return type && type == greenlets->frame_type;
}

// Leaves the frame's caller in `walk->frame`.
static bool add_frame(struct look *look, struct walk_port *port)
{
    const struct python_layout *layout = &look->python->process.layout;
    struct python_walk *walk = &look->walk;
    u64 frame = walk->frame;
    struct python_frame_fields fields;
    if (!python_frame_read(walk, port, layout, &fields))
        return false;
    walk->frame = fields.previous;
    const struct python_code *code = python_code_at(walk, port, layout, fields.code);
    if (!code || fields.owner >= PYTHON_OWNER_SHIM)
        return false;
    s64 offset = (s64)((u64)(s32)fields.position << (layout->position_shift & 1));
    if (layout->chain != PYTHON_CHAIN_OBJECTS) {
        offset = python_frame_offset(walk, port, layout, code, frame, fields.position);
        if (offset < -2 || offset > code->size)
            return false;
        if (offset < code->first_traceable && fields.owner != PYTHON_OWNER_GENERATOR)
            return true;
    }
    vector_push(&look->reader.out->frames, (struct managed_frame){ fields.code, code->fingerprint,
                                                                   (s32)offset, MANAGED_CODE, 0 });
    return true;
}

// The hub is suspended whenever any other runs, and its time is its thread's.
static bool is_hub(struct look *look, struct memory *memory)
{
    struct managed_symbol symbol;
    return python_symbolize(&look->python->common, memory, &vector_last(&look->reader.out->frames),
                            &symbol) &&
           text_ends_with(symbol.name, "Hub.run");
}

static enum task_reading read_greenlet(struct task_reader *reader, struct memory *memory,
                                       struct task *task)
{
    struct look *look = (struct look *)reader;
    const struct python_row *row = &look->python->file->row;
    struct python_heap heap = { row, memory };
    struct saved_state state;
    if (!read_state(&heap, task->address, &state) || !state.stack_start || !state.top_frame)
        return READING_NONE;
    if (!is_frame_object(look->python->greenlets, &heap, state.top_frame))
        return READING_BROKEN;
    find_thread(look, state.stack_start, task);

    struct walk_port port = { .memory = memory };
    if (memory != reader->source->cached)
        look->walk = (struct python_walk){ .code_type = look->walk.code_type };
    look->walk.frame = row->layout.chain == PYTHON_CHAIN_OBJECTS
                           ? state.top_frame
                           : python_read_field(&heap, state.top_frame, row->object_size + 8);
    for (u32 count = 0; look->walk.frame; count++) {
        if (count == FRAME_LIMIT || !add_frame(look, &port))
            return READING_BROKEN;
    }
    if (reader->out->frames.count == task->first_frame)
        return READING_BROKEN;
    return is_hub(look, memory) ? READING_NONE : READING_WHOLE;
}

static void find_modules(const struct python *python, const struct python_heap *heap)
{
    struct greenlets *greenlets = python->greenlets;
    if (greenlets->has_hub && greenlets->type)
        return;
    greenlets->interpreter = python_main_interpreter(heap, python->process.interpreters_address);
    u64 modules = python_read_field(heap, greenlets->interpreter, heap->row->interpreter_modules);
    u64 signature = python_dict_signature(heap, modules), hint = 0;
    if (signature == greenlets->last_modules)
        return;
    u64 globals = python_module_globals(heap, modules, "greenlet", &hint);
    greenlets->type = python_dict_get(heap, globals, "greenlet", &hint);
    // It may be in the middle of its import.
    greenlets->last_modules = globals && !greenlets->type ? 0 : signature;
    greenlets->has_hub = globals && (python_module_globals(heap, modules, "gevent", &hint) ||
                                     python_module_globals(heap, modules, "eventlet", &hint));
}

static const char *find_problem(const struct python_heap *heap, u64 type)
{
    const struct python_row *row = heap->row;
    if (row->minor < 8 || row->layout.free_threaded)
        return "its suspended greenlets cannot be seen: that takes Python 3.8 or later, with a GIL";
    u64 size = python_read_field(heap, type, row->type_size);
    return size && size != row->object_size + GREENLET_FIELDS
               ? "its suspended greenlets cannot be seen: that takes greenlet 2 or later"
               : NULL;
}

void greenlets_look(struct runtime *runtime, const struct task_source *source,
                    struct task_list *out)
{
    struct python *python = python_of(runtime);
    struct greenlets *greenlets = python->greenlets =
        python->greenlets ?: alloc_new(struct greenlets);
    struct python_heap cached = { &python->file->row, source->cached };
    struct python_heap present = { &python->file->row, source->memory };
    find_modules(python, &cached);
    // Under asyncio, a greenlet only runs code that is not `async` for a task that awaits it.
    if (!greenlets->type || (out->loop_is_running && !greenlets->has_hub))
        return;
    struct instance_search *search = &greenlets->search;
    u64 regions[] = { greenlets->interpreter, python->process.runtime_address };
    if (!search->type)
        greenlets->problem = find_problem(&cached, greenlets->type);
    out->problem = out->problem ?: greenlets->problem;
    if (greenlets->problem ||
        (!search->type && !instance_search_begin(search, &cached, greenlets->type, regions)))
        return;

    // A full collection has all objects read again, and meanwhile short greenlets come and go.
    scoped(cached_memory_clear) struct cached_memory later = cached_memory_of(source->memory);
    struct task_source renewed = *source;
    if (instance_search_update(search, &cached, &present) > LONG_SEARCH_OBJECTS) {
        renewed.cached = cached.memory = &later.memory;
        source = &renewed;
        instance_search_update(search, &cached, &present);
    }
    out->loop_is_running |= search->instances.count > 1;
    struct look look = {
        .reader = { source, out, &greenlets->trusted, "Greenlet", .read = read_greenlet },
        .python = python,
        .threads = map_of(u64, u64),
        .walk.code_type = python->process.code_type_address,
    };
    python_list_states(source->cached, &python->process, &look.threads);
    size_t count = search->instances.count;
    for (size_t i = task_reader_begin(&look.reader, count); i < count; i += look.reader.stride) {
        if (instance_search_check(search, &cached, i))
            task_reader_add(&look.reader, search->instances.items[i]);
    }
    map_free(&look.threads);
    task_reader_end(&look.reader);
}

void greenlets_name(struct runtime *runtime, const struct task_source *source,
                    const struct task *task, struct buffer *out)
{
    struct python *python = python_of(runtime);
    struct python_heap heap = { &python->file->row, source->cached };
    struct saved_state state;
    u64 name = python_attribute(&heap, task->address, "name", &python->greenlets->name_key);
    if (python_value_is_a(&heap, name, "str") && python_read_string(&heap, name, out))
        return;
    out->count = 0;
    if (read_state(&heap, task->address, &state) && state.stack_stop == UINT64_MAX)
        buffer_add_text(out, "main");
    else
        buffer_printf(out, "0x%lx", task->address);
}
