// tiny_jit map|dump|none [SECONDS]: generates a loop, announces it between two pieces of garbage,
// and runs it.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

// push %rbp; mov %rsp, %rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret
static const char loop[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";
static const char name[] = "generated_loop";

static void write_map(FILE *file, void *code)
{
    fprintf(file, "garbage\n%lx %zx %s\n\1\2\3\n", (uintptr_t)code, sizeof(loop), name);
}

static void write_dump(FILE *file, void *code)
{
    uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62 };
    uint64_t load[7] = { 0, 1, 0, (uintptr_t)code, (uintptr_t)code, sizeof(loop) };
    load[0] = (sizeof(load) + sizeof(name) + sizeof(loop)) << 32;
    fwrite(header, sizeof(header), 1, file);
    fwrite(load, sizeof(load), 1, file);
    fwrite(name, sizeof(name), 1, file);
    fwrite(loop, sizeof(loop), 1, file);
    fputs("garbage, garbage, garbage", file);
    mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0);
}

static void announce(void *code, int wants_map)
{
    char path[64];
    snprintf(path, sizeof(path), wants_map ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
    FILE *file = fopen(path, "w+");
    (wants_map ? write_map : write_dump)(file, code);
    fflush(file);
    puts(path);
}

int main(int argc, char **argv)
{
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof(loop));
    if (strcmp(argv[1], "none") != 0)
        announce(code, strcmp(argv[1], "map") == 0);
    while (clock() < CLOCKS_PER_SEC * (argc > 2 ? atof(argv[2]) : 0.25))
        ((void (*)(long))code)(1000000);
    return 0;
}
