#include "export/otlp/trace_link.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool names_id_of(const char *name, const char *what)
{
    size_t size = strlen(what);
    if (strncasecmp(name, what, size) != 0)
        return false;
    const char *rest = name + size;
    return strcasecmp(rest + (*rest && strchr("_.- ", *rest)), "id") == 0;
}

// An id of all zeros is none.
static bool read_id(const char *text, u8 *out, size_t size)
{
    if (strlen(text) != 2 * size || text[strspn(text, "0123456789abcdefABCDEF")] ||
        !text[strspn(text, "0")])
        return false;
    for (size_t i = 0; i < size; i++)
        out[i] = (u8)strtoul((char[]){ text[2 * i], text[2 * i + 1], 0 }, NULL, 16);
    return true;
}

bool trace_link_find(struct label_list labels, struct trace_link *out)
{
    *out = (struct trace_link){ 0 };
    bool has_trace = false;
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        if (names_id_of(label.name, "trace"))
            has_trace |= read_id(label.value, out->trace_id, sizeof(out->trace_id));
        else if (names_id_of(label.name, "span"))
            read_id(label.value, out->span_id, sizeof(out->span_id));
    }
    return has_trace;
}
