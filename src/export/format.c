#include "export/format.h"

#include "base/scope.h"
#include "base/text.h"

static const struct format formats[] = {
    {
        .name = "folded",
        .alias = "raw",
        .summary = "one line per stack, for flamegraph.pl and grep",
        .endings = { ".folded", ".collapsed" },
        .default_path = "-",
        .write = folded_write,
    },
    {
        .name = "samples",
        .summary = "every sample as text, with how far to trust it",
        .endings = { ".samples" },
        .default_path = "-",
        .write = samples_write,
    },
};

const struct format *format_at(size_t index)
{
    return index < array_count(formats) ? &formats[index] : NULL;
}

const struct format *format_by_name(const char *name)
{
    for (size_t i = 0; i < array_count(formats); i++) {
        if (text_equal(name, formats[i].name) ||
            (formats[i].alias && text_equal(name, formats[i].alias)))
            return &formats[i];
    }
    return NULL;
}

const struct format *format_by_ending(const char *path)
{
    scoped(memory_free) char *plain = text_copy(path);
    if (text_ends_with(plain, ".gz"))
        *strrchr(plain, '.') = 0;
    for (size_t i = 0; i < array_count(formats); i++) {
        for (size_t j = 0; j < array_count(formats[i].endings) && formats[i].endings[j]; j++) {
            if (text_ends_with(plain, formats[i].endings[j]))
                return &formats[i];
        }
    }
    return NULL;
}

struct error *format_open(const struct format *format, const char *path, struct output *out)
{
    return output_open(out, path, format->always_gzip || text_ends_with(path, ".gz"));
}

struct error *format_write(const struct format *format, const struct profile *profile,
                           struct output *out)
{
    struct error *err = format->write(profile, out);
    return err ? err : output_finish(out);
}
