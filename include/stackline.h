// libstackline: a program names its own phases, and they appear on one timeline with its samples.
//
//     void parse(const char *path)
//     {
//         STACKLINE_ZONE("io", "parse");   // Subsystem and name. It ends with the scope.
//         STACKLINE_ZONE_TEXT("%s", path);
//     }
//
// Link with `pkg-config --cflags --libs stackline`, or define STACKLINE_DISABLE to compile it all
// away. Any thread may call any function, but a signal handler may not. No call fails, aborts,
// waits for the recorder or changes errno. Strings are copied, and NULL counts as "".
#ifndef STACKLINE_H
#define STACKLINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// In bytes. What is longer is cut at the start of a character.
#define STACKLINE_MAX_NAME 1024
#define STACKLINE_MAX_TEXT 1024
// For all keys and values of a thread, each with its NUL. A label that does not fit is not set.
#define STACKLINE_MAX_LABEL_BYTES 1024

// What never changes about a zone, a mark or a counter. It lasts as long as the process.
struct stackline_event;

// A fiber, coroutine or task: what carries open blocks and labels from thread to thread.
struct stackline_task;

// One span of an event, on one thread or in one task. It may be copied or moved while it is open,
// and one that is all zeros is not open.
struct stackline_block {
    uint64_t token;
};

// One span of an event that may overlap others freely, and end on any thread.
struct stackline_span {
    struct stackline_event *event;
    uint64_t id;
    uint64_t state[6];
};

enum stackline_counts_format { STACKLINE_COUNTS_TABLE, STACKLINE_COUNTS_CSV };

#define STACKLINE_INLINE_ static inline __attribute__((always_inline, unused))
#define STACKLINE_PRINTF_(at) __attribute__((format(printf, at, (at) + 1)))

