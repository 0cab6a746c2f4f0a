// Allocates wherever that is awkward, and prints what it sees of its own state. Its argument is a
// library that only its RUNPATH leads to.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SIZE = 1 << 20, ROUNDS = 2000, THREADS = 4 };

static void *volatile kept;
static volatile sig_atomic_t ticks;

#define PLACE(name, parameter)                              \
    __attribute__((noipa)) static void in_##name(parameter) \
    {                                                       \
        kept = malloc(SIZE);                                \
    }
PLACE(constructor, void)
PLACE(destructor, void)
PLACE(exit_handler, void)
PLACE(signal_handler, int number)
PLACE(alternate_stack, int number)
PLACE(exiting_thread, void *value)
PLACE(cancelled_thread, void)
PLACE(fork_handler, void)
PLACE(sandbox, void)

__attribute__((section(".init_array"), used)) static void (*first)(void) = in_constructor;
__attribute__((section(".fini_array"), used)) static void (*last)(void) = in_destructor;

// Before the C library's own constructor.
static void very_first(void)
{
    free(kept = malloc(100));
}
__attribute__((section(".preinit_array"), used)) static void (*before)(void) = very_first;

static void *exit_with_key(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return NULL;
}

// malloc is no cancellation point.
static void *be_cancelled(void *passed)
{
    pthread_cancel(pthread_self());
    in_cancelled_thread();
    *(int *)passed = 1;
    pthread_testcancel();
    return NULL;
}

// It interrupts samples, and takes its own. mmap is safe there, as malloc is not.
static void on_tick(int number)
{
    if (ticks++ < ROUNDS / 10)
        munmap(mmap(NULL, SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), SIZE);
}

__attribute__((noipa)) static void *churn(void *forks)
{
    long changes = 0;
    for (int i = 0; i < ROUNDS || !ticks; i++) {
        errno = EDOM;
        void *volatile block = malloc(5000);
        free(block);
        changes += *(volatile int *)&errno != EDOM;
        int status = 0;
        if (forks && i % 200 == 0 && !fork())
            _exit(!(kept = malloc(SIZE)));
        while (forks && wait(&status) < 0 && errno == EINTR)
            continue;
        changes += status;
    }
    return (void *)changes;
}

static void churn_under_signals(void)
{
    signal(SIGALRM, on_tick);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 2000 }, { 0, 2000 } }, NULL);
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, churn, (void *)(long)!i);
    for (int i = 0; i < THREADS; i++) {
        void *changes;
        pthread_join(threads[i], &changes);
        printf("errno or a child went wrong %ld times\n", (long)changes);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

static void run_child(const char *name, void (*limit)(void))
{
    fflush(stdout);
    if (!fork()) {
        limit();
        free(kept = malloc(SIZE));
        _exit(0);
    }
    int status;
    wait(&status);
    printf("%s: status %d\n", name, status);
}

static void forbid_files(void)
{
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, 0 });
}

static void forbid_descriptors(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
}

// Kills for any system call but malloc's own and exit.
static void forbid_calls(void)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_mmap, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_munmap, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_brk, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    in_sandbox();
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ 7, code }))
        _exit(1);
    free(kept);
}

static int count_entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int main(int count, char **arguments)
{
    atexit(in_exit_handler);
    dlopen("no such library", RTLD_NOW);
    feclearexcept(FE_ALL_EXCEPT);
    signal(SIGUSR1, in_signal_handler);
    raise(SIGUSR1);
    printf("floating point flags %d, dlerror %s\n", fetestexcept(FE_ALL_EXCEPT), dlerror());

    static char stack[1 << 15];
    sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
    sigaction(SIGUSR2,
              &(struct sigaction){ .sa_handler = in_alternate_stack, .sa_flags = SA_ONSTACK },
              NULL);
    raise(SIGUSR2);

    pthread_key_t key;
    pthread_t thread;
    int passed = 0;
    pthread_key_create(&key, in_exiting_thread);
    pthread_create(&thread, NULL, exit_with_key, &key);
    pthread_join(thread, NULL);
    pthread_create(&thread, NULL, be_cancelled, &passed);
    pthread_join(thread, NULL);
    printf("a cancelled thread got past malloc: %d\n", passed);

    printf("the plugin: %s\n", dlopen(arguments[1], RTLD_NOW) ? "found" : dlerror());
    printf("allocators seem to be there: %d\n",
           dlsym(RTLD_DEFAULT, "mallocx") || dlsym(RTLD_DEFAULT, "mi_malloc"));
    run_child("no files", forbid_files);
    run_child("no descriptors", forbid_descriptors);
    run_child("seccomp", forbid_calls);
    churn_under_signals();
    pthread_atfork(NULL, NULL, in_fork_handler);
    run_child("a fork handler", tzset);

    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    printf("descriptors %d, no signal is blocked: %d\n", count_entries("/proc/self/fd"),
           sigisemptyset(&blocked));
}
