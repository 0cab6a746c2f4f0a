// The layout is described in Linux's tools/perf/Documentation/perf.data-file-format.txt.
#include "engine/perf_data/perf_data.h"

#include <sys/stat.h>

#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAGIC_SIZE = 8, PIPE_HEADER_SIZE = 16, FILE_HEADER_SIZE = 104, SECTION_SIZE = 16 };
enum { MAX_EVENTS = 1 << 14, MAX_SECTION_SIZE = 64 << 20 };
enum { RECORD_ATTR = 64, RECORD_BUILD_ID = 67, RECORD_FEATURE = 80 };
enum { MISC_BUILD_ID_HAS_SIZE = 1 << 15 };
enum feature {
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST = 3,
    FEATURE_KERNEL = 4,
    FEATURE_ARCH = 6,
    FEATURE_CPU_COUNT = 7,
    FEATURE_COMMAND = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_FOLDER = 24,
    FEATURE_CLOCK = 29,
};

struct section {
    u64 offset, size;
};

struct error *perf_data_damaged(const char *what)
{
    return error_new("it is damaged: %s", what);
}

struct error *perf_data_truncated(void)
{
    return error_hint(error_new("it is truncated"),
                      "Copy it again, or check that perf had room to write all of it.");
}

struct error *perf_data_read(const struct perf_data *data, u64 offset, u64 size, struct buffer *out)
{
    if (offset > data->file_size || size > data->file_size - offset)
        return perf_data_truncated();
    if (size > MAX_SECTION_SIZE)
        return perf_data_damaged("a section is implausibly large");
    vector_reserve(out, out->count + size);
    while (size) {
        ssize_t got = pread(data->fd, out->items + out->count, size, (off_t)offset);
        if (got <= 0)
            return got ? error_from_errno("read") : perf_data_truncated();
        out->count += (size_t)got;
        offset += (u64)got;
        size -= (u64)got;
    }
    return NULL;
}

struct perf_build_id perf_build_id_of(struct bytes id)
{
    struct perf_build_id padded = { 0 };
    if (id.size)
        memcpy(padded.bytes, id.data, min_u64(id.size, PERF_BUILD_ID_SIZE));
    return padded;
}

bool perf_build_id_equal(struct perf_build_id a, struct perf_build_id b)
{
    return memcmp(a.bytes, b.bytes, PERF_BUILD_ID_SIZE) == 0;
}

bool perf_build_id_known(struct perf_build_id id)
{
    return !perf_build_id_equal(id, (struct perf_build_id){ 0 });
}

struct perf_build_id perf_data_build_id(const struct perf_data *data, const char *path)
{
    u64 key = text_hash(path);
    const struct perf_build_id *id = map_find(&data->build_ids, &key);
    return id ? *id : (struct perf_build_id){ 0 };
}

static void add_build_id(struct perf_data *data, u16 misc, struct bytes body)
{
    struct cursor in = cursor_at(body, sizeof(u32)); // The pid of a virtual machine.
    struct bytes id = cursor_bytes(&in, PERF_BUILD_ID_SIZE);
    u8 size = (u8)cursor_u32(&in);
    const char *path = cursor_text(&in);
    if (in.failed || (misc & PERF_RECORD_MISC_CPUMODE_MASK) >= PERF_RECORD_MISC_GUEST_KERNEL)
        return;
    if (misc & MISC_BUILD_ID_HAS_SIZE)
        id.size = min_u64(id.size, size);
    u64 key = text_hash(path);
    *(struct perf_build_id *)map_insert(&data->build_ids, &key, NULL) = perf_build_id_of(id);
}

static void add_build_ids(struct perf_data *data, struct cursor *in)
{
    while (cursor_left(in)) {
        cursor_u32(in);
        u16 misc = cursor_u16(in);
        u64 size = cursor_u16(in);
        add_build_id(data, misc, cursor_bytes(in, size - sizeof(struct perf_event_header)));
    }
}

static const char *read_text(struct cursor *in)
{
    struct cursor text = cursor_over(cursor_bytes(in, cursor_u32(in)));
    return cursor_text(&text);
}

