// Tells the objects that tasks are made of by their types' names, and reads the simple ones.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/asyncio/internal.h"

enum { MAX_BASES = 16, TYPE_ON_HEAP = 1 << 9, SMALLEST_PAGE = 4096, DIGIT_BITS = 30 };

static bool read_type_name(const struct python_heap *heap, u64 type, char *out, size_t size)
{
    u64 name = python_read_field(heap, type, heap->row->layout.type_name);
    size_t first = min_u64(size - 1, SMALLEST_PAGE - name % SMALLEST_PAGE);
    memset(out, 0, size);
    return memory_read(heap->memory, name, out, first) &&
           (strlen(out) < first || first == size - 1 ||
            memory_read(heap->memory, name + first, out + first, size - 1 - first));
}

static enum object_kind kind_by_name(const char *name, bool on_heap)
{
    static const struct {
        const char *name;
        enum object_kind kind;
        bool may_be_on_heap; // As every class of a program is, whatever it is called.
    } known[] = {
        { "coroutine", OBJECT_COROUTINE, false },
        { "generator", OBJECT_GENERATOR, false },
        { "async_generator", OBJECT_GENERATOR, false },
        { "async_generator_asend", OBJECT_WRAPPER, false },
        { "async_generator_athrow", OBJECT_WRAPPER, false },
        { "coroutine_wrapper", OBJECT_WRAPPER, false },
        { "anext_awaitable", OBJECT_WRAPPER, false },
        { "_asyncio.FutureIter", OBJECT_FUTURE_ITERATOR, true },
        { "_asyncio.Task", OBJECT_C_TASK, true },
        { "_asyncio.Future", OBJECT_C_FUTURE, true },
        { "Task", OBJECT_PYTHON_TASK, true },
        { "Future", OBJECT_PYTHON_FUTURE, true },
        { "_GatheringFuture", OBJECT_GATHERING, true },
        { "TaskGroup", OBJECT_GROUP, true },
        { "_RunningLoopHolder", OBJECT_LOOP_HOLDER, false },
        { "set", OBJECT_SET, false },
        { "list", OBJECT_LIST, false },
        { "method", OBJECT_METHOD, false },
        { "function", OBJECT_FUNCTION, false },
        { "int", OBJECT_INT, false },
        { "NoneType", OBJECT_NONE, false },
    };
    for (size_t i = 0; i < array_count(known); i++)
        if (text_equal(name, known[i].name) && (known[i].may_be_on_heap || !on_heap))
            return known[i].kind;
    return OBJECT_OTHER;
}

// The nearest base that we know decides, but a class may well be called Task and be the C one.
static enum object_kind kind_of_type(const struct python_heap *heap, u64 type)
{
    enum object_kind nearest = OBJECT_OTHER;
    for (int i = 0; type && i < MAX_BASES; i++) {
        char name[32];
        if (!read_type_name(heap, type, name, sizeof(name)))
            return OBJECT_UNREADABLE;
        bool on_heap = python_read_field(heap, type, heap->row->type_flags) & TYPE_ON_HEAP;
        enum object_kind kind = kind_by_name(name, on_heap);
        if (kind == OBJECT_C_TASK || (kind == OBJECT_C_FUTURE && nearest == OBJECT_PYTHON_FUTURE))
            return kind;
        nearest = nearest == OBJECT_OTHER ? kind : nearest;
        type = python_read_field(heap, type, heap->row->inside.type_base);
    }
    return type ? OBJECT_UNREADABLE : nearest;
}

enum object_kind asyncio_kind_of(struct look *look, const struct python_heap *heap, u64 object)
{
    u64 type = object & 7 ? 0 : python_read_field(heap, object, look->row->layout.object_type);
    if (!type)
        return OBJECT_UNREADABLE;
    bool added;
    u8 *kind = map_insert(&look->kinds, &type, &added);
    if (added)
        *kind = (u8)kind_of_type(&look->cached, type);
    return *kind;
}

// The items are read from the present in one piece, which is cheaper than a page at a time.
bool asyncio_add_items(struct look *look, const struct python_heap *heap, u64 object,
                       u64_vector *out)
{
    const struct python_row *row = look->row;
    enum object_kind kind = asyncio_kind_of(look, heap, object);
    if (kind != OBJECT_SET && kind != OBJECT_LIST)
        return false;
    bool is_set = kind == OBJECT_SET;
    u64 count = is_set ? python_read_field(heap, object, row->inside.set_mask) + 1
                       : python_read_field(heap, object, row->layout.object_length);
    u64 table =
        python_read_field(heap, object, is_set ? row->inside.set_table : row->inside.list_items);
    count = min_u64(count, 8 * ASYNCIO_MAX_TASKS);
    if (!look_spend(&look->steps_left, count))
        return false;

    size_t stride = is_set ? 2 : 1, size = count * stride * 8;
    scoped(memory_free) u64 *words = alloc_zeroed(count * stride + 1, 8);
    if (!memory_read(size > SMALLEST_PAGE ? look->present.memory : heap->memory, table, words,
                     size))
        return false;
    for (size_t i = 0; i < count * stride; i += stride)
        if (words[i] && !(is_set && words[i + 1] == UINT64_MAX))
            vector_push(out, words[i]);
    return true;
}

u64 asyncio_read_int(struct look *look, const struct python_heap *heap, u64 object)
{
    if (asyncio_kind_of(look, heap, object) != OBJECT_INT)
        return 0;
    u64 count = python_read_field(heap, object, look->row->object_size);
    count >>= look->row->minor >= 12 ? 3 : 0;
    u32 digits[2] = { 0 };
    if (count > 2 ||
        !memory_read(heap->memory, object + look->row->object_size + 8, digits, 4 * count))
        return 0;
    return digits[0] | (u64)digits[1] << DIGIT_BITS;
}

static bool read_python_task(struct look *look, const struct python_heap *heap, u64 task,
                             struct task_fields *out)
{
    __typeof__(look->asyncio->keys) *keys = &look->asyncio->keys;
    // Until it is done, it leaves its state to its class.
    if (python_attribute(heap, task, "_state", &keys->state))
        return false;
    out->loop = python_attribute(heap, task, "_loop", &keys->loop);
    out->coroutine = python_attribute(heap, task, "_coro", &keys->coroutine);
    out->waiter = python_attribute(heap, task, "_fut_waiter", &keys->waiter);
    return out->coroutine != 0;
}

bool asyncio_read_task(struct look *look, const struct python_heap *heap, u64 task,
                       struct task_fields *out)
{
    enum object_kind kind = asyncio_kind_of(look, heap, task);
    if (kind == OBJECT_PYTHON_TASK)
        return read_python_task(look, heap, task, out);
    const struct asyncio_layout *layout = &look->asyncio->layout;
    union struct_copy copy;
    if (kind != OBJECT_C_TASK || !look->asyncio->has_c_module ||
        !memory_read(heap->memory, task, &copy, layout->task_name))
        return false;
    *out = (struct task_fields){
        .loop = field_u64(&copy, (u8)look->row->object_size),
        .coroutine = field_u64(&copy, (u8)layout->task_coroutine),
        .waiter = field_u64(&copy, (u8)layout->task_waiter),
    };
    return out->coroutine && !field_u32(&copy, (u8)layout->future_state);
}
