// The zones of the viewer's page, as rows of boxes that do not overlap: one row for each depth of
// each lane, and one for each thread's marks. viewer/zones.js reads them.
//
// A box is one piece, unless there are more than a browser handles well. Then neighbours that are
// short become one box, which says how many they were.
#include "analysis/zones/zone_ranking.h"
#include "base/scope.h"
#include "export/encode/packed_ints.h"
#include "export/html/page.h"
#include "export/timeline/lane_packer.h"
#include "export/timeline/zone_counters.h"

enum { BOXES_WANTED = 2000000, VALUES_WANTED = 300000, MOST_TEXT_BYTES = 8 << 20 };
enum { LANE_MARKS = ZONE_LANE_COUNT };
enum { LENGTH_CLASSES = 65 };

// Below these lies the ending.
enum {
    BOX_COUNTS = 4,
    BOX_RECURSIVE = 8,
    BOX_HAS_LENGTH = 16,
    BOX_HAS_TEXT = 32,     // Its number follows.
    BOX_OTHER_LENGTH = 64, // The zone's follows, since it is not the box's.
    BOX_MERGED = 128,      // The count and the sum of the lengths follow.
    BOX_IS_PART = 256, // Of a zone that ends with it. How far that reaches on each side follows.
};

struct row_key {
    u32 lane, owner, depth; // The owner is a thread, or for spans a process.
};

struct row {
    struct row_key key;
    u64 boxes;
    u64 written_ns;
    struct zone_piece merged; // Its event is 0 if they are of several groups.
    u64 merged_count, merged_busy_ns;
};

struct page_zones {
    const struct profile *profile;
    struct packed packed;
    vector(struct row) rows;
    struct map row_numbers, packers;
    struct row *latest;
    bool *used; // By group.
    struct interner texts;
    size_t text_bytes;
    bool lacks_texts;
    struct zone_counters counters;

    bool is_prescan; // The first walk, which only counts.
    u64 by_length[LENGTH_CLASSES];
    u64 marks, values, first_ns, last_ns;
    u64 short_ns; // Pieces below this length are merged,
    u64 grain_ns; // into boxes of at most this length.
};

static struct row *row_of(struct page_zones *page, const struct zone_piece *piece)
{
    struct row_key key = { piece->lane, piece->thread, piece->depth };
    if (piece->lane == LANE_SPANS) {
        key.owner = page->profile->recording->threads.items[piece->thread].process;
        key.depth = lane_packer_place(map_insert(&page->packers, &key.owner, NULL), piece->start_ns,
                                      piece->end_ns);
    }
    if (page->latest && memcmp(&page->latest->key, &key, sizeof(key)) == 0)
        return page->latest;
    u32 *number = map_insert(&page->row_numbers, &key, NULL);
    if (!*number) {
        vector_push(&page->rows, (struct row){ .key = key });
        *number = (u32)page->rows.count;
    }
    return page->latest = &page->rows.items[*number - 1];
}

static u32 number_text(struct page_zones *page, const char *text)
{
    if (!*text || page->text_bytes > MOST_TEXT_BYTES) {
        page->lacks_texts |= *text != 0;
        return 0;
    }
    u32 next = interner_count(&page->texts), number = interner_add_text(&page->texts, text);
    page->text_bytes += number == next ? strlen(text) + 16 : 0;
    return number;
}

static void begin_box(struct page_zones *page, struct row *row, const struct zone_piece *piece,
                      u32 flags)
{
    zone_group_id group = zone_event_of(page->profile, piece->event).group;
    page->used[group] = true;
    packed_add(&page->packed, (u64)(row - page->rows.items));
    packed_add(&page->packed, piece->start_ns - row->written_ns);
    packed_add(&page->packed, piece->end_ns - piece->start_ns);
    packed_add(&page->packed, group);
    packed_add(&page->packed, flags);
    row->written_ns = piece->end_ns;
    row->boxes++;
}

