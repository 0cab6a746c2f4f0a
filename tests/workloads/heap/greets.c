// For each kind of program that cannot take the library.
#include <stdio.h>
#include <stdlib.h>

#ifdef OWN_MALLOC
#include <sys/mman.h>

void *malloc(size_t size)
{
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void free(void *block)
{
}
#endif

__attribute__((noipa)) static int unsampled(int at)
{
    volatile char *volatile block = malloc(1 << 20);
    block[at] = 1;
    free((char *)block);
    return 0;
}

// With an argument it writes past the block, for a sanitizer to find.
int main(int count, char **arguments)
{
    puts("hello");
    fflush(stdout);
    return unsampled(count > 1 ? 1 << 20 : 0);
}
