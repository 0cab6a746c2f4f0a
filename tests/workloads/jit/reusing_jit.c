// reusing_jit silent|map|dump: generates "first" and runs it under run_first(), then puts other
// code in its place and runs that under run_second(), until its input closes. It announces the
// other as "second" unless it is silent. A dump stays in its buffer until then.
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../busy.h"

enum { SIZE = 64, LIFETIME_S = 150 };

static unsigned char *code;
static FILE *file;
static int is_dump;

static void generate(int one_byte_instruction)
{
    // push %rbp; mov %rsp, %rbp; ...; 1: dec %rdi; jnz 1b; ...; pop %rbp; ret
    memset(code, one_byte_instruction, SIZE);
    memcpy(code, "\x55\x48\x89\xe5", 4);
    memcpy(code + 32, "\x48\xff\xcf\x75\xfb", 5);
    memcpy(code + SIZE - 2, "\x5d\xc3", 2);
}

static void announce(const char *name)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t load[7] = { (sizeof(load) + strlen(name) + 1 + SIZE) << 32,
                         now.tv_sec * 1000000000ULL + now.tv_nsec,
                         0,
                         (uintptr_t)code,
                         (uintptr_t)code,
                         SIZE };
    if (is_dump) {
        fwrite(load, sizeof(load), 1, file);
        fwrite(name, strlen(name) + 1, 1, file);
        fwrite(code, SIZE, 1, file);
    } else {
        fprintf(file, "%lx %x %s\n", (uintptr_t)code, SIZE, name);
        fflush(file);
    }
}

static FRAME void run_first(void)
{
    ((void (*)(long))code)(1000000);
    KEEP_FRAME();
}

static FRAME void run_second(void)
{
    ((void (*)(long))code)(1000001);
    KEEP_FRAME();
}

static int has_input(void)
{
    return poll(&(struct pollfd){ .events = POLLIN }, 1, 0) > 0;
}

int main(int argc, char **argv)
{
    alarm(LIFETIME_S);
    code = mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    is_dump = !strcmp(argv[1], "dump");
    char path[64];
    snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    file = fopen(path, "w+");
    if (is_dump) {
        fwrite((uint32_t[10]){ 0x4a695444, 1, 40, 62 }, 40, 1, file);
        mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
    }
    generate(0x90);
    announce("first");
    while (access("next", F_OK) < 0 && !has_input())
        run_first();
    generate(0xf8);
    if (strcmp(argv[1], "silent"))
        announce("second");
    fflush(file);
    while (!has_input())
        run_second();
    return 0;
}
