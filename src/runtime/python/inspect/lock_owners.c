#include "runtime/python/inspect/lock_owners.h"

#include <string.h>

#include "base/text.h"
#include "runtime/python/inspect/locals.h"
#include "runtime/python/inspect/repr.h"
#include "runtime/python/internal.h"

enum { MAX_INTERPRETERS = 64, MAX_STATES = 1 << 16, RLOCK_SEARCH_WORDS = 256 };

// In every Python 3 an RLock is an object's header and then these. No installed header says so.
enum { RLOCK_LOCK = 0, RLOCK_OWNER = 8 };

static struct python_heap heap_of(const struct python *python, struct memory *memory)
{
    return (struct python_heap){ &python->file->row, memory };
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

static bool awaits_rlock(const struct python *python, struct memory *memory,
                         const struct futex_wait *futex, u64 sp, struct lock_wait *out)
{
    struct python_heap heap = heap_of(python, memory);
    u64 object = parked_rlock(&heap, futex->address, sp);
    if (!object && heap.row->minor <= 13)
        object = semaphore_rlock(&heap, futex->address, sp);
    if (object)
        *out = (struct lock_wait){ LOCK_RLOCK, object, futex->has_timeout, OWNER_PTHREAD_ID,
                                   object + heap.row->object_size + RLOCK_OWNER };
    return object;
}

static bool awaits_thread(struct python *python, struct memory *memory,
                          const struct futex_wait *futex, const struct managed_frame *frame,
                          u64 place, struct lock_wait *out)
{
    struct managed_symbol name;
    if (!python_symbolize(&python->common, memory, frame, &name) ||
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

static bool runs(const struct python_heap *heap, u64 place, const char *function)
{
    const struct python_layout *layout = &heap->row->layout;
    u64 code = python_read_field(heap, place, layout->frame_code);
    return python_string_equals(heap, python_read_field(heap, code, layout->code_name), function);
}

// In 2.7 an RLock is written in Python, and join() waits for a Condition. With a timeout both poll,
// and are in no such wait.
static bool awaits_in_python(const struct python *python, struct memory *memory, u64 place,
                             struct lock_wait *out)
{
    struct python_heap heap = heap_of(python, memory);
    u64 caller = python_read_field(&heap, place, heap.row->layout.frame_previous);
    bool joins = runs(&heap, place, "wait") && runs(&heap, caller, "join");
    if (!joins && !runs(&heap, place, "acquire"))
        return false;
    u64 self = python_locals_first(python, memory, joins ? caller : place);
    u64 hint = 0, pthread_id;
    u64 owner = python_attribute(&heap, self, joins ? "_Thread__ident" : "_RLock__owner", &hint);
    if (!python_value_u64(&heap, owner, &pthread_id))
        return false;
    *out = (struct lock_wait){ joins ? LOCK_JOIN : LOCK_RLOCK, joins ? 0 : self, false, OWNER_FIXED,
                               pthread_id };
    return true;
}

bool python_find_lock_wait(struct runtime *runtime, struct memory *memory,
                           const struct blocked_frame *blocked, struct lock_wait *out)
{
    struct python *python = python_of(runtime);
    if (python->file->row.minor == PYTHON_2)
        return may_be_semaphore(blocked->futex) && blocked->frame &&
               awaits_in_python(python, memory, blocked->frame_address, out);
    return may_be_semaphore(blocked->futex) &&
           (awaits_rlock(python, memory, blocked->futex, blocked->stack_pointer, out) ||
            (blocked->frame && awaits_thread(python, memory, blocked->futex, blocked->frame,
                                             blocked->frame_address, out)));
}

// A stripped 3.13 has a name only for the last.
static bool takes_lock(const char *symbol)
{
    return strstr(symbol, "PyThread_acquire_lock") ||
           text_starts_with(symbol, "_PyMutex_LockTimed") ||
           text_starts_with(symbol, "_PyParkingLot_Park");
}

// Idle threads wait for such locks too, but inside the standard library's queues and conditions.
static bool is_own_acquire(const char *short_file, const char *source)
{
    return !text_equal(short_file, "threading.py") &&
           (text_starts_with(source, "with ") || strstr(source, ".acquire("));
}

const struct plain_lock_ops python_plain_lock = { "threading.Lock", takes_lock, is_own_acquire };

void python_list_states(struct memory *memory, const void *own, struct map *out)
{
    const struct python_config *process = own;
    const struct python_layout *layout = &process->layout;
    struct python_heap heap = { NULL, memory };
    u64 interpreter = python_read_field(&heap, process->interpreters_address, 0);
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