static const char *keep_text(struct perf_data *data, const char *text)
{
    return arena_text(&data->texts, text, strlen(text));
}

static void add_command(struct perf_data *data, struct cursor *in)
{
    scoped(buffer_free) struct buffer line = { 0 };
    for (u32 count = cursor_u32(in); count && !in->failed; count--)
        buffer_printf(&line, "%s%s", line.count ? " " : "", read_text(in));
    data->command = keep_text(data, buffer_text(&line));
}

static void add_event_names(struct perf_data *data, struct cursor *in)
{
    u32 count = cursor_u32(in);
    u32 attr_size = cursor_u32(in);
    for (u32 i = 0; i < count && i < data->events.count; i++) {
        cursor_skip(in, attr_size);
        u64 id_count = cursor_u32(in);
        const char *name = read_text(in);
        cursor_skip(in, id_count * sizeof(u64));
        if (!in->failed)
            data->events.items[i].name = keep_text(data, name);
    }
}

static struct error *add_feature(struct perf_data *data, u64 feature, struct cursor in)
{
    switch (feature) {
    case FEATURE_BUILD_IDS:
        add_build_ids(data, &in);
        break;
    case FEATURE_HOST:
        data->host = keep_text(data, read_text(&in));
        break;
    case FEATURE_KERNEL:
        data->kernel = keep_text(data, read_text(&in));
        break;
    case FEATURE_ARCH:
        data->arch = keep_text(data, read_text(&in));
        break;
    case FEATURE_CPU_COUNT:
        data->cpu_count = cursor_u32(&in);
        break;
    case FEATURE_COMMAND:
        add_command(data, &in);
        break;
    case FEATURE_EVENT_NAMES:
        add_event_names(data, &in);
        break;
    case FEATURE_FOLDER:
        return error_hint(error_new("its samples are in the files beside it"),
                          "Record without --threads.");
    case FEATURE_CLOCK:
        cursor_skip(&in, 2 * sizeof(u32)); // A version, and the clock's id.
        data->clock_unix_ns = cursor_u64(&in);
        data->clock_ns = cursor_u64(&in);
        break;
    default:
        break;
    }
    return in.failed ? perf_data_damaged("a part of its header is cut short") : NULL;
}

static struct error *add_event(struct perf_data *data, struct bytes attr, struct bytes ids)
{
    if (attr.size < PERF_ATTR_SIZE_VER0 || data->events.count == MAX_EVENTS)
        return perf_data_damaged("its list of events makes no sense");
    struct perf_data_event event = { 0 };
    memcpy(&event.attr, attr.data, min_u64(attr.size, sizeof(event.attr)));
    for (struct cursor in = cursor_over(ids); cursor_left(&in) >= sizeof(u64);)
        *(u32 *)map_insert(&data->event_ids, &(u64){ cursor_u64(&in) }, NULL) =
            (u32)data->events.count;
    vector_push(&data->events, event);
    return NULL;
}

struct error *perf_data_absorb(struct perf_data *data, struct perf_data_record record)
{
    struct cursor in = cursor_over(record.body);
    if (record.type == RECORD_BUILD_ID)
        add_build_id(data, record.misc, record.body);
    if (record.type == RECORD_FEATURE) {
        u64 feature = cursor_u64(&in);
        return add_feature(data, feature, in);
    }
    if (record.type != RECORD_ATTR || !data->is_pipe_mode)
        return NULL;
    struct cursor size = cursor_at(record.body, offsetof(struct perf_event_attr, size));
    struct bytes attr = cursor_bytes(&in, cursor_u32(&size));
    return add_event(data, attr, cursor_bytes(&in, cursor_left(&in)));
}

static struct section read_section(struct cursor *in)
{
    u64 offset = cursor_u64(in);
    return (struct section){ offset, cursor_u64(in) };
}

