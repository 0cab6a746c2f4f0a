// moved_text HOW [LIBRARY]: puts a copy of its text, or the library's, in place of the mapped file,
// and runs it. With -DLIBRARY this is that library.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "odd_code.h"

FRAME void run(void)
{
    outer();
    KEEP_FRAME();
}

// Makes the text several pages long.
__asm__(".text; .fill 12288, 1, 0xc3");

#ifndef LIBRARY
enum { PAGE = 4096, ALL = PROT_READ | PROT_WRITE | PROT_EXEC, CODE = PROT_READ | PROT_EXEC };

static char *text;
static size_t size;

static int find_text(struct dl_phdr_info *info, size_t unused, void *function)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        size_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (size_t)function - start < segment->p_memsz) {
            text = (char *)(start & -PAGE);
            size = (start % PAGE + segment->p_memsz + PAGE - 1) & -PAGE;
        }
    }
    return 0;
}

int main(int argc, char **argv)
{
#define IS(how) !strcmp(argv[1], how)
    void *library = argc > 2 ? dlopen(argv[2], RTLD_NOW) : NULL;
    void (*function)(void) = library ? dlsym(library, "run") : run;
    dl_iterate_phdr(find_text, function);
    if (IS("part")) {
        text = (char *)((size_t)inner & -PAGE);
        size = PAGE;
    }
    char *copy = mmap(NULL, size, ALL, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(copy, size, MADV_HUGEPAGE);
    memcpy(copy, text, size);

    if (IS("memfd")) {
        int fd = memfd_create("text", 0);
        sink = write(fd, copy, size);
        mmap(text, size, CODE, MAP_SHARED | MAP_FIXED, fd, 0);
    } else if (IS("copy") || IS("other_code")) {
        mmap(text, size, ALL, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        memcpy(text, copy, size);
    } else {
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, text);
    }
    if (IS("other_code")) {
        // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
        memset(text, 0xcc, size);
        memcpy(function, "\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 8);
    }
    mprotect(text, size, CODE);
    ((void (*)(void (*)(void)))function)(outer);
    _exit(0);
}
#endif
