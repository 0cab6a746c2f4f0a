#include "itt_nvtx/itt.h"

enum itt_type { ITT_U64 = 1, ITT_S64, ITT_U32, ITT_S32, ITT_U16, ITT_S16, ITT_FLOAT, ITT_DOUBLE };

// As the static part makes it. `total` is a field that it leaves to the collector.
struct __attribute__((may_alias)) itt_counter {
    const char *name, *wide_name, *domain, *wide_domain;
    int type;
    long index;
    int spare;
    uint64_t total;
};
_Static_assert(sizeof(struct itt_counter) <= sizeof(((struct handle *)0)->body), "it must fit");

static void counter_fill(struct handle *handle)
{
    *(struct itt_counter *)handle->body = (struct itt_counter){ .name = handle->name,
                                                                .domain = handle->scope,
                                                                .type = handle->variant };
}

static void *create_typed(const char *name, const char *domain, int type)
{
    return name ? handle_intern(HANDLE_COUNTER, type, name, domain, counter_fill) : NULL;
}

static void *create(const char *name, const char *domain)
{
    return create_typed(name, domain, ITT_U64);
}

static void *create_in_domain(const struct itt_domain *domain, const char *name, int type)
{
    return create_typed(name, domain ? domain->name : NULL, type);
}

static void report(const struct itt_counter *counter, double value)
{
    const char *subsystem = counter->domain && *counter->domain ? counter->domain : "itt";
    stackline_counter(range_event(subsystem, counter->name, 0), value);
}

static void set_whole(struct itt_counter *counter, uint64_t total, double value)
{
    __atomic_store_n(&counter->total, total, __ATOMIC_RELAXED);
    report(counter, value);
}

static void set(struct itt_counter *counter, const void *value)
{
    switch (counter && value ? counter->type : 0) {
    case ITT_U64:
        set_whole(counter, *(const uint64_t *)value, (double)*(const uint64_t *)value);
        break;
    case ITT_S64:
        set_whole(counter, *(const int64_t *)value, (double)*(const int64_t *)value);
        break;
    case ITT_U32:
        set_whole(counter, *(const uint32_t *)value, *(const uint32_t *)value);
        break;
    case ITT_S32:
        set_whole(counter, *(const int32_t *)value, *(const int32_t *)value);
        break;
    case ITT_U16:
        set_whole(counter, *(const uint16_t *)value, *(const uint16_t *)value);
        break;
    case ITT_S16:
        set_whole(counter, *(const int16_t *)value, *(const int16_t *)value);
        break;
    case ITT_FLOAT:
        report(counter, *(const float *)value);
        break;
    case ITT_DOUBLE:
        report(counter, *(const double *)value);
        break;
    default:
        break;
    }
}

static void add(struct itt_counter *counter, uint64_t amount)
{
    if (!counter || counter->type < ITT_U64 || counter->type > ITT_S16)
        return;
    report(counter, (double)(int64_t)__atomic_add_fetch(&counter->total, amount, __ATOMIC_RELAXED));
}

static void subtract(struct itt_counter *counter, uint64_t amount)
{
    add(counter, -amount);
}

static void increment(struct itt_counter *counter)
{
    add(counter, 1);
}

static void decrement(struct itt_counter *counter)
{
    subtract(counter, 1);
}

static void named_add(const struct itt_domain *domain, const struct itt_string *name,
                      uint64_t amount)
{
    add(create_in_domain(domain, name ? name->text : NULL, ITT_U64), amount);
}

static void named_subtract(const struct itt_domain *domain, const struct itt_string *name,
                           uint64_t amount)
{
    named_add(domain, name, -amount);
}

static void named_increment(const struct itt_domain *domain, const struct itt_string *name)
{
    named_add(domain, name, 1);
}

static void named_decrement(const struct itt_domain *domain, const struct itt_string *name)
{
    named_subtract(domain, name, 1);
}

const struct itt_hook itt_counter_hooks[] = {
    { "__itt_counter_create", create },
    { "__itt_counter_create_typed", create_typed },
    { "__itt_counter_create_v3", create_in_domain },
    { "__itt_counter_set_value", set },
    { "__itt_counter_set_value_v3", set },
    { "__itt_counter_inc", increment },
    { "__itt_counter_dec", decrement },
    { "__itt_counter_inc_delta", add },
    { "__itt_counter_dec_delta", subtract },
    { "__itt_counter_inc_v3", named_increment },
    { "__itt_counter_dec_v3", named_decrement },
    { "__itt_counter_inc_delta_v3", named_add },
    { "__itt_counter_dec_delta_v3", named_subtract },
    { 0 },
};
