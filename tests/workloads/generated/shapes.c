// Runs code of many shapes from memory that no file backs, each through the same chain of callers,
// of which only `framed` and `outer` keep a frame pointer. It ends when its input does.
//
//     shapes spin     one after the other, round and round
//     shapes deep     the same, and every other round below a frame of 2 MB
//     shapes park     each on a thread of its own, which blocks
//     shapes reuse    two functions take turns at one address. They differ only in their frames
#define _GNU_SOURCE
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

typedef void code(void (*callback)(void), long turns, long blocks);

// clang-format off
#define SPIN "1: dec %rsi; jnz 1b;"
#define WORK SPIN "call *%rdi;"
#define PAUSE SPIN "2: test %rdx, %rdx; jz 3f; mov $34, %eax; syscall; jmp 2b; 3:"
// As earlier calls leave them behind.
#define LEFTOVER(size) "mov " #size "(%rsp), %rax; mov %rax, 8(%rsp);"

#define EACH_SHAPE(X) \
    X(frameless, PAUSE "ret") \
    X(data_in_rbp, "push %rbp; push %rbx; sub $40, %rsp;" LEFTOVER(56) "xor %ebp, %ebp;" WORK \
                   "add $40, %rsp; pop %rbx; pop %rbp; ret") \
    X(moved_saves, "sub $24, %rsp; mov %rbp, 16(%rsp); mov %rsi, %rbp;" WORK \
                   "mov 16(%rsp), %rbp; lea 24(%rsp), %rsp; ret") \
    X(with_leave, "push %rbp; mov %rsp, %rbp; sub $48, %rsp;" LEFTOVER(56) WORK "leave; ret") \
    X(sp_in_slot, "mov %rsp, %rax; sub $64, %rsp; and $-64, %rsp; mov %rax, 8(%rsp);" WORK \
                  "mov 8(%rsp), %rsp; ret") \
    X(tail_call, "sub $24, %rsp; mov %rdi, (%rsp);" PAUSE "mov (%rsp), %rax; add $24, %rsp; jmp *%rax") \
    X(long_body, "push %rbx;" WORK ".rept 4000; add %rax, %rcx; .endr; pop %rbx; ret") \
    X(nested, "push %rax; call 4f; pop %rcx; ret; 4: push %rbp;" WORK "pop %rbp; ret") \
    X(no_return, "push %rbp; mov %rsp, %rbp; sub $16, %rsp;" LEFTOVER(24) WORK "xor %eax, %eax; ret") \
    X(no_return_or_frame, "push %rax;" WORK "ud2") \
    X(no_return_or_rbp, "push %rax; xor %ebp, %ebp;" WORK "ud2")

#define DEFINE_CODE(name, text) \
    __asm__(".section .rodata; " #name "_start: " text "; " #name "_end: .previous"); \
    extern const char name##_start[], name##_end[];
#define DEFINE_SHAPE(name, text) \
    DEFINE_CODE(name, text) \
    KEPT static void run_##name(code *run) { run(callback, TURNS, parks); }
#define SHAPE_ROW(name, text) { #name, name##_start, name##_end, run_##name },
// The loop has a line of the cache to itself, which is the same in both.
#define FRAME_OF(size) \
    "sub $" #size ", %rsp; jmp 5f; .skip 122, 0xcc; 5:" SPIN "jmp 6f; .skip 185, 0xcc;" \
    "6: add $" #size ", %rsp; ret"
// clang-format on

enum { TURNS = 1000000, LIFETIME_S = 150, ROOM = 16384 };

static int parks;
static __thread jmp_buf *way_out;

KEPT static void callback(void)
{
    while (parks)
        pause();
    for (volatile int i = 0; i < TURNS / 8; i++)
        continue;
    if (way_out)
        longjmp(*way_out, 1);
}

EACH_SHAPE(DEFINE_SHAPE)
DEFINE_SHAPE(small_frame, FRAME_OF(8))
DEFINE_SHAPE(large_frame, FRAME_OF(40))

static struct shape {
    const char *name, *start, *end;
    void (*call)(code *);
    code *copy;
} shapes[] = { EACH_SHAPE(SHAPE_ROW) },
  twins[] = { SHAPE_ROW(small_frame, ) SHAPE_ROW(large_frame, ) };

KEPT static void second(struct shape *shape)
{
    shape->call(shape->copy);
}

KEPT static void first(struct shape *shape)
{
    second(shape);
}

KEPT __attribute__((optimize("no-omit-frame-pointer", "no-optimize-sibling-calls"))) static void
framed(struct shape *shape)
{
    first(shape);
}

KEPT __attribute__((optimize("no-omit-frame-pointer", "no-optimize-sibling-calls"))) static void *
outer(void *argument)
{
    struct shape *shape = argument;
    jmp_buf here;
    way_out = strstr(shape->name, "no_return") ? &here : NULL;
    if (!setjmp(here))
        framed(shape);
    return NULL;
}

KEPT static void ballast(struct shape *shape, size_t size)
{
    volatile char room[size];
    room[0] = 0;
    outer(shape);
}

static void *await_end(void *unused)
{
    while (getchar() != EOF)
        continue;
    _exit(0);
}

static char *new_room(void)
{
    return mmap(NULL, ROOM, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void load(struct shape *shape, char *room)
{
    shape->copy = (code *)memcpy(room, shape->start, (size_t)(shape->end - shape->start));
}

int main(int argc, char **argv)
{
    enum { COUNT = sizeof(shapes) / sizeof(*shapes) };
    pthread_t thread;
    alarm(LIFETIME_S);
    parks = !strcmp(argv[1], "park");
    for (int i = 0; i < COUNT; i++) {
        load(&shapes[i], new_room());
        if (parks) {
            pthread_create(&thread, NULL, outer, &shapes[i]);
            pthread_setname_np(thread, "shape");
        }
    }
    puts("{}");
    fflush(stdout);
    if (parks)
        await_end(NULL);
    pthread_create(&thread, NULL, await_end, NULL);
    for (unsigned turn = 0; !strcmp(argv[1], "spin"); turn++)
        outer(&shapes[turn % COUNT]);
    for (unsigned turn = 0; !strcmp(argv[1], "deep"); turn++) {
        if (turn / COUNT % 2)
            ballast(&shapes[turn % COUNT], 2 << 20);
        else
            outer(&shapes[turn % COUNT]);
    }
    char *room = new_room();
    for (unsigned turn = 0;; turn++) {
        load(&twins[turn % 2], room);
        for (int i = 0; i < 20; i++)
            outer(&twins[turn % 2]);
    }
}