static void write_piece(struct page_zones *page, struct row *row, const struct zone_piece *piece)
{
    u32 text = number_text(page, piece->text);
    bool other_length = piece->has_length && piece->length_ns != piece->end_ns - piece->start_ns;
    u64 before_ns = piece->start_ns - min_u64(piece->whole.start_ns, piece->start_ns);
    u64 after_ns = max_u64(piece->whole.end_ns, piece->end_ns) - piece->end_ns;
    bool is_part =
        piece->ending != ENDING_SUSPENDED && piece->lane != LANE_MARKS && (before_ns || after_ns);
    begin_box(page, row, piece,
              is_part * BOX_IS_PART | piece->ending | piece->counts * BOX_COUNTS |
                  piece->recursive * BOX_RECURSIVE | piece->has_length * BOX_HAS_LENGTH |
                  (text ? BOX_HAS_TEXT : 0) | other_length * BOX_OTHER_LENGTH);
    if (text)
        packed_add(&page->packed, text);
    if (other_length)
        packed_add(&page->packed, piece->length_ns);
    if (is_part) {
        packed_add(&page->packed, before_ns);
        packed_add(&page->packed, after_ns);
    }
}

static void write_merged(struct page_zones *page, struct row *row)
{
    if (!row->merged_count)
        return;
    begin_box(page, row, &row->merged, BOX_MERGED);
    packed_add(&page->packed, row->merged_count);
    packed_add(&page->packed, row->merged_busy_ns);
    row->merged_count = row->merged_busy_ns = 0;
}

static void on_leave(void *context, const struct zone_piece *piece)
{
    struct page_zones *page = context;
    struct row *row = row_of(page, piece);
    u64 length_ns = piece->end_ns - piece->start_ns;
    if (page->is_prescan) {
        page->by_length[length_ns ? 64 - __builtin_clzll(length_ns) : 0]++;
        page->first_ns = min_u64(page->first_ns, piece->start_ns);
        page->last_ns = max_u64(page->last_ns, piece->end_ns);
        return;
    }
    bool is_short = length_ns < page->short_ns && piece->ending != ENDING_OPEN;
    if (!is_short || piece->end_ns - row->merged.start_ns > page->grain_ns)
        write_merged(page, row);
    if (!is_short) {
        write_piece(page, row, piece);
        return;
    }
    if (!row->merged_count++)
        row->merged = *piece;
    if (zone_event_of(page->profile, row->merged.event).group !=
        zone_event_of(page->profile, piece->event).group)
        row->merged.event = 0;
    row->merged.end_ns = piece->end_ns;
    row->merged_busy_ns += length_ns;
}

// They have no length to be chosen by, so they are merged only if they are too many by themselves.
static void on_mark(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                    const char *text)
{
    struct page_zones *page = context;
    struct zone_piece piece = {
        thread, event, .lane = LANE_MARKS, .start_ns = time_ns, .end_ns = time_ns, .text = text
    };
    page->marks += page->is_prescan;
    if (page->is_prescan || page->marks > BOXES_WANTED / 8)
        on_leave(page, &piece);
    else
        write_piece(page, row_of(page, &piece), &piece);
}

static void on_counter(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                       double value)
{
    struct page_zones *page = context;
    page->values += page->is_prescan;
    page->first_ns = min_u64(page->first_ns, time_ns);
    page->last_ns = max_u64(page->last_ns, time_ns);
    page->used[zone_event_of(page->profile, event).group] = true;
    zone_counters_add(&page->counters, page->profile, thread, event,
                      (struct counter_value){ time_ns, value });
}

static void walk(struct page_zones *page)
{
    zone_walk(page->profile, &(struct zone_visitor){ page, .leave = on_leave, .mark = on_mark,
                                                     .counter = on_counter });
    for (struct map_entry entry = { 0 }; map_next(&page->packers, &entry);)
        lane_packer_free(entry.value);
    map_free(&page->packers);
}

static void choose_resolution(struct page_zones *page)
{
    page->is_prescan = true;
    page->counters.slot_ns = UINT64_MAX;
    walk(page);
    page->is_prescan = false;

    u64 span_ns = page->last_ns - min_u64(page->first_ns, page->last_ns);
    u64 slots = VALUES_WANTED / 3 / (page->counters.list.count + 1) + 1;
    zone_counters_free(&page->counters);
    page->counters.slot_ns = page->values > VALUES_WANTED ? span_ns / slots + 1 : 0;

    u64 all = 0, longer = 0;
    for (size_t i = 0; i < LENGTH_CLASSES; i++)
        all += page->by_length[i];
    size_t class = LENGTH_CLASSES - 1;
    while (all > BOXES_WANTED && (longer += page->by_length[class]) <= BOXES_WANTED / 4)
        class --;
    page->short_ns = all > BOXES_WANTED ? 1ULL << class : 0;
    page->grain_ns = span_ns / (BOXES_WANTED / 4 / (page->rows.count + 1) + 1);
}

