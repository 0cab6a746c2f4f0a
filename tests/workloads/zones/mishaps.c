// usage: mishaps NAME [ARGUMENT]
//
// What libstackline and its recorder must survive. Built with -DPLUGIN, it is the plugin.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <signal.h>
#include <stackline.h>
#include <sys/wait.h>

#include "scene.h"
#include "stackline/layout.h"

#ifdef PLUGIN
struct stackline_event *plugin_event(void)
{
    return STACKLINE_EVENT("plugin", "unloaded", 0);
}
#else
static void steps(int count)
{
    for (int i = 0; i < count; i++) {
        STACKLINE_ZONE("app", "step");
    }
}

static void killed(const char *unused)
{
    STACKLINE_ZONE("app", "outer");
    steps(12345);
    STACKLINE_ZONE_AS(inner, "app", "inner", 0);
    raise(SIGKILL);
}

static bool stops;

static void *make_events(void *unused)
{
    for (uint32_t line = 0; line < 100000 && !__atomic_load_n(&stops, __ATOMIC_RELAXED); line++)
        stackline_event_create("app", "unused", "", "", line, 0);
    return NULL;
}

// It forks while another thread is inside the library.
static void forks(const char *unused)
{
    STACKLINE_ZONE("app", "parent");
    pthread_t other;
    pthread_create(&other, NULL, make_events, NULL);
    for (int i = 0; i < 20; i++) {
        if (fork() == 0) {
            alarm(100);
            steps(100);
            exit(0);
        }
    }
    __atomic_store_n(&stops, true, __ATOMIC_RELAXED);
    pthread_join(other, NULL);
    for (int status; wait(&status) > 0;)
        assert(status == 0);
    steps(5);
}

static void unloads(const char *path)
{
    for (int i = 0; i < 3; i++) {
        void *plugin = dlopen(path, RTLD_NOW);
        struct stackline_event *event =
            ((struct stackline_event * (*)(void)) dlsym(plugin, "plugin_event"))();
        dlclose(plugin);
        assert(!dlopen(path, RTLD_NOW | RTLD_NOLOAD));
        struct stackline_block block;
        stackline_block_begin(&block, event);
        stackline_block_end(&block);
    }
}

static void *leave_one_open(void *unused)
{
    struct stackline_block block;
    stackline_block_begin(&block, STACKLINE_EVENT("app", "left open", 0));
    steps(2);
    return NULL;
}

// Prints by how many KB its address space grew after the first thread.
static void threads(const char *count)
{
    on_a_thread(leave_one_open, NULL);
    long before_kb = status_kb("VmSize");
    for (int i = 1; i < atoi(count); i++)
        on_a_thread(leave_one_open, NULL);
    printf("%ld\n", status_kb("VmSize") - before_kb);
}

static void *end_block(void *block)
{
    stackline_block_end(block);
    return NULL;
}

static void unbalanced(const char *unused)
{
    struct stackline_block never = { 0 }, garbage = { 0x1234567890 }, outer, inner, copy;
    stackline_block_end(&never);
    stackline_block_end(&garbage);
    stackline_block_begin(&never, NULL);
    stackline_block_begin(&outer, STACKLINE_EVENT("app", "outer", 0));
    stackline_block_begin(&inner, STACKLINE_EVENT("app", "inner", 0));
    copy = inner;
    on_a_thread(end_block, &copy);
    copy = outer;
    stackline_block_end(&outer);
    stackline_block_end(&inner);
    stackline_block_end(&copy);
    usleep(300000);
    steps(1);
}

static void too_deep(const char *depth)
{
    if (atoi(depth) == 0)
        return;
    STACKLINE_ZONE("app", "deep");
    char less[16];
    snprintf(less, sizeof(less), "%d", atoi(depth) - 1);
    too_deep(less);
}

static uint64_t *shared_words(unsigned long offset)
{
    char line[512];
    unsigned long start = 0, found;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof(line), maps) &&
           !(strstr(line, ZONE_MEMFD_NAME) &&
             sscanf(line, "%lx-%*x %*s %lx", &start, &found) == 2 && found == offset))
        start = 0;
    fclose(maps);
    assert(start);
    return (uint64_t *)start;
}

// Overwrites its header and its first pages, with numbers of every size, while they are read.
// It begins with that when its input ends.
static void scribbles(const char *seed)
{
    steps(50000);
    uint64_t *header = shared_words(0), *pages = shared_words(ZONE_HEADER_SIZE);
    struct zone_page *first = (struct zone_page *)pages;
    uint32_t session = ((struct zone_header *)header)->session;
    srand48(atoi(seed));
    getchar();
    for (int round = 0; round < 300; round++) {
        for (int i = 0; i < 2000; i++) {
            uint64_t value = ((uint64_t)mrand48() << 32 ^ (uint32_t)mrand48()) >> lrand48() % 64;
            pages[lrand48() % 64 * (ZONE_PAGE_SIZE / 8) + lrand48() % (i % 8 ? 2048 : 8)] =
                i % 3 ? value : ZONE_CODE_MASK - value % 64;
        }
        struct zone_page *page = &first[lrand48() % 64];
        *page = (struct zone_page){ 1 + lrand48() % 3, lrand48() % 2100, session, getpid(),
                                    lrand48() % 50 };
        for (int i = 0; i < ZONE_PAGE_WORDS; i++)
            page->words[i] = pages[lrand48() % (64 * ZONE_PAGE_SIZE / 8)];
        header[lrand48() % 40] = (uint64_t)mrand48();
        ((struct zone_header *)header)->taken[0] = UINT64_MAX;
        usleep(1000);
    }
    _exit(0);
}

static struct stackline_task *tasks[4];
static pthread_mutex_t task_locks[4];

static void *do_everything(void *number)
{
    char name[32];
    for (int i = 0; i < 1500; i++) {
        snprintf(name, sizeof(name), "event %d", i);
        struct stackline_event *event = stackline_event_create("shared", name, "", "", 0, 0);
        struct stackline_block block;
        struct stackline_span span;
        steps(10);
        stackline_block_begin(&block, event);
        stackline_block_printf(&block, "%d", i);
        stackline_span_begin(&span, event, name);
        stackline_label_set("name", name);
        pthread_mutex_lock(&task_locks[i % 4]);
        stackline_task_switch(tasks[i % 4]);
        stackline_mark(stackline_event_find("shared", name), name);
        stackline_task_switch(NULL);
        pthread_mutex_unlock(&task_locks[i % 4]);
        stackline_counter(event, i);
        stackline_span_end(&span);
        stackline_block_end(&block);
        if (i % 100 == 0)
            stackline_subsystem_enable("shared", i % 300 != 0);
        if (i % 500 == 499)
            stackline_counts_write(STDOUT_FILENO, STACKLINE_COUNTS_TABLE);
    }
    return NULL;
}

// Every call at once, for ThreadSanitizer.
static void storm(const char *unused)
{
    pthread_t workers[4];
    for (int i = 0; i < 4; i++)
        tasks[i] = stackline_task_create();
    for (int wave = 0; wave < 2; wave++) {
        for (int i = 0; i < 4; i++)
            pthread_create(&workers[i], NULL, do_everything, NULL);
        if (wave)
            stackline_backend_enable("counts");
        for (int i = 0; i < 4; i++)
            pthread_join(workers[i], NULL);
    }
}

SCENES(SCENE(killed), SCENE(forks), SCENE(unloads), SCENE(threads), SCENE(unbalanced),
       SCENE(too_deep), SCENE(scribbles), SCENE(storm))
#endif
