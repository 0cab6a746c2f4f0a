#include "runtime/python/inspect/lock_owners.h"

#include "base/text.h"
#include "runtime/python/inspect/locals.h"
#include "runtime/python/inspect/repr.h"
#include "runtime/python/internal.h"

enum { MAX_INTERPRETERS = 64, MAX_STATES = 1 << 16, RLOCK_SEARCH_WORDS = 256 };

// In every version an RLock is an object's header and then these. No installed header says so.
enum { RLOCK_LOCK = 0, RLOCK_OWNER = 8 };

static struct python_heap heap_of(const struct python *python, struct memory *memory)
{
    return (struct python_heap){ &python->file->row, memory };
}

struct gil_search {
    u64 elf_addr;
    bool found;
};

static bool find_gil_variable(void *context, const struct elf_symbol *symbol)
{
    static const char *const names[] = { "gil_cond", "gil_mutex", "switch_cond", "switch_mutex" };
    struct gil_search *search = context;
    for (size_t i = 0; search->elf_addr - symbol->elf_addr < symbol->size && i < 4; i++)
        search->found |= text_starts_with(symbol->name, names[i]);
    return !search->found;
}

// The address of the pointer to the holder's state, if the futex is part of a GIL. Else 0.
static u64 gil_holder_slot(struct python *python, const struct python_heap *heap, u64 futex)
{
    const struct python_row *row = heap->row;
    const struct python_process *process = &python->process;
    if (row->minor == 6) { // It keeps the GIL in static variables.
        struct gil_search search = { futex - python->bias, false };
        if (search.elf_addr < python->file->elf->image.size + (64 << 20))
            elf_file_each_symbol(python->file->elf, find_gil_variable, &search);
        return search.found ? process->holder_address : 0;
    }
    if (row->inside.runtime_gil) {
        u64 gil = process->runtime_address + row->inside.runtime_gil;
        return futex - gil < row->inside.gil_size ? process->holder_address : 0;
    }
    u64 interpreter = python_read_field(heap, process->interpreters_address, 0);
    for (int i = 0; interpreter && i < MAX_INTERPRETERS; i++) {
        u64 gil = python_read_field(heap, interpreter, row->layout.interpreter_gil);
        if (gil && futex - gil < row->inside.gil_size)
            return gil + row->layout.gil_holder;
        interpreter = python_read_field(heap, interpreter, row->layout.interpreter_next);
    }
    return 0;
}

// Each wait has a timeout, but the thread then waits again.
bool python_awaits_gil(struct python *python, struct memory *memory, const struct futex_wait *futex,
                       struct lock_wait *out)
{
    struct python_heap heap = heap_of(python, memory);
    u64 slot = gil_holder_slot(python, &heap, futex->address);
    if (slot)
        *out = (struct lock_wait){ .kind = LOCK_GIL, .owner_form = OWNER_STATE, .owner = slot };
    return slot;
}

u64 python_read_owner(const struct python *python, struct memory *memory, u64 address)
{
    struct python_heap heap = heap_of(python, memory);
    return python_read_field(&heap, python_read_field(&heap, address, 0),
                             heap.row->layout.state_pthread_id);
}

// A wait on a semaphore expects its count to be 0.
static bool may_be_semaphore(const struct futex_wait *futex)
{
    return !futex->inherits_priority && !futex->value;
}

// An RLock that is built on a PyMutex. The thread sleeps on a semaphore of its own, which follows
// the address of the mutex in a record on its stack.
static u64 parked_rlock(const struct python_heap *heap, u64 futex, u64 sp)
{
    if (heap->row->minor < 13 || futex - sp >= RLOCK_SEARCH_WORDS * 8)
        return 0;
    u64 object = python_read_field(heap, futex, -8) - RLOCK_LOCK - heap->row->object_size;
    return python_value_is_a(heap, object, "_thread.RLock") ? object : 0;
}

// An RLock that points to a semaphore. Nothing leads back from that, but the thread has the object
// among its last frames, and only one can point to this semaphore.
static u64 semaphore_rlock(const struct python_heap *heap, u64 futex, u64 sp)
{
    for (int i = 0; i < RLOCK_SEARCH_WORDS; i++) {
        u64 object = python_read_field(heap, sp, 8 * i);
        if (object % 8 == 0 &&
            python_read_field(heap, object, heap->row->object_size + RLOCK_LOCK) == futex &&
            python_value_is_a(heap, object, "_thread.RLock"))
            return object;
    }
    return 0;
}

bool python_awaits_rlock(const struct python *python, struct memory *memory,
                         const struct futex_wait *futex, u64 sp, struct lock_wait *out)
{
    if (!may_be_semaphore(futex))
        return false;
    struct python_heap heap = heap_of(python, memory);
    u64 object = parked_rlock(&heap, futex->address, sp);
    if (!object && heap.row->minor <= 13)
        object = semaphore_rlock(&heap, futex->address, sp);
    if (object)
        *out = (struct lock_wait){ LOCK_RLOCK, object, futex->has_timeout, OWNER_PTHREAD_ID,
                                   object + heap.row->object_size + RLOCK_OWNER };
    return object;
}

bool python_awaits_thread(struct python *python, struct memory *memory,
                          const struct futex_wait *futex, const struct python_frame *frame,
                          u64 place, struct lock_wait *out)
{
    struct python_name name;
    if (!may_be_semaphore(futex) || !python_name_frame(python, memory, frame, &name) ||
        !text_equal(text_base_name(name.file), "threading.py"))
        return false;
    struct python_heap heap = heap_of(python, memory);
    bool joins = heap.row->minor < 13 ? text_ends_with(name.name, "_wait_for_tstate_lock")
                                      : text_equal(name.name, "Thread.join");
    u64 thread = joins ? python_locals_first(python, memory, place) : 0;
    u64 hint = 0, pthread_id;
    if (!python_value_u64(&heap, python_attribute(&heap, thread, "_ident", &hint), &pthread_id))
        return false;
    *out = (struct lock_wait){ LOCK_JOIN, 0, futex->has_timeout, OWNER_FIXED, pthread_id };
    return true;
}

void python_list_states(const struct python *python, struct memory *memory, struct map *out)
{
    struct python_heap heap = heap_of(python, memory);
    const struct python_layout *layout = &heap.row->layout;
    u64 interpreter = python_read_field(&heap, python->process.interpreters_address, 0);
    for (int i = 0, states = 0; interpreter && i < MAX_INTERPRETERS; i++) {
        u64 state = python_read_field(&heap, interpreter, layout->interpreter_threads);
        for (; state && states < MAX_STATES; states++) {
            u64 pthread_id = python_read_field(&heap, state, layout->state_pthread_id);
            *(u64 *)map_insert(out, &pthread_id, NULL) = state;
            state = python_read_field(&heap, state, layout->state_next);
        }
        interpreter = python_read_field(&heap, interpreter, layout->interpreter_next);
    }
}
