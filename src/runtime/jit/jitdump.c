#include "runtime/jit/jitdump.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"

enum {
    MAGIC = 0x4a695444,
    FILE_HEADER_SIZE = 40,
    FLAG_ARCH_TIMESTAMP = 1,
    RECORD_HEADER_SIZE = 16,
    RECORD_MAX_SIZE = 256 << 20,
    LINES_MAX_SIZE = 4 << 20,
    LOAD_FIELDS_SIZE = 40,
    PREFIX_SIZE = 1024, // Of a record: enough for most names, while the code itself is not needed.
    RECORDS_PER_READ = 4 << 20,
};

enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES, RECORD_KINDS_MAX = 64 };

struct line_span {
    u32 first;
    u32 count;
};

void jitdump_init(struct jitdump *dump)
{
    *dump = (struct jitdump){ .fd = -1,
                              .codes = map_of(u64, u32),
                              .lines = map_of(u64, struct line_span) };
}

void jitdump_free(struct jitdump *dump)
{
    map_free(&dump->codes);
    map_free(&dump->lines);
    buffer_free(&dump->record);
}

// Up to `size` bytes of the current record, valid until the next call.
static struct cursor read_record(struct jitdump *dump, size_t size)
{
    vector_reserve(&dump->record, size);
    ssize_t got = pread(dump->fd, dump->record.items, size, (off_t)dump->offset);
    dump->record.count = got > 0 ? (size_t)got : 0;
    return cursor_over(buffer_bytes(&dump->record));
}

static bool read_header(struct jitdump *dump)
{
    struct cursor in = read_record(dump, FILE_HEADER_SIZE);
    u32 magic = cursor_u32(&in);
    cursor_skip(&in, sizeof(u32));
    u32 size = cursor_u32(&in);
    cursor_skip(&in, 3 * sizeof(u32) + sizeof(u64));
    dump->own_clock = cursor_u64(&in) & FLAG_ARCH_TIMESTAMP;
    if (in.failed)
        return false;
    dump->corrupt = dump->lost = magic != MAGIC || size < FILE_HEADER_SIZE || size > PREFIX_SIZE;
    dump->offset = size;
    return true;
}

// `in` is at the name of a load. Reads more of the record where the name goes on.
static struct bytes read_name(struct jitdump *dump, struct cursor in, u32 record_size)
{
    enum { NAME_OFFSET = RECORD_HEADER_SIZE + LOAD_FIELDS_SIZE };
    if (!memchr(in.at, 0, cursor_left(&in))) {
        in = read_record(dump, min_u64(record_size, NAME_OFFSET + JIT_TEXT_MAX_SIZE + 1));
        cursor_skip(&in, NAME_OFFSET);
    }
    return cursor_bytes(&in, strnlen((const char *)in.at, cursor_left(&in)));
}

// The name is what the code, which ends the record, leaves over.
static bool add_load(struct jitdump *dump, struct cursor in, u32 record_size, struct jit_code code,
                     struct jit_table *table)
{
    cursor_skip(&in, 2 * sizeof(u32) + sizeof(u64));
    code.start = cursor_u64(&in);
    u64 size = cursor_u64(&in);
    u64 index = cursor_u64(&in);
    if (in.failed || size >= record_size - RECORD_HEADER_SIZE - LOAD_FIELDS_SIZE)
        return false;
    code.name = jit_table_text(table, read_name(dump, in, record_size));
    code.size = (u32)size;
    const struct line_span *lines = map_find(&dump->lines, &code.start);
    if (lines) {
        code.first_line = lines->first;
        code.line_count = lines->count;
        map_remove(&dump->lines, &code.start);
    }
    if (size) {
        jit_table_add(table, code);
        *(u32 *)map_insert(&dump->codes, &index, NULL) = (u32)table->codes.count;
    }
    return true;
}

