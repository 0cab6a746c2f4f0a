#include "cli/report/zones.h"

#include <inttypes.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/report/weights.h"

// Zones last anything from nanoseconds to hours, so each cell has its own unit.
void report_add_length(struct columns *table, u64 length_ns)
{
    static const char *const units[] = { "ns", "us", "ms", "s " };
    double value = (double)length_ns;
    size_t unit = 0;
    for (; unit + 1 < array_count(units) && value >= 999.5; unit++)
        value /= 1000;
    int decimals = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    columns_add(table, "%.*f %s", decimals, value, units[unit]);
}

static void add_name(struct columns *table, const struct profile *profile, zone_event_id event,
                     const char *remark)
{
    columns_add(table, "%s", zone_subsystem(profile, event));
    columns_add(table, "%s%s", zone_name(profile, event), remark);
}

static void add_zone(struct columns *table, const struct profile *profile,
                     const struct zone_row *row, bool with_suspended)
{
    columns_add(table, "%" PRIu64, row->count);
    report_add_length(table, row->self_ns);
    report_add_length(table, row->total_ns);
    if (with_suspended && row->suspended_ns)
        report_add_length(table, row->suspended_ns);
    else if (with_suspended)
        columns_add(table, "%s", "");
    u64 lengths[] = { row->median_ns, row->p99_ns, row->lengths.max };
    for (size_t i = 0; i < array_count(lengths); i++) {
        if (row->lengths.count)
            report_add_length(table, lengths[i]);
        else
            columns_add(table, "%s", "");
    }
    scoped(memory_free) char *remark = text_format(" (%" PRIu64 " open)", row->open);
    add_name(table, profile, row->event, row->open ? remark : "");
}

void report_add_zones(const struct profile *profile, const struct zone_ranking *ranking,
                      size_t count, size_t line_width, struct buffer *out)
{
    buffer_printf(out, "%.3f s in %" PRIu64 " zone%s", (double)ranking->self_ns / NS_PER_S,
                  ranking->count, text_plural(ranking->count));
    if (ranking->open)
        buffer_printf(out, ", %" PRIu64 " still open at the end", ranking->open);
    buffer_add_byte(out, '\n');

    bool with_suspended = false;
    for (size_t i = 0; i < count; i++)
        with_suspended |= ranking->zones.items[i].suspended_ns != 0;
    scoped(columns_free) struct columns table =
        columns_new(with_suspended ? "rrrrrrrll" : "rrrrrrll", line_width);
    columns_add_titles(&table, with_suspended ? "Count|Self|Total|Suspended" : "Count|Self|Total");
    columns_add_titles(&table, "Median|p99|Max|Subsystem|Zone");
    for (size_t i = 0; i < count; i++)
        add_zone(&table, profile, &ranking->zones.items[i], with_suspended);
    columns_print(&table, out);
}

static void add_marks(const struct profile *profile, const struct zone_ranking *ranking,
                      struct output *out)
{
    scoped(columns_free) struct columns table = columns_new("rll", columns_of_terminal(out->fd));
    columns_add_titles(&table, "Count|Subsystem|Mark");
    for (size_t i = 0; i < ranking->marks.count; i++) {
        columns_add(&table, "%" PRIu64, ranking->marks.items[i].count);
        add_name(&table, profile, ranking->marks.items[i].event, "");
    }
    columns_print(&table, &out->buffer);
}

static void add_counters(const struct profile *profile, const struct zone_ranking *ranking,
                         struct output *out)
{
    scoped(columns_free) struct columns table =
        columns_new("rrrrrll", columns_of_terminal(out->fd));
    columns_add_titles(&table, "Count|Min|Max|Last|PID|Subsystem|Counter");
    for (size_t i = 0; i < ranking->counters.count; i++) {
        const struct counter_row *row = &ranking->counters.items[i];
        columns_add(&table, "%" PRIu64, row->count);
        columns_add(&table, "%.12g", row->min);
        columns_add(&table, "%.12g", row->max);
        columns_add(&table, "%.12g", row->last);
        columns_add(&table, "%u", profile->recording->processes.items[row->process].pid);
        add_name(&table, profile, row->event, "");
    }
    columns_print(&table, &out->buffer);
}

