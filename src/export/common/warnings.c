#include "export/common/warnings.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"

static void add_count(struct interner *out, const char *what, u64 count)
{
    if (!count)
        return;
    scoped(memory_free) char *text = text_format("%s: %" PRIu64, what, count);
    interner_add_text(out, text);
}

void warnings_collect(const struct profile *profile, struct interner *out)
{
    const struct recording *recording = profile->recording;
    add_count(out, "lost samples", recording->losses.samples);
    add_count(out, "lost zones", recording->losses.zones);
    add_count(out, "lost notices of mappings, forks and exits", recording->losses.events);
    for (size_t i = 0; i < recording->notes.count; i++)
        interner_add_text(out, tables_text(profile->tables, recording->notes.items[i]));
}