static bool add_move(struct jitdump *dump, struct cursor in, struct jit_code times,
                     struct jit_table *table)
{
    cursor_skip(&in, 2 * sizeof(u32) + sizeof(u64));
    u64 from = cursor_u64(&in);
    u64 to = cursor_u64(&in);
    cursor_skip(&in, sizeof(u64));
    u64 index = cursor_u64(&in);
    const u32 *known = map_find(&dump->codes, &index);
    if (in.failed || !known)
        return false;
    struct jit_code code = table->codes.items[*known - 1];
    code.after_ns = times.after_ns;
    code.by_ns = times.by_ns;
    code.start = to;
    times.start = from;
    times.size = code.size;
    jit_table_add(table, times);
    jit_table_add(table, code);
    return true;
}

static bool add_lines(struct jitdump *dump, u32 record_size, struct jit_table *table)
{
    if (record_size > LINES_MAX_SIZE)
        return true;
    struct cursor in = read_record(dump, record_size);
    cursor_skip(&in, RECORD_HEADER_SIZE);
    u64 start = cursor_u64(&in);
    struct line_span span = { .first = (u32)table->lines.count };
    struct jit_line line = { 0 };
    for (u64 left = cursor_u64(&in); left && !in.failed; left--) {
        u64 offset = cursor_u64(&in) - start;
        line.line = cursor_u32(&in);
        cursor_skip(&in, sizeof(u32));
        const char *file = cursor_text(&in);
        if (strcmp(file, "\xff") != 0) // That stands for the previous one.
            line.file = jit_table_text(table, (struct bytes){ (const u8 *)file, strlen(file) });
        if (offset < line.offset || offset > JIT_CODE_MAX_SIZE)
            continue;
        line.offset = (u32)offset;
        vector_push(&table->lines, line);
        span.count++;
    }
    if (!in.failed && span.count)
        *(struct line_span *)map_insert(&dump->lines, &start, NULL) = span;
    return !in.failed;
}

// False if there is no whole record yet.
static bool add_record(struct jitdump *dump, u64 file_size, struct jit_table *table)
{
    struct cursor in = read_record(dump, PREFIX_SIZE);
    u32 kind = cursor_u32(&in);
    u32 size = cursor_u32(&in);
    s64 host_ns = (s64)(cursor_u64(&in) - (u64)dump->clock_offset_ns);
    u64 time_ns = host_ns > 0 ? (u64)host_ns : 0;
    // A JIT that writes through a mapping leaves zeros ahead of its last record.
    if (in.failed || (!kind && !size))
        return false;
    if (kind >= RECORD_KINDS_MAX || size < RECORD_HEADER_SIZE || size > RECORD_MAX_SIZE) {
        dump->corrupt = dump->lost = true;
        return false;
    }
    if (dump->offset + size > file_size)
        return false;
    in = cursor_over(cursor_bytes(&in, min_u64(size - RECORD_HEADER_SIZE, cursor_left(&in))));

    // A time in the future is on some other clock, and then the time of reading has to do.
    u64 now_ns = clock_now_ns();
    struct jit_code times = { .after_ns = time_ns, .by_ns = time_ns };
    if (dump->own_clock || time_ns > now_ns)
        times = (struct jit_code){ .after_ns = dump->read_ns, .by_ns = now_ns };
    dump->latest_ns = max_u64(dump->latest_ns, times.after_ns);
    if (kind == RECORD_LOAD)
        dump->corrupt |= !add_load(dump, in, size, times, table);
    else if (kind == RECORD_MOVE)
        dump->corrupt |= !add_move(dump, in, times, table);
    else if (kind == RECORD_LINES)
        dump->corrupt |= !add_lines(dump, size, table);
    dump->offset += size;
    return true;
}

void jitdump_read(struct jitdump *dump, int fd, u64 now_ns, struct jit_table *table)
{
    dump->fd = fd;
    struct stat status;
    if (dump->lost || fstat(dump->fd, &status) < 0 || (!dump->offset && !read_header(dump)))
        return;
    u64 size = (u64)status.st_size;
    for (u32 records = 0; !dump->lost && dump->offset < size && !jit_table_full(table); records++) {
        table->overflowed |= records > RECORDS_PER_READ;
        if (!add_record(dump, size, table))
            break;
    }
    dump->read_ns = now_ns;
}
