#include "export/format.h"

#include "base/scope.h"
#include "base/text.h"
#include "export/chrome/trace.h"
#include "export/firefox/firefox.h"
#include "export/flamegraph/flamegraph.h"
#include "export/html/html.h"
#include "export/otlp/otlp.h"
#include "export/perfetto/perfetto.h"

static const struct format formats[] = {
    {
        .name = "folded",
        .alias = "raw",
        .summary = "one line per stack, for flamegraph.pl and grep",
        .endings = { ".folded", ".collapsed" },
        .default_path = "-",
        .merges_threads = true,
        .write = folded_write,
    },
    {
        .name = "flamegraph",
        .summary = "a picture with zoom and search, for any browser",
        .endings = { ".svg" },
        .default_path = "stackline.svg",
        .merges_threads = true,
        .write = flamegraph_write,
    },
    {
        .name = "samples",
        .summary = "every sample as text, with how far to trust it",
        .endings = { ".samples" },
        .default_path = "-",
        .write = samples_write,
    },
    {
        .name = "html",
        .summary = "stackline's viewer with the profile inside, as one page",
        .endings = { ".html", ".htm" },
        .default_path = "stackline.html",
        .write = html_write,
    },
    {
        .name = "speedscope",
        .summary = "a profile per thread, for speedscope",
        .endings = { ".speedscope.json", ".speedscope" },
        .default_path = "stackline.speedscope.json",
        .write = speedscope_write,
    },
    {
        .name = "chrometrace",
        .summary = "a flame chart, for Perfetto and Chrome DevTools",
        .endings = { ".trace.json", ".chrometrace.json", ".chrome.json" },
        .default_path = "stackline.trace.json",
        .write = chrometrace_write,
    },
    {
        .name = "perfetto",
        .summary = "timed samples, for Perfetto and its SQL",
        .endings = { ".pftrace", ".perfetto-trace", ".perfetto" },
        .default_path = "stackline.pftrace",
        .write = perfetto_write,
    },
    {
        .name = "firefox",
        .summary = "timed samples, for the Firefox Profiler",
        .endings = { ".firefox.json" },
        .default_path = "stackline.firefox.json.gz",
        .write = firefox_write,
    },
    {
        .name = "pprof",
        .summary = "totals with labels, for go tool pprof",
        .endings = { ".pprof", ".pb" },
        .default_path = "stackline.pprof",
        .always_gzip = true,
        .write = pprof_write,
    },
    {
        .name = "otlp",
        .summary = "totals by process, as a request to an OpenTelemetry backend",
        .endings = { ".otlp" },
        .default_path = "stackline.otlp",
        .write = otlp_write,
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
