#include "cli/common/input_time.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scope.h"
#include "cli/common/time_spec.h"

static void put_on_clock(struct time_spec *spec, u64 start_unix_ns)
{
    if (spec->is_given && !spec->is_on_clock)
        *spec = (struct time_spec){ true, true, start_unix_ns + spec->ns };
}

static struct time_span span_of(const struct time_range *range)
{
    return (struct time_span){ range->from.is_on_clock ? range->from.ns : 0,
                               range->to.is_on_clock ? range->to.ns : UINT64_MAX };
}

static void add_span(struct buffer *out, struct time_span span)
{
    buffer_add_text(out, span.start_unix_ns ? "from " : "");
    if (span.start_unix_ns)
        time_spec_add_text(out, span.start_unix_ns);
    if (span.end_unix_ns == UINT64_MAX) {
        buffer_add_text(out, " on");
        return;
    }
    buffer_add_text(out, span.start_unix_ns ? " to " : "before ");
    time_spec_add_text(out, span.end_unix_ns);
}

// `recorded` may be NULL.
static struct error *nothing_then(struct time_span wanted, const struct time_span *recorded)
{
    scoped(buffer_free) struct buffer text = { 0 };
    add_span(&text, wanted);
    struct error *err = error_new("nothing was recorded %s", buffer_text(&text));
    if (!recorded)
        return err;
    text.count = 0;
    add_span(&text, *recorded);
    return error_hint(err, "What there is reaches %s.", buffer_text(&text));
}

static u64 since_start(struct time_spec spec, const struct recording *recording)
{
    return spec.ns - (spec.is_on_clock ? min_u64(spec.ns, recording->start_unix_ns) : 0);
}

struct error *input_open_in_time(const char *const *paths, size_t count,
                                 struct selection *selection, struct recording **out)
{
    if (!selection->from && !selection->to)
        return recording_open(paths, count, out);
    struct time_range range;
    struct error *err =
        time_range_parse(selection->from, selection->to, clock_read_ns(CLOCK_REALTIME), &range);
    if (err)
        return err;

    // A time from the start can choose files only if the start is known before any is opened.
    struct time_span recorded;
    bool is_history = count == 1 && folder_span(paths[0], &recorded);
    if (is_history) {
        put_on_clock(&range.from, recorded.start_unix_ns);
        put_on_clock(&range.to, recorded.start_unix_ns);
    }
    struct time_span wanted = span_of(&range);
    bool counts_from_start = (range.from.is_given && !range.from.is_on_clock) ||
                             (range.to.is_given && !range.to.is_on_clock);
    err = recording_open_during(paths, count, counts_from_start ? ALL_TIME : wanted, out);
    if (err && err->code == ENODATA) {
        error_free(err);
        return nothing_then(wanted, is_history ? &recorded : NULL);
    }
    if (err)
        return err;

    const struct recording *recording = *out;
    struct time_span opened = { recording->start_unix_ns,
                                recording->start_unix_ns + recording->duration_ns + 1 };
    if (!time_spans_overlap(wanted, opened))
        return nothing_then(wanted, is_history ? &recorded : &opened);
    selection->from_ns = since_start(range.from, recording);
    selection->to_ns = since_start(range.to, recording);
    if (range.to.is_given && selection->to_ns <= selection->from_ns)
        return error_new("--to must be later than --from");
    return NULL;
}
