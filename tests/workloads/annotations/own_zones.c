// One of each thing that libstackline has, for its back ends. With "flood" it makes zones that no
// viewer takes and prints its peak memory in KB. With "wait" it ends only when its input does,
// and with Tracy's library after that, it begins only when a viewer is there.
#include <dlfcn.h>
#include <pthread.h>
#include <stackline.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void parse(int number)
{
    STACKLINE_ZONE_COLOR("io", "parse", 0x123456);
    STACKLINE_ZONE_TEXT("file %d", number);
}

static void *finish(void *span)
{
    STACKLINE_ZONE("net", "finish");
    stackline_span_end(span);
    return NULL;
}

static void in_task(void)
{
    struct stackline_task *task = stackline_task_create();
    struct stackline_block block;
    stackline_task_enter(task);
    stackline_block_begin(&block, STACKLINE_EVENT("io", "task", 0));
    stackline_task_leave(task);
    stackline_task_enter(task);
    stackline_block_end(&block);
    stackline_task_destroy(task);
}

static void everything(void)
{
    STACKLINE_ZONE("io", "load");
    parse(1);
    parse(2);
    STACKLINE_MARK("io", "ready");
    STACKLINE_COUNTER("io", "queue", 2.5);
    STACKLINE_COUNTER("io", "queue", 4);
    in_task();

    struct stackline_span span;
    stackline_span_begin(&span, STACKLINE_EVENT("net", "request", 0), NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, finish, &span);
    pthread_join(thread, NULL);
}

static void await_viewer(const char *library)
{
    int (*is_connected)(void) = dlsym(dlopen(library, RTLD_NOW), "___tracy_connected");
    while (!is_connected())
        usleep(1000);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    alarm(120);
    if (count > 2)
        await_viewer(arguments[2]);
    everything();
    int status = 0;
    if (fork() == 0) {
        alarm(120);
        STACKLINE_ZONE("io", "in a child");
        return 0;
    }
    wait(&status);

    if (strcmp(mode, "flood") == 0) {
        for (int i = 0; i < 4000000; i++) {
            STACKLINE_ZONE("io", "flood");
        }
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%ld\n", usage.ru_maxrss);
    }
    if (strcmp(mode, "wait") == 0) {
        STACKLINE_MARK("io", "last");
        getchar();
    }
    return status != 0;
}