#ifdef STACKLINE_DISABLE
#define STACKLINE_API_ STACKLINE_INLINE_
#define STACKLINE_ELSE_(result) \
    {                           \
        return result;          \
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#if defined(__has_attribute) && __has_attribute(noplt)
#define STACKLINE_API_ __attribute__((nothrow, noplt))
#else
#define STACKLINE_API_ __attribute__((nothrow))
#endif
#define STACKLINE_ELSE_(result) ;
#endif

// clang-format off

// Events

// Equal arguments give the same event, by a hash look-up. `color` is 0xRRGGBB, or 0 for any. Beyond
// four million events, or without memory, the result is an event named "[too many events]".
STACKLINE_API_ struct stackline_event *stackline_event_create(
    const char *subsystem, const char *name, const char *function, const char *file, uint32_t line,
    uint32_t color) STACKLINE_ELSE_(NULL)

// The first event that was made with that name, or NULL.
STACKLINE_API_ struct stackline_event *stackline_event_find(
    const char *subsystem, const char *name) STACKLINE_ELSE_(NULL)

// Subsystems

// Also for a subsystem that is yet to be made. "*" stands for all. Open blocks still end.
STACKLINE_API_ void stackline_subsystem_enable(const char *subsystem, bool on) STACKLINE_ELSE_()
STACKLINE_API_ bool stackline_subsystem_is_enabled(const char *subsystem) STACKLINE_ELSE_(false)

// Blocks. stackline_block_begin and stackline_block_end are below.

// Adds a line of text to the block, if that is the innermost open one.
STACKLINE_API_ void stackline_block_text(
    const struct stackline_block *block, const char *text, size_t size) STACKLINE_ELSE_()
STACKLINE_PRINTF_(2) STACKLINE_API_ void stackline_block_printf(
    const struct stackline_block *block, const char *format, ...) STACKLINE_ELSE_()

// Marks, counters and spans

STACKLINE_API_ void stackline_mark(struct stackline_event *event, const char *text) STACKLINE_ELSE_()
STACKLINE_API_ void stackline_counter(struct stackline_event *event, double value) STACKLINE_ELSE_()
STACKLINE_API_ void stackline_span_begin(
    struct stackline_span *span, struct stackline_event *event, const char *text) STACKLINE_ELSE_()
STACKLINE_API_ void stackline_span_end(struct stackline_span *span) STACKLINE_ELSE_()

// Labels, which the recorder attaches to the samples of the calling thread or its current task

// A NULL value removes the label.
STACKLINE_API_ void stackline_label_set(const char *key, const char *value) STACKLINE_ELSE_()

// The value or NULL. It lasts until the thread next changes its labels or its task.
STACKLINE_API_ const char *stackline_label_get(const char *key) STACKLINE_ELSE_(NULL)

// Replaces all labels by `count` others, given as key, value, key, value...
STACKLINE_API_ void stackline_labels_replace(const char *const *pairs, size_t count) STACKLINE_ELSE_()

// Tasks. A task's blocks are open only while it runs, inside those that the thread had open when it
// entered the task. A task runs on one thread at a time.

// It starts with the caller's labels. NULL without memory, which the other calls accept.
STACKLINE_API_ struct stackline_task *stackline_task_create(void) STACKLINE_ELSE_(NULL)

// Not while it runs on another thread.
STACKLINE_API_ void stackline_task_destroy(struct stackline_task *task) STACKLINE_ELSE_()

// For fibers: leaves the current task, if there is one, and enters `task`, unless that is NULL.
STACKLINE_API_ void stackline_task_switch(struct stackline_task *task) STACKLINE_ELSE_()

// For coroutines, which resume one another: these nest. To leave a task leaves those inside it.
STACKLINE_API_ void stackline_task_enter(struct stackline_task *task) STACKLINE_ELSE_()
STACKLINE_API_ void stackline_task_leave(struct stackline_task *task) STACKLINE_ELSE_()

// Back ends

// Starts "counts", "tracy" or "itt", as STACKLINE_BACKENDS does. False if it is not available.
STACKLINE_API_ bool stackline_backend_enable(const char *name) STACKLINE_ELSE_(false)

// Writes what "counts" has gathered so far. False if it is off, or the write fails.
STACKLINE_API_ bool stackline_counts_write(
    int fd, enum stackline_counts_format format) STACKLINE_ELSE_(false)

// Like "0.1.0".
STACKLINE_API_ const char *stackline_version(void) STACKLINE_ELSE_("")

// For the inline functions and macros alone.
STACKLINE_API_ uint64_t stackline_open_(struct stackline_event *event) STACKLINE_ELSE_(0)
STACKLINE_API_ void stackline_close_(uint64_t token) STACKLINE_ELSE_()

// False when nothing listens or its subsystem is off, so that a text need not be made.
STACKLINE_INLINE_ bool stackline_event_is_on(const struct stackline_event *event)
{
#ifdef STACKLINE_DISABLE
    return false;
#else
    // An event begins with a pointer to a word that is zero while it is off.
    typedef const uint32_t *const __attribute__((may_alias)) gate;
    return event && __atomic_load_n(__atomic_load_n((gate *)(const void *)event, __ATOMIC_ACQUIRE),
                                    __ATOMIC_RELAXED) != 0;
#endif
}
// clang-format on

STACKLINE_INLINE_ void stackline_block_begin(struct stackline_block *block,
                                             struct stackline_event *event)
{
    block->token = __builtin_expect(stackline_event_is_on(event), 0) ? stackline_open_(event) : 0;
}

// Blocks inside it that are still open end with it. An end of a block that is not open on this
// thread does nothing.
STACKLINE_INLINE_ void stackline_block_end(struct stackline_block *block)
{
    if (__builtin_expect(block->token != 0, 0)) {
        stackline_close_(block->token);
        block->token = 0;
    }
}

#ifdef STACKLINE_DISABLE
#pragma GCC diagnostic pop

// The arguments count as used, and are not evaluated.
#define STACKLINE_EVENT(subsystem, name, color) \
    ((void)sizeof(!(subsystem) + !(name) + (color)), (struct stackline_event *)NULL)
#define STACKLINE_ZONE_AS(block, subsystem, name, color) \
    struct stackline_block block                         \
        __attribute__((unused)) = { 0 * sizeof((subsystem)[0] + (name)[0] + (color)) }
#else
// The event of this place in the code, which is made the first time that it is reached.
#define STACKLINE_EVENT(subsystem, name, color)                                               \
    __extension__({                                                                           \
        static struct stackline_event *stackline_site_;                                       \
        struct stackline_event *stackline_made_ =                                             \
            __atomic_load_n(&stackline_site_, __ATOMIC_ACQUIRE);                              \
        if (__builtin_expect(!stackline_made_, 0)) {                                          \
            stackline_made_ =                                                                 \
                stackline_event_create(subsystem, name, __func__, __FILE__, __LINE__, color); \
            __atomic_store_n(&stackline_site_, stackline_made_, __ATOMIC_RELEASE);            \
        }                                                                                     \
        stackline_made_;                                                                      \
    })

// Declares a block of that name, which ends with the scope. For a second zone in one scope.
#define STACKLINE_ZONE_AS(block, subsystem, name, color)                        \
    struct stackline_block block __attribute__((cleanup(stackline_block_end))); \
    stackline_block_begin(&block, STACKLINE_EVENT(subsystem, name, color))
#endif

// clang-format off
#define STACKLINE_ZONE_COLOR(subsystem, name, color)            \
    _Pragma("GCC diagnostic push")                              \
    _Pragma("GCC diagnostic ignored \"-Wshadow\"")              \
    STACKLINE_ZONE_AS(stackline_zone_, subsystem, name, color); \
    _Pragma("GCC diagnostic pop")                               \
    (void)0
// clang-format on

#define STACKLINE_ZONE(subsystem, name) STACKLINE_ZONE_COLOR(subsystem, name, 0)

// For the STACKLINE_ZONE in scope. The arguments are evaluated only while that is on.
#define STACKLINE_ZONE_TEXT(...)                                      \
    do {                                                              \
        if (stackline_zone_.token) {                                  \
            struct stackline_block stackline_copy_ = stackline_zone_; \
            stackline_block_printf(&stackline_copy_, __VA_ARGS__);    \
        }                                                             \
    } while (0)

#define STACKLINE_IF_ON_(call, subsystem, name, argument)                               \
    do {                                                                                \
        struct stackline_event *stackline_event_ = STACKLINE_EVENT(subsystem, name, 0); \
        if (stackline_event_is_on(stackline_event_))                                    \
            call(stackline_event_, argument);                                           \
    } while (0)

#define STACKLINE_MARK(subsystem, name) STACKLINE_IF_ON_(stackline_mark, subsystem, name, NULL)
#define STACKLINE_COUNTER(subsystem, name, value) \
    STACKLINE_IF_ON_(stackline_counter, subsystem, name, (double)(value))

#ifdef __cplusplus
}
#endif
#endif
