// Two threads that wander over a call graph, about 28 frames deep, for perf to record.
// usage: call_graph CPU_MILLISECONDS
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { FUNCTION_COUNT = 64, DEPTH = 26, FIXED_LEVELS = 16 };

typedef void step_function(unsigned level, unsigned *seed);
static step_function *const steps[FUNCTION_COUNT];
static long budget_ms;

// The levels near the root never change, and below them one callee is far hotter than the others.
static inline __attribute__((always_inline)) void step(unsigned own, unsigned level, unsigned *seed)
{
    if (level == DEPTH) {
        for (volatile int i = 0; i < 2000; i++)
            continue;
        return;
    }
    unsigned luck = level < FIXED_LEVELS ? 8 : (unsigned)rand_r(seed) % 32;
    steps[(5 * own + 1 + (luck < 4 ? luck : 0)) % FUNCTION_COUNT](level + 1, seed);
}

// clang-format off
#define EIGHT(make, high) \
    make(high##0) make(high##1) make(high##2) make(high##3) \
    make(high##4) make(high##5) make(high##6) make(high##7)
#define ALL(make) \
    EIGHT(make, 0) EIGHT(make, 01) EIGHT(make, 02) EIGHT(make, 03) \
    EIGHT(make, 04) EIGHT(make, 05) EIGHT(make, 06) EIGHT(make, 07)
#define DEFINE(octal) \
    static void handle_request_stage_##octal(unsigned level, unsigned *seed) { step(octal, level, seed); }
#define LIST(octal) handle_request_stage_##octal,

ALL(DEFINE)
static step_function *const steps[FUNCTION_COUNT] = { ALL(LIST) };
// clang-format on

static void *wander(void *seed)
{
    while (clock() / (CLOCKS_PER_SEC / 1000) < budget_ms) {
        for (int i = 0; i < 1000; i++)
            steps[0](0, seed);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    budget_ms = atol(argv[1]);
    pthread_t other;
    pthread_create(&other, NULL, wander, &(unsigned){ 1 });
    wander(&(unsigned){ 2 });
    return pthread_join(other, NULL);
}