static struct error *read_events(struct perf_data *data, struct section list, u64 entry_size)
{
    scoped(buffer_free) struct buffer entries = { 0 };
    scoped(buffer_free) struct buffer ids = { 0 };
    struct error *err = perf_data_read(data, list.offset, list.size, &entries);
    for (struct cursor in = cursor_over(buffer_bytes(&entries)); !err && cursor_left(&in);) {
        struct bytes attr = cursor_bytes(&in, entry_size - SECTION_SIZE);
        struct section id_list = read_section(&in);
        ids.count = 0;
        err = perf_data_read(data, id_list.offset, id_list.size, &ids);
        if (!err)
            err = add_event(data, attr, buffer_bytes(&ids));
    }
    return err;
}

// After the records comes one section for each bit that is set in `present`.
static struct error *read_features(struct perf_data *data, struct bytes present)
{
    scoped(buffer_free) struct buffer bytes = { 0 };
    u64 entry_offset = data->records_end;
    for (u64 feature = 0; feature < 8 * present.size; feature++) {
        if (!(present.data[feature / 8] >> feature % 8 & 1))
            continue;
        bytes.count = 0;
        struct error *err = perf_data_read(data, entry_offset, SECTION_SIZE, &bytes);
        if (err)
            return err;
        entry_offset += SECTION_SIZE;
        struct cursor entry = cursor_over(buffer_bytes(&bytes));
        struct section section = read_section(&entry);
        bytes.count = 0;
        err = perf_data_read(data, section.offset, section.size, &bytes);
        if (!err)
            err = add_feature(data, feature, cursor_over(buffer_bytes(&bytes)));
        if (err)
            return err;
    }
    return NULL;
}

struct error *perf_data_check_magic(struct bytes start)
{
    if (!start.size)
        return error_new("it is empty");
    size_t size = min_u64(start.size, MAGIC_SIZE);
    if (memcmp(start.data, "PERFILE2", size) == 0)
        return NULL;
    if (size == MAGIC_SIZE && memcmp(start.data, "2ELIFREP", size) == 0)
        return error_new("it was recorded on a big-endian machine");
    if (size == MAGIC_SIZE && memcmp(start.data, "\x89STACKLN", size) == 0)
        return error_hint(error_new("it is a stackline recording already"),
                          "\"stackline report\" reads it.");
    return error_new("it is not a file that \"perf record\" wrote");
}

static struct error *read_header(struct perf_data *data, struct cursor in)
{
    u64 header_size = cursor_u64(&in);
    if (header_size == PIPE_HEADER_SIZE) {
        data->is_pipe_mode = true;
        data->records_start = PIPE_HEADER_SIZE;
        data->records_end = data->file_size;
        return NULL;
    }
    u64 event_entry_size = cursor_u64(&in);
    struct section events = read_section(&in);
    struct section records = read_section(&in);
    read_section(&in); // No longer used.
    struct bytes features = cursor_bytes(&in, 4 * sizeof(u64));
    if (in.failed || records.offset > data->file_size ||
        records.size > data->file_size - records.offset)
        return perf_data_truncated();
    if (header_size < FILE_HEADER_SIZE)
        return perf_data_damaged("its header has the wrong size");
    if (!records.size)
        return error_hint(error_new("perf has not finished it"),
                          "Let \"perf record\" end, or stop it with Ctrl-C and not with KILL.");
    data->records_start = records.offset;
    data->records_end = records.offset + records.size;
    struct error *err = read_events(data, events, event_entry_size);
    return err ? err : read_features(data, features);
}

struct error *perf_data_open(struct perf_data *data, int fd)
{
    *data = (struct perf_data){
        .fd = fd,
        .event_ids = map_of(u64, u32),
        .build_ids = map_of(u64, struct perf_build_id),
    };
    data->host = data->kernel = data->arch = data->command = "";
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno("stat");
    data->file_size = (u64)status.st_size;

    scoped(buffer_free) struct buffer header = { 0 };
    struct error *err =
        perf_data_read(data, 0, min_u64(data->file_size, FILE_HEADER_SIZE), &header);
    if (!err)
        err = perf_data_check_magic(buffer_bytes(&header));
    return err ? err : read_header(data, cursor_at(buffer_bytes(&header), MAGIC_SIZE));
}

void perf_data_close(struct perf_data *data)
{
    vector_free(&data->events);
    map_free(&data->event_ids);
    map_free(&data->build_ids);
    arena_free(&data->texts);
}
