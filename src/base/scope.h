// Clean-up at the end of a scope.
//
//     scoped(fd_close) int fd = open(...);
//     scoped(memory_free) char *name = text_format(...);
//     *out = take(name); // The scope no longer owns it.
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define scoped(function) __attribute__((cleanup(function)))

#define take(pointer)                           \
    ({                                          \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL;                       \
        taken_;                                 \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static inline void fd_close(int *fd)
{
    if (*fd >= 0)
        close(take_fd(fd));
}

// `slot` is the address of any pointer to heap memory.
static inline void memory_free(void *slot)
{
    free(*(void **)slot);
}
