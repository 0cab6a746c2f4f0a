// A sample pays for BUDGET_SHARE times the time that it took, and an account is in debt by as much
// as it is paid ahead. Threads may overwrite each other's charges, which costs no accuracy.
#include "heap/thinning.h"

enum {
    BUDGET_SHARE = 32,
    FREE_DEBT_NS = 800 * 1000 * 1000,
    DEBT_PER_HALVING_NS = 20 * 1000 * 1000,
    // Anything longer was spent without a CPU, which a busy machine would have taken anyway.
    COST_LIMIT_NS = 200 * 1000,
};

// All below the interval are one class, since their samples grow with their bytes alone.
static uint64_t *account_of(size_t size)
{
    uint64_t multiple = size / heap_library.settings.interval_bytes;
    int class = multiple ? 64 - __builtin_clzll(multiple) : 0;
    return &heap_process.paid_until_ns[class < HEAP_SIZE_CLASSES ? class : HEAP_SIZE_CLASSES - 1];
}

uint32_t heap_thinning_halvings(size_t size, uint64_t now_ns)
{
    uint64_t paid_until_ns = load(*account_of(size));
    if (paid_until_ns <= now_ns + FREE_DEBT_NS)
        return 0;
    uint64_t halvings = (paid_until_ns - now_ns - FREE_DEBT_NS) / DEBT_PER_HALVING_NS;
    return halvings < HEAP_HALVING_LIMIT ? (uint32_t)halvings : HEAP_HALVING_LIMIT;
}

void heap_thinning_charge(size_t size, uint64_t start_ns, uint64_t end_ns)
{
    if (!heap_library.settings.may_thin)
        return;
    // The classes that are being thinned share one budget.
    uint64_t *account = account_of(size), sharers = 1;
    for (int i = 0; i < HEAP_SIZE_CLASSES; i++) {
        uint64_t *other = &heap_process.paid_until_ns[i];
        sharers += other != account && load(*other) > end_ns + FREE_DEBT_NS;
    }
    uint64_t cost_ns = end_ns - start_ns < COST_LIMIT_NS ? end_ns - start_ns : COST_LIMIT_NS;
    uint64_t paid_until_ns = load(*account);
    if (paid_until_ns <= end_ns + FREE_DEBT_NS)
        sharers = 1;
    store(*account,
          (paid_until_ns > end_ns ? paid_until_ns : end_ns) + cost_ns * BUDGET_SHARE * sharers);
}
