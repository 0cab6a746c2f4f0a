#include "recording/unit.h"

#include <inttypes.h>
#include <stdio.h>

const char *unit_weight_name(enum unit unit)
{
    return unit == UNIT_NANOSECONDS ? "nanoseconds" : unit_name(unit);
}

const char *unit_name(enum unit unit)
{
    static const char *const names[] = {
        [UNIT_COUNT] = "count",
        [UNIT_BYTES] = "bytes",
        [UNIT_NANOSECONDS] = "seconds",
    };
    return names[unit];
}

double unit_value(enum unit unit, double weight)
{
    return unit == UNIT_NANOSECONDS ? weight / NS_PER_S : weight;
}

struct phrase unit_format(enum unit unit, u64 weight)
{
    struct phrase out;
    if (unit == UNIT_NANOSECONDS) {
        snprintf(out.text, sizeof(out.text), "%.3f s", (double)weight / NS_PER_S);
    } else if (unit == UNIT_COUNT || weight < 1024) {
        snprintf(out.text, sizeof(out.text), "%" PRIu64 "%s", weight,
                 unit == UNIT_BYTES ? " B" : "");
    } else {
        const char *prefix = "KMGTPE";
        double value = (double)weight / 1024;
        for (; value >= 1024; prefix++)
            value /= 1024;
        snprintf(out.text, sizeof(out.text), "%.2f %ciB", value, *prefix);
    }
    return out;
}
