#include "itt_nvtx/ranges.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 256, MAX_STARTED = 1 << 16, MAX_HANDLES = 1 << 20 };

struct pushed {
    const void *domain;
    struct stackline_event *event;
    struct stackline_block block;
    uint64_t tag;
    int level;
};

struct stack {
    size_t depth, beyond;
    struct pushed ranges[MAX_DEPTH];
};

struct started {
    struct range_key key; // First, so that a key alone can be looked up.
    struct stackline_span span;
};

static _Thread_local struct stack thread_stack;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *started_tree, *handle_tree;
static size_t started_count, handle_count;

static void lock_take(void)
{
    pthread_mutex_lock(&lock);
}

static void lock_release(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(lock_take, lock_release, lock_release);
}

struct stackline_event *range_event(const char *subsystem, const char *name, uint32_t color)
{
    return stackline_event_create(subsystem, name && *name ? name : "[unnamed]", NULL, NULL, 0,
                                  color);
}

static struct pushed *innermost(struct stack *stack, const void *domain)
{
    for (size_t i = stack->depth; i > 0; i--) {
        if (stack->ranges[i - 1].domain == domain)
            return &stack->ranges[i - 1];
    }
    return NULL;
}

int range_push(const void *domain, struct stackline_event *event, uint64_t tag)
{
    struct stack *stack = &thread_stack;
    if (stack->depth == MAX_DEPTH) {
        stack->beyond++;
        STACKLINE_MARK("stackline", "[range too deep]");
        return RANGE_TOO_DEEP;
    }
    const struct pushed *outer = innermost(stack, domain);
    struct pushed *range = &stack->ranges[stack->depth++];
    *range = (struct pushed){ domain, event, .tag = tag, .level = outer ? outer->level + 1 : 0 };
    stackline_block_begin(&range->block, event);
    return range->level;
}

int range_pop(const void *domain)
{
    struct stack *stack = &thread_stack;
    if (stack->beyond) {
        stack->beyond--;
        return RANGE_TOO_DEEP;
    }
    struct pushed *range = innermost(stack, domain);
    if (!range)
        return RANGE_UNBALANCED;

    // Zones must nest, so a range of another domain that outlasts this one is cut in two.
    int level = range->level;
    struct pushed *last = &stack->ranges[--stack->depth];
    for (struct pushed *inner = last; inner > range; inner--)
        stackline_block_end(&inner->block);
    stackline_block_end(&range->block);
    for (; range < last; range++) {
        range[0] = range[1];
        stackline_block_begin(&range->block, range->event);
    }
    return level;
}

void range_text(const void *domain, uint64_t tag, const char *text, size_t size)
{
    struct stack *stack = &thread_stack;
    const struct pushed *top = stack->depth ? &stack->ranges[stack->depth - 1] : NULL;
    if (top && !stack->beyond && top->domain == domain && (!tag || tag == top->tag))
        stackline_block_text(&top->block, text, size);
}

static int keys_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct range_key));
}

void range_end(struct range_key key)
{
    lock_take();
    struct started **found = tfind(&key, &started_tree, keys_compare);
    struct started *range = found ? *found : NULL;
    if (range) {
        tdelete(&key, &started_tree, keys_compare);
        __atomic_store_n(&started_count, started_count - 1, __ATOMIC_RELAXED);
    }
    lock_release();
    if (range)
        stackline_span_end(&range->span);
    free(range);
}

// Whether the tree took it.
static bool started_add(struct started *range)
{
    lock_take();
    struct started **kept = tsearch(range, &started_tree, keys_compare);
    bool is_added = kept && *kept == range;
    __atomic_store_n(&started_count, started_count + is_added, __ATOMIC_RELAXED);
    lock_release();
    return is_added;
}

void range_start(struct range_key key, struct stackline_event *event, const char *text)
{
    range_end(key);
    if (!stackline_event_is_on(event))
        return;
    int saved_errno = errno;
    bool has_room = __atomic_load_n(&started_count, __ATOMIC_RELAXED) < MAX_STARTED;
    struct started *range = has_room ? calloc(1, sizeof(*range)) : NULL;
    if (range) {
        range->key = key;
        stackline_span_begin(&range->span, event, text);
        if (!started_add(range)) {
            stackline_span_end(&range->span);
            free(range);
        }
    } else {
        STACKLINE_MARK("stackline", "[too many open ranges]");
    }
    errno = saved_errno;
}

static int handles_compare(const void *left, const void *right)
{
    const struct handle *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->variant != b->variant)
        return a->variant < b->variant ? -1 : 1;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->scope, b->scope);
}

static struct handle *handle_add(const struct handle *wanted, void (*fill)(struct handle *handle))
{
    size_t name_size = strlen(wanted->name) + 1, scope_size = strlen(wanted->scope) + 1;
    struct handle *handle = malloc(sizeof(*handle) + name_size + scope_size);
    if (!handle)
        return NULL;
    char *strings = (char *)(handle + 1);
    *handle = *wanted;
    handle->name = memcpy(strings, wanted->name, name_size);
    handle->scope = memcpy(strings + name_size, wanted->scope, scope_size);
    if (!tsearch(handle, &handle_tree, handles_compare)) {
        free(handle);
        return NULL;
    }
    handle_count++;
    if (fill)
        fill(handle);
    return handle;
}

struct handle *handle_intern(enum handle_kind kind, int variant, const char *name,
                             const char *scope, void (*fill)(struct handle *handle))
{
    struct handle wanted = {
        .kind = kind, .variant = variant, .name = name ? name : "", .scope = scope ? scope : ""
    };
    int saved_errno = errno;
    lock_take();
    struct handle **found = tfind(&wanted, &handle_tree, handles_compare);
    if (!found && handle_count >= MAX_HANDLES) {
        wanted.name = "[too many names]";
        wanted.scope = "";
        found = tfind(&wanted, &handle_tree, handles_compare);
    }
    struct handle *handle = found ? *found : handle_add(&wanted, fill);
    lock_release();
    errno = saved_errno;
    return handle;
}
