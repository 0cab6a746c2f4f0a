#include "cli/report/weights.h"

#include <math.h>
#include <stdio.h>

#include "analysis/heap_remarks.h"

const char *weight_title(enum unit unit)
{
    return unit == UNIT_NANOSECONDS ? "Time" : unit == UNIT_BYTES ? "Bytes" : "Count";
}

void weight_add_cells(struct columns *table, enum unit unit, u64 part, u64 whole)
{
    columns_add_share(table, part, whole);
    columns_add(table, "%s", part ? unit_format(unit, part).text : "");
}

void weight_add_error_title(struct columns *table, const struct profile *profile)
{
    if (profile_heap_measure(profile))
        columns_add(table, "Error");
}

void weight_add_error(struct columns *table, const struct profile *profile, u64 weight,
                      double variance)
{
    if (!profile_heap_measure(profile))
        return;
    double percent = weight ? 100 * sqrt(variance) / (double)weight : 0;
    if (!weight)
        columns_add(table, "%s", "");
    else if (percent >= 100.5)
        columns_add(table, ">100%%");
    else
        columns_add(table, "±%.*f%%", percent < 9.95, percent);
}

static struct phrase key_with(const char *key, const char *ending)
{
    struct phrase out;
    snprintf(out.text, sizeof(out.text), "%s_%s", key, ending);
    return out;
}

void weight_put(struct json *json, enum unit unit, const char *key, u64 weight)
{
    if (unit != UNIT_NANOSECONDS) {
        json_put_uint(json, key, weight);
        return;
    }
    json_put_seconds(json, key, weight);
    json_put_seconds(json, key_with(key, "s").text, weight);
}

void weight_put_with_error(struct json *json, const struct profile *profile, const char *key,
                           u64 weight, double variance)
{
    weight_put(json, profile->unit, key, weight);
    if (profile_heap_measure(profile))
        json_put_uint(json, key_with(key, "error").text, standard_error(variance));
}

void weight_put_estimate(struct json *json, enum unit unit, const char *key, double weight)
{
    json_key(json, key);
    if (unit != UNIT_NANOSECONDS) {
        json_exact(json, weight);
        return;
    }
    json_double(json, unit_value(unit, weight));
    json_key(json, key_with(key, "s").text);
    json_double(json, unit_value(unit, weight));
}
