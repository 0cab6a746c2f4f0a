// Blocks one thread under each shape of frame. Nothing between that frame and the kernel saves rbp.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FRAME extern "C" __attribute__((noinline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define BLOCK()                                            \
    do {                                                   \
        __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST); \
        syscall(SYS_pause);                                \
        KEEP(0);                                           \
    } while (0)

static int arrived;
static volatile int three = 3;

FRAME void plain(int n)
{
    char room[40];
    KEEP(room);
    BLOCK();
}

// Its stack is probed in a loop.
FRAME void large(int n)
{
    char room[100000];
    KEEP(room);
    BLOCK();
}

// Here the arguments are on the stack while the callee blocks, and that callee has no frame.
extern "C" void block_with(long, long, long, long, long, long, long, long, long);
__asm__(".text\n.type block_with, @function\nblock_with: .cfi_startproc\nmov $34, %eax\nsyscall\n"
        "ret\n.cfi_endproc\n.size block_with, . - block_with\n");

FRAME void arguments(int n)
{
    __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST);
    block_with(1, 2, 3, 4, 5, 6, 7, 8, n);
    KEEP(0);
}

FRAME void cases(int n)
{
    switch (n) {
    case 0:
        getpid();
        break;
    case 1:
        getuid();
        break;
    case 2:
        getgid();
        break;
    case 3:
        BLOCK();
        break;
    case 4:
        getppid();
        break;
    case 5:
        geteuid();
        break;
    }
    KEEP(0);
}

FRAME __attribute__((cold)) void rarely(void)
{
    KEEP(0);
}

FRAME void split_off(int n)
{
    getpid();
    if (three == 3) {
        rarely();
        BLOCK();
    }
    getuid();
    KEEP(0);
}

FRAME void split_for_good(int n)
{
    getpid();
    if (three == 3) {
        rarely();
        BLOCK();
        abort();
    }
}

FRAME void thrower(int n)
{
    if (n == three)
        throw n;
}

FRAME void catcher(int n)
{
    try {
        thrower(n);
    } catch (int) {
        BLOCK();
    }
}

static void on_signal(int number)
{
    BLOCK();
}

FRAME void signalled(int n)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    KEEP(0);
}

FRAME void realigned(int n)
{
    alignas(64) char room[64];
    KEEP(room);
    BLOCK();
}

FRAME void before_alloca(int n)
{
    BLOCK();
    KEEP(alloca(three));
}

// An earlier call leaves return addresses where a search of the stack would find them.
FRAME void after_alloca(int n)
{
    snprintf(NULL, 0, "%f", (double)three);
    KEEP(alloca(three * 200));
    BLOCK();
}

FRAME void maybe_alloca(int n)
{
    if (three == 3) {
        KEEP(alloca(64));
        getpid();
    }
    BLOCK();
}

#define SHAPE(name) \
    {               \
#name, name \
    }
static const struct shape {
    const char *name;
    void (*run)(int);
} shapes[] = { SHAPE(plain),     SHAPE(large),          SHAPE(arguments),    SHAPE(cases),
               SHAPE(split_off), SHAPE(split_for_good), SHAPE(catcher),      SHAPE(signalled),
               SHAPE(realigned), SHAPE(before_alloca),  SHAPE(after_alloca), SHAPE(maybe_alloca) };

// A return address that an earlier call has left would give a realigned frame a second height.
FRAME void clear_stack()
{
    char room[4096] = {};
    KEEP(room);
}

FRAME void *start(void *context)
{
    const shape *own = (const shape *)context;
    pthread_setname_np(pthread_self(), own->name);
    clear_stack();
    own->run(three);
    return NULL;
}

int main()
{
    alarm(120);
    pthread_t thread;
    for (const shape &one : shapes)
        pthread_create(&thread, NULL, start, (void *)&one);
    while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < (int)(sizeof(shapes) / sizeof(*shapes)))
        usleep(1000);
    puts("{}");
    fflush(stdout);
    BLOCK();
}
