#include "cli/report/weights.h"

#include <stdio.h>

const char *weight_title(enum unit unit)
{
    return unit == UNIT_NANOSECONDS ? "Time" : unit == UNIT_BYTES ? "Bytes" : "Count";
}

void weight_add_cells(struct columns *table, enum unit unit, u64 part, u64 whole)
{
    columns_add_share(table, part, whole);
    columns_add(table, "%s", part ? unit_format(unit, part).text : "");
}

static struct phrase key_of_seconds(const char *key)
{
    struct phrase out;
    snprintf(out.text, sizeof(out.text), "%s_s", key);
    return out;
}

void weight_put(struct json *json, enum unit unit, const char *key, u64 weight)
{
    if (unit != UNIT_NANOSECONDS) {
        json_put_uint(json, key, weight);
        return;
    }
    json_put_seconds(json, key, weight);
    json_put_seconds(json, key_of_seconds(key).text, weight);
}

void weight_put_estimate(struct json *json, enum unit unit, const char *key, double weight)
{
    json_key(json, key);
    if (unit != UNIT_NANOSECONDS) {
        json_exact(json, weight);
        return;
    }
    json_double(json, unit_value(unit, weight));
    json_key(json, key_of_seconds(key).text);
    json_double(json, unit_value(unit, weight));
}
