#include "stackline/library.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "stackline/thread.h"

enum { ARENA_STEP = 256 << 10, ARENA_LIMIT = 1 << 30 };

bool zone_uses_tsc;

const struct zone_backend *const zone_backend_table[ZONE_BACKENDS] = {
    [ZONE_COUNTS] = &zone_backend_counts,
#ifdef STACKLINE_WITH_TRACY
    [ZONE_TRACY] = &zone_backend_tracy,
#endif
#ifdef STACKLINE_WITH_ITT
    [ZONE_ITT] = &zone_backend_itt,
#endif
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool has_started;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned backends_on;
static ZONE_THREAD_LOCAL unsigned lock_depth;
static ZONE_THREAD_LOCAL bool is_in_call;

void zone_lock(void)
{
    if (lock_depth++ == 0)
        pthread_mutex_lock(&lock);
}

void zone_unlock(void)
{
    if (--lock_depth == 0)
        pthread_mutex_unlock(&lock);
}

unsigned zone_backends_on(void)
{
    return __atomic_load_n(&backends_on, __ATOMIC_ACQUIRE);
}

void *zone_map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *zone_allocate(size_t size)
{
    static char *next;
    static size_t left, total;
    size = (size + 15) & ~(size_t)15;
    if (size > left) {
        char *more = total < ARENA_LIMIT && size <= ARENA_STEP ? zone_map(ARENA_STEP) : NULL;
        if (!more)
            return NULL;
        next = more;
        left = ARENA_STEP;
        total += ARENA_STEP;
    }
    left -= size;
    next += size;
    return next - size;
}

size_t zone_text_cut(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    size = limit;
    while (size && limit - size < 3 && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

size_t zone_text_size(const char *text, size_t limit)
{
    return text ? zone_text_cut(text, strnlen(text, limit + 1), limit) : 0;
}

void zone_list_each(const char *list, void (*visit)(const char *name, size_t size, bool on))
{
    static const char space[] = " \t\r\n";
    while (list && *list) {
        list += strspn(list, space);
        bool on = *list != '-';
        list += *list == '+' || *list == '-';
        list += strspn(list, space);
        size_t whole = strcspn(list, ","), size = whole;
        while (size && strchr(space, list[size - 1]))
            size--;
        if (size)
            visit(list, size, on);
        list += whole + (list[whole] == ',');
    }
}

void zone_complain(const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "libstackline: %s\n", text);
}

static bool is_word(const char *word, const char *text, size_t size)
{
    return strlen(word) == size && memcmp(word, text, size) == 0;
}

// Returns NULL, or why not. It needs the lock.
static const char *start_backend(const char *name, size_t size)
{
    static const char *const names[ZONE_BACKENDS] = { "counts", "tracy", "itt" };
    for (unsigned i = 0; i < ZONE_BACKENDS; i++) {
        if (!is_word(names[i], name, size))
            continue;
        if (!zone_backend_table[i])
            return "this library was built without it";
        const char *problem = backends_on >> i & 1 ? NULL : zone_backend_table[i]->start();
        if (problem)
            return problem;
        __atomic_store_n(&backends_on, backends_on | 1U << i, __ATOMIC_RELEASE);
        zone_events_regate();
        return NULL;
    }
    return "there are counts, tracy, itt and recorder";
}

static void choose_recorder(const char *name, size_t size, bool on)
{
    if (is_word("recorder", name, size))
        zone_region_forbid(!on);
}

static void choose_backend(const char *name, size_t size, bool on)
{
    const char *problem = on && !is_word("recorder", name, size) ? start_backend(name, size) : NULL;
    if (problem)
        zone_complain("STACKLINE_BACKENDS: no back end \"%.*s\": %s", (int)size, name, problem);
}

static void before_fork(void)
{
    zone_lock();
    zone_names_lock();
}

static void after_fork_in_parent(void)
{
    zone_names_unlock();
    zone_unlock();
}

static void after_fork_in_child(void)
{
    int saved_errno = errno;
    unsigned kept = 0;
    for (unsigned i = 0; i < ZONE_BACKENDS; i++) {
        const struct zone_backend *backend = zone_backend_if(backends_on, i);
        if (backend->forked && backend->forked())
            kept |= 1U << i;
    }
    if (kept != backends_on) {
        backends_on = kept;
        zone_events_regate();
    }
    zone_region_forked();
    zone_names_forked();
    zone_thread_forked();
    after_fork_in_parent();
    errno = saved_errno;
}

static void start(void)
{
    const char *clock = secure_getenv("STACKLINE_CLOCK");
    const char *backends = secure_getenv("STACKLINE_BACKENDS");
    zone_uses_tsc = !(clock && strcmp(clock, "monotonic") == 0) && zone_tsc_is_reliable();
    zone_lock();
    zone_list_each(backends, choose_recorder);
    zone_region_prepare();
    zone_threads_start();
    zone_subsystems_configure(secure_getenv("STACKLINE_SUBSYSTEMS"));
    zone_list_each(backends, choose_backend);
    zone_unlock();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    __atomic_store_n(&has_started, true, __ATOMIC_RELEASE);
}

struct zone_call zone_call_enter(void)
{
    struct zone_call call = { errno, is_in_call };
    is_in_call = true;
    if (!call.is_inner && !__atomic_load_n(&has_started, __ATOMIC_ACQUIRE))
        pthread_once(&once, start);
    return call;
}

void zone_call_leave(const struct zone_call *call)
{
    is_in_call = call->is_inner;
    errno = call->saved_errno;
}

// Late, so that the program's own destructors are counted.
__attribute__((destructor(101))) static void finish(void)
{
    if (!__atomic_load_n(&has_started, __ATOMIC_ACQUIRE))
        return;
    ZONE_CALL(call);
    zone_threads_finish();
    for (unsigned i = 0; i < ZONE_BACKENDS && !call.is_inner; i++) {
        const struct zone_backend *backend = zone_backend_if(zone_backends_on(), i);
        if (backend->process_exit)
            backend->process_exit();
    }
}

bool stackline_backend_enable(const char *name)
{
    ZONE_CALL(call);
    if (call.is_inner || !name)
        return false;
    zone_lock();
    bool started = !start_backend(name, strlen(name));
    zone_unlock();
    return started;
}

const char *stackline_version(void)
{
    return STACKLINE_VERSION;
}