static void write_text(const struct profile *profile, const struct zone_ranking *ranking,
                       struct output *out)
{
    if (ranking->zones.count)
        report_add_zones(profile, ranking, ranking->zones.count, columns_of_terminal(out->fd),
                         &out->buffer);
    else
        buffer_add_text(&out->buffer, "No zones match the selection.\n");
    if (ranking->marks.count) {
        buffer_add_byte(&out->buffer, '\n');
        add_marks(profile, ranking, out);
    }
    if (ranking->counters.count) {
        buffer_add_byte(&out->buffer, '\n');
        add_counters(profile, ranking, out);
    }
}

static void begin_row(struct json *json, const struct profile *profile, zone_event_id event,
                      u64 count)
{
    json_begin_object(json);
    json_put_text(json, "name", zone_name(profile, event));
    json_put_text(json, "subsystem", zone_subsystem(profile, event));
    json_put_uint(json, "count", count);
}

static void put_length(struct json *json, const struct zone_row *row, const char *key, u64 value_ns)
{
    json_key(json, key);
    if (row->lengths.count)
        json_fixed(json, value_ns, 9);
    else
        json_null(json);
}

static void put_zone(struct json *json, const struct profile *profile, const struct zone_row *row)
{
    struct zone_event_row event = zone_event_of(profile, row->event).row;
    begin_row(json, profile, row->event, row->count);
    json_put_uint(json, "open", row->open);
    weight_put(json, UNIT_NANOSECONDS, "self", row->self_ns);
    weight_put(json, UNIT_NANOSECONDS, "total", row->total_ns);
    json_put_seconds(json, "suspended_s", row->suspended_ns);
    put_length(json, row, "min_s", row->lengths.min);
    put_length(json, row, "median_s", row->median_ns);
    put_length(json, row, "p99_s", row->p99_ns);
    put_length(json, row, "max_s", row->lengths.max);
    json_put_text(json, "function", tables_text(profile->tables, event.function));
    json_put_text(json, "file", tables_text(profile->tables, event.file));
    json_put_uint(json, "line", event.line);
    json_end_object(json);
}

static void put_counter(struct json *json, const struct profile *profile,
                        const struct counter_row *row)
{
    begin_row(json, profile, row->event, row->count);
    json_put_uint(json, "pid", profile->recording->processes.items[row->process].pid);
    json_key(json, "min");
    json_exact(json, row->min);
    json_key(json, "max");
    json_exact(json, row->max);
    json_key(json, "last");
    json_exact(json, row->last);
    json_end_object(json);
}

static void write_json(const struct report *report, const struct zone_ranking *ranking,
                       struct output *out)
{
    const struct profile *profile = report->profile;
    struct json json = report_begin_json(report, out);
    json_put_uint(&json, "zones", ranking->count);
    json_put_uint(&json, "open_zones", ranking->open);
    json_put_uint(&json, "lost_zones", profile->recording->losses.zones);
    json_key(&json, "marks");
    json_begin_array(&json);
    for (size_t i = 0; i < ranking->marks.count; i++) {
        begin_row(&json, profile, ranking->marks.items[i].event, ranking->marks.items[i].count);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_key(&json, "counters");
    json_begin_array(&json);
    for (size_t i = 0; i < ranking->counters.count; i++)
        put_counter(&json, profile, &ranking->counters.items[i]);
    json_end_array(&json);
    report_begin_rows(&json);
    for (size_t i = 0; i < ranking->zones.count; i++)
        put_zone(&json, profile, &ranking->zones.items[i]);
    report_end_json(&json);
}

static void keep_first(struct report *report, size_t *count, size_t most)
{
    report->complete &= *count <= most;
    *count = min_u64(*count, most);
}

void report_zones(struct report *report, struct row_limit limit, bool by_total, bool as_json,
                  struct output *out)
{
    scoped(zone_ranking_free) struct zone_ranking ranking;
    zone_ranking_build(&ranking, report->profile);
    if (by_total)
        zone_ranking_sort_by_total(&ranking);
    const struct zone_row *rows = ranking.zones.items;
    size_t count = 0;
    while (count < ranking.zones.count &&
           row_limit_admits(limit, count, by_total ? rows[count].total_ns : rows[count].self_ns,
                            ranking.self_ns))
        count++;
    report->complete = true;
    keep_first(report, &ranking.zones.count, count);
    keep_first(report, &ranking.marks.count, limit.rows ? limit.rows : SIZE_MAX);
    keep_first(report, &ranking.counters.count, limit.rows ? limit.rows : SIZE_MAX);
    if (as_json)
        write_json(report, &ranking, out);
    else
        write_text(report->profile, &ranking, out);
}
