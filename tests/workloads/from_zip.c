// from_zip ARCHIVE OFFSET...: maps the libraries at those offsets as a loader would, and has each
// call the next through its entry point, which needs no relocation. With -DLIBRARY=NAME this is
// one.
#include "odd_code.h"

typedef void (*step)(void *const *rest);

#ifdef LIBRARY
FRAME void LIBRARY(void *const *rest)
{
    volatile char frame[200];
    frame[0] = 0;
    ((step)rest[0])(rest + 1);
    KEEP_FRAME();
}
#else
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

static void *load(int fd, off_t offset)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[16];
    } head;
    sink = pread(fd, &head, sizeof(head), offset);
    char *base = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (const Elf64_Phdr *at = head.segments; at < head.segments + head.header.e_phnum; at++) {
        size_t lead = at->p_vaddr % 4096;
        if (at->p_type == PT_LOAD && at->p_filesz)
            mmap(base + at->p_vaddr - lead, at->p_filesz + lead,
                 PROT_READ | (at->p_flags & PF_X ? PROT_EXEC : 0), MAP_PRIVATE | MAP_FIXED, fd,
                 offset + at->p_offset - lead);
    }
    return base + head.header.e_entry;
}

int main(int argc, char **argv)
{
    void *steps[8];
    int fd = open(argv[1], O_RDONLY);
    for (int i = 2; i < argc; i++)
        steps[i - 2] = load(fd, atol(argv[i]));
    steps[argc - 2] = outer;
    ((step)steps[0])(steps + 1);
    return 0;
}
#endif