static void write_rows(struct json *json, const struct page_zones *page)
{
    json_key(json, "rows");
    json_begin_array(json);
    for (size_t i = 0; i < page->rows.count; i++) {
        const struct row *row = &page->rows.items[i];
        json_begin_object(json);
        json_put_uint(json, "lane", row->key.lane);
        json_put_uint(json, "owner", row->key.owner);
        json_put_uint(json, "depth", row->key.depth);
        json_put_uint(json, "boxes", row->boxes);
        json_end_object(json);
    }
    json_end_array(json);
    json_key(json, "texts");
    json_begin_array(json);
    for (u32 id = 0; id < interner_count(&page->texts); id++)
        json_text(json, interner_text(&page->texts, id));
    json_end_array(json);
}

static void write_counters(struct json *json, const struct zone_counters *counters)
{
    json_key(json, "counters");
    json_begin_array(json);
    for (size_t i = 0; i < counters->list.count; i++) {
        const struct counter_series *series = &counters->list.items[i];
        json_begin_object(json);
        json_put_uint(json, "process", series->process);
        json_put_uint(json, "group", series->group);
        json_key(json, "time");
        json_begin_array(json);
        for (size_t j = 0; j < series->values.count; j++)
            json_uint(json, series->values.items[j].time_ns);
        json_end_array(json);
        json_key(json, "value");
        json_begin_array(json);
        for (size_t j = 0; j < series->values.count; j++)
            json_exact(json, series->values.items[j].value);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_sums(struct json *json, struct page_zones *page)
{
    scoped(zone_ranking_free) struct zone_ranking ranking;
    zone_ranking_build(&ranking, page->profile);
    json_key(json, "sums");
    json_begin_array(json);
    for (size_t i = 0; i < ranking.zones.count; i++) {
        const struct zone_row *row = &ranking.zones.items[i];
        zone_group_id group = zone_event_of(page->profile, row->event).group;
        page->used[group] = true;
        json_begin_object(json);
        json_put_uint(json, "group", group);
        json_put_uint(json, "count", row->count);
        json_put_uint(json, "open", row->open);
        json_put_uint(json, "self", row->self_ns);
        json_put_uint(json, "total", row->total_ns);
        json_put_uint(json, "ended", row->lengths.count);
        json_put_uint(json, "median", row->median_ns);
        json_put_uint(json, "p99", row->p99_ns);
        json_put_uint(json, "max", row->lengths.max);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_groups(struct json *json, const struct page_zones *page)
{
    const struct profile *profile = page->profile;
    json_key(json, "groups");
    json_begin_array(json);
    for (zone_group_id id = 1; id < profile->recording->zones.events.count; id++) {
        if (!page->used[id])
            continue;
        struct zone_event_row event = zone_event_of(profile, id).row;
        json_begin_object(json);
        json_put_uint(json, "id", id);
        html_put_name(json, "name", zone_name(profile, id));
        html_put_name(json, "subsystem", zone_subsystem(profile, id));
        html_put_name(json, "file", tables_text(profile->tables, event.file));
        json_put_uint(json, "line", event.line);
        json_put_uint(json, "colour", event.color);
        json_end_object(json);
    }
    json_end_array(json);
}

void html_write_zones(struct json *json, const struct profile *profile)
{
    struct page_zones page = {
        .profile = profile,
        .row_numbers = map_of(struct row_key, u32),
        .packers = map_of(process_id, struct lane_packer),
        .used = alloc_zeroed(profile->recording->zones.events.count + 1, sizeof(bool)),
        .first_ns = UINT64_MAX,
    };
    choose_resolution(&page);

    json_key(json, "zones");
    json_begin_object(json);
    page.packed = packed_begin(json, "boxes");
    walk(&page);
    for (size_t i = 0; i < page.rows.count; i++)
        write_merged(&page, &page.rows.items[i]);
    packed_end(&page.packed);
    json_put_uint(json, "mergedBelow", page.short_ns);
    json_put_bool(json, "lacksTexts", page.lacks_texts);
    write_rows(json, &page);
    write_counters(json, &page.counters);
    write_sums(json, &page);
    write_groups(json, &page);
    json_end_object(json);

    vector_free(&page.rows);
    map_free(&page.row_numbers);
    free(page.used);
    interner_free(&page.texts);
    zone_counters_free(&page.counters);
}
