// usage: known SIZE COUNT (four times, for churn, keep, large and spike)
//
// Each of those functions allocates COUNT blocks of SIZE bytes, and nothing else. `churn` frees
// each at once, and `spike` all in the end. The other two never do.
#include <stdlib.h>

#define SITE __attribute__((noipa)) static

static void *volatile sink;

SITE void churn(size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(sink = malloc(size));
}

SITE void keep(size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sink = calloc(1, size);
}

SITE void large(size_t size, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sink = aligned_alloc(32, size);
}

SITE void spike(size_t size, size_t count)
{
    void **list = NULL;
    for (size_t i = 0; i < count; i++) {
        void **block = sink = malloc(size);
        *block = list;
        list = block;
    }
    for (void **next; list; list = next) {
        next = *list;
        free(list);
    }
}

int main(int argc, char **argv)
{
    void (*const sites[])(size_t, size_t) = { churn, keep, large, spike };
    for (int i = 0; i < 4 && 2 * i + 2 < argc; i++)
        sites[i](strtoul(argv[2 * i + 1], NULL, 10), strtoul(argv[2 * i + 2], NULL, 10));
    return 0;
}
