// Four call chains, 30 deep, that take turns every few microseconds until the input ends.
#include <poll.h>
#include <unistd.h>

#include "busy.h"

#define CHAIN(name, number)                      \
    FRAME void name(int depth)                   \
    {                                            \
        volatile char locals[16 * (number)];     \
        locals[0] = 0;                           \
        if (depth > 1)                           \
            name(depth - 1);                     \
        for (int i = 0; i < 100 + (number); i++) \
            KEEP_FRAME();                        \
    }

CHAIN(chain_a, 1)
CHAIN(chain_b, 2)
CHAIN(chain_c, 3)
CHAIN(chain_d, 4)

int main(void)
{
    alarm(200);
    while (!poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 0)) {
        for (int i = 0; i < 100; i++) {
            chain_a(30);
            chain_b(30);
            chain_c(30);
            chain_d(30);
        }
    }
    return 0;
}
