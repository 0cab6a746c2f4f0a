#include "cli/common/time_spec.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/quantity.h"
#include "base/text.h"

enum { LAST_YEAR = 2200 };

// A time as it was written.
struct clock_time {
    struct tm parts;
    u64 fraction_ns;
    bool has_date;
    bool has_zone;
    long zone_offset_s;
};

// Each of these moves *at past what it has read.
static bool read_number(const char **at, u32 least_digits, u32 most_digits, int most, int *out)
{
    u32 digits = 0;
    for (*out = 0; digits < most_digits && isdigit((u8) * *at); digits++)
        *out = *out * 10 + *(*at)++ - '0';
    return digits >= least_digits && *out <= most;
}

static bool read_word(const char **at, const char *word)
{
    bool is_there = strncasecmp(*at, word, strlen(word)) == 0;
    *at += is_there ? strlen(word) : 0;
    return is_there;
}

static bool read_date(const char **at, struct tm *parts)
{
    if (!read_number(at, 4, 4, LAST_YEAR, &parts->tm_year) || !read_word(at, "-") ||
        !read_number(at, 1, 2, 12, &parts->tm_mon) || !read_word(at, "-") ||
        !read_number(at, 1, 2, 31, &parts->tm_mday))
        return false;
    parts->tm_year -= 1900;
    parts->tm_mon--;
    struct tm real = *parts;
    return timegm(&real) >= 0 && real.tm_mon == parts->tm_mon && real.tm_mday == parts->tm_mday;
}

static bool read_time_of_day(const char **at, struct clock_time *time)
{
    struct tm *parts = &time->parts;
    if (!read_number(at, 1, 2, 23, &parts->tm_hour) || !read_word(at, ":") ||
        !read_number(at, 2, 2, 59, &parts->tm_min))
        return false;
    if (!read_word(at, ":"))
        return true;
    if (!read_number(at, 2, 2, 60, &parts->tm_sec))
        return false;
    if (read_word(at, ".") || read_word(at, ",")) {
        for (u64 unit_ns = NS_PER_S / 10; isdigit((u8) * *at); unit_ns /= 10)
            time->fraction_ns += unit_ns * (u64)(*(*at)++ - '0');
    }
    return true;
}

static bool read_zone(const char **at, struct clock_time *time)
{
    read_word(at, " ");
    time->has_zone = **at;
    if (!**at || read_word(at, "Z") || read_word(at, "UTC"))
        return true;
    bool is_west = read_word(at, "-");
    int hours, minutes;
    if ((!is_west && !read_word(at, "+")) || !read_number(at, 2, 2, 23, &hours))
        return false;
    read_word(at, ":");
    bool is_read = read_number(at, **at ? 2 : 0, 2, 59, &minutes);
    time->zone_offset_s = (hours * 60L + minutes) * (is_west ? -60 : 60);
    return is_read;
}

// The day on which that instant lies, in the time's zone.
static void set_day(struct clock_time *time, u64 unix_ns, int days_later)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_S) + time->zone_offset_s;
    struct tm day;
    (time->has_zone ? gmtime_r : localtime_r)(&seconds, &day);
    time->parts.tm_year = day.tm_year;
    time->parts.tm_mon = day.tm_mon;
    time->parts.tm_mday = day.tm_mday + days_later;
}

static bool read_clock_time(const char *at, u64 now_unix_ns, struct clock_time *time)
{
    bool is_yesterday = read_word(&at, "yesterday");
    bool has_day_word = is_yesterday || read_word(&at, "today");
    time->has_date = has_day_word || strspn(at, "0123456789") == 4;
    if (time->has_date && !has_day_word && !read_date(&at, &time->parts))
        return false;
    bool has_time = !time->has_date || read_word(&at, " ") || read_word(&at, "T");
    if (has_time && (!read_time_of_day(&at, time) || !read_zone(&at, time)))
        return false;
    if (has_day_word)
        set_day(time, now_unix_ns, -is_yesterday);
    return !*at;
}

static u64 unix_ns_of(const struct clock_time *time)
{
    struct tm parts = time->parts;
    parts.tm_isdst = -1;
    time_t seconds = time->has_zone ? timegm(&parts) - time->zone_offset_s : mktime(&parts);
    return seconds < 0 ? 0 : (u64)seconds * NS_PER_S + time->fraction_ns;
}

// The first such time of day after `near_ns` for a direction of 1, and the last up to it for -1.
static u64 nearest_day(struct clock_time *time, u64 near_ns, int direction)
{
    set_day(time, near_ns, 0);
    if ((unix_ns_of(time) > near_ns) != (direction > 0))
        set_day(time, near_ns, direction);
    return unix_ns_of(time);
}

static bool is_duration(const char *text, u64 *out_ns)
{
    struct error *err = quantity_parse_time("", text, out_ns);
    bool is_one = !err;
    error_free(err);
    return is_one;
}

// quantity_parse_time stops at some 30 years.
static bool read_unix_time(const char *at, u64 *out_ns)
{
    char *end;
    u64 seconds = strtoull(at, &end, 10);
    u64 fraction_ns = 0;
    if (!isdigit((u8)*at) || seconds > UINT32_MAX ||
        (*end &&
         (*end != '.' || end[strspn(end, ".0123456789")] || !is_duration(end, &fraction_ns))))
        return false;
    *out_ns = seconds * NS_PER_S + fraction_ns;
    return true;
}

// `after_ns` is 0, or what a time of day has to follow.
static struct error *parse(const char *option, const char *text, u64 now_unix_ns, u64 after_ns,
                           struct time_spec *out)
{
    *out = (struct time_spec){ .is_given = text != NULL };
    if (!text || is_duration(text, &out->ns))
        return NULL;
    out->is_on_clock = true;
    u64 age_ns = 0;
    struct clock_time time = { 0 };
    // "-10" could as well be meant as minutes, so an age needs its unit.
    bool is_age =
        *text == '-' && isalpha((u8)text[strlen(text) - 1]) && is_duration(text + 1, &age_ns);
    if (is_age || text_equal(text, "now"))
        out->ns = now_unix_ns - min_u64(age_ns, now_unix_ns);
    else if (*text == '@' && read_unix_time(text + 1, &out->ns))
        return NULL;
    else if (!read_clock_time(text, now_unix_ns, &time))
        return error_new("%s takes a time such as 1.5s (from the start), -10m (ago), 03:12 or "
                         "\"2026-01-31 03:12\", not \"%s\"",
                         option, text);
    else if (time.has_date)
        out->ns = unix_ns_of(&time);
    else
        out->ns = after_ns ? nearest_day(&time, after_ns, 1) : nearest_day(&time, now_unix_ns, -1);
    return NULL;
}

struct error *time_range_parse(const char *from, const char *to, u64 now_unix_ns,
                               struct time_range *out)
{
    struct error *err = parse("--from", from, now_unix_ns, 0, &out->from);
    u64 after_ns = !err && out->from.is_on_clock && *from != '-' ? out->from.ns : 0;
    if (!err)
        err = parse("--to", to, now_unix_ns, after_ns, &out->to);
    if (!err && to && out->from.is_on_clock == out->to.is_on_clock && out->to.ns <= out->from.ns)
        return error_new("--to must be later than --from");
    return err;
}

void time_spec_add_text(struct buffer *out, u64 unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_S);
    struct tm parts;
    char text[64] = "";
    if (localtime_r(&seconds, &parts))
        strftime(text, sizeof(text), "%F %T %Z", &parts);
    buffer_add_text(out, text);
}
