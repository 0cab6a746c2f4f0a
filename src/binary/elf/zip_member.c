#include "binary/elf/zip_member.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/text.h"

enum {
    LOCAL_MAGIC = 0x04034b50,
    ENTRY_MAGIC = 0x02014b50,
    END_MAGIC = 0x06054b50,
    WIDE_END_MAGIC = 0x06064b50,
    END_SIZE = 22,
    WIDE_END_SIZE = 56,
    WIDE_LOCATOR_SIZE = 20,
    COMMENT_MAX = 0xffff,
    WIDE_FIELDS_ID = 1,
    METHOD_STORED = 0,
};

struct directory {
    struct bytes entries;
    u64 prefix_size; // What precedes the archive, and is not counted in its offsets.
};

static bool read_end(struct bytes archive, u64 at, struct directory *out)
{
    struct cursor in = cursor_at(archive, at);
    if (cursor_u32(&in) != END_MAGIC)
        return false;
    cursor_skip(&in, 8);
    u64 size = cursor_u32(&in);
    u64 offset = cursor_u32(&in);

    struct cursor wide = cursor_at(archive, at - WIDE_LOCATOR_SIZE - WIDE_END_SIZE);
    if (cursor_u32(&wide) == WIDE_END_MAGIC) {
        at -= WIDE_LOCATOR_SIZE + WIDE_END_SIZE;
        cursor_skip(&wide, 36);
        size = cursor_u64(&wide);
        offset = cursor_u64(&wide);
    }
    if (size > at || offset > at - size)
        return false;
    *out = (struct directory){ { archive.data + at - size, size }, at - size - offset };
    return true;
}

static bool find_directory(struct bytes archive, struct directory *out)
{
    for (u64 back = END_SIZE; back <= min_u64(archive.size, END_SIZE + COMMENT_MAX); back++) {
        if (archive.data[archive.size - back] == 'P' && read_end(archive, archive.size - back, out))
            return true;
    }
    return false;
}

struct entry {
    u16 method;
    u64 size, packed_size, header_offset;
    struct bytes name;
};

// Those of the three numbers that did not fit follow in this order.
static void read_wide_fields(struct cursor extra, struct entry *entry)
{
    while (cursor_left(&extra)) {
        u16 id = cursor_u16(&extra);
        struct cursor in = cursor_over(cursor_bytes(&extra, cursor_u16(&extra)));
        u64 *fields[] = { &entry->size, &entry->packed_size, &entry->header_offset };
        for (size_t i = 0; id == WIDE_FIELDS_ID && i < array_count(fields); i++) {
            if (*fields[i] == UINT32_MAX)
                *fields[i] = cursor_u64(&in);
        }
    }
}

static bool next_entry(struct cursor *in, struct entry *out)
{
    if (cursor_u32(in) != ENTRY_MAGIC)
        return false;
    cursor_skip(in, 6);
    out->method = cursor_u16(in);
    cursor_skip(in, 8);
    out->packed_size = cursor_u32(in);
    out->size = cursor_u32(in);
    u16 name_size = cursor_u16(in), extra_size = cursor_u16(in), comment_size = cursor_u16(in);
    cursor_skip(in, 8);
    out->header_offset = cursor_u32(in);
    out->name = cursor_bytes(in, name_size);
    read_wide_fields(cursor_over(cursor_bytes(in, extra_size)), out);
    cursor_skip(in, comment_size);
    return !in->failed;
}

bool zip_member_find(struct bytes archive, u64 file_offset, struct zip_member *out)
{
    struct directory directory;
    if (!find_directory(archive, &directory) || file_offset < directory.prefix_size)
        return false;
    struct entry nearest = { 0 };
    struct cursor in = cursor_over(directory.entries);
    for (struct entry entry; next_entry(&in, &entry);) {
        if (entry.header_offset >= nearest.header_offset &&
            entry.header_offset <= file_offset - directory.prefix_size)
            nearest = entry;
    }

    // The padding that aligns a member is only in its local header.
    in = cursor_at(archive, directory.prefix_size + nearest.header_offset);
    if (cursor_u32(&in) != LOCAL_MAGIC || nearest.method != METHOD_STORED)
        return false;
    cursor_skip(&in, 22);
    u64 name_size = cursor_u16(&in);
    cursor_skip(&in, name_size + cursor_u16(&in));
    struct bytes data = cursor_bytes(&in, nearest.size);
    if (in.failed)
        return false;
    *out = (struct zip_member){ (u64)(data.data - archive.data), data.size, nearest.name };
    return file_offset - out->file_offset < out->size;
}

char *zip_member_find_elf(int fd, u64 file_offset, struct zip_member *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_size < END_SIZE)
        return NULL;
    size_t size = (size_t)status.st_size;
    u8 *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    if (data == MAP_FAILED)
        return NULL;
    char *name = NULL;
    if (zip_member_find((struct bytes){ data, size }, file_offset, out) && out->size > SELFMAG &&
        out->file_offset % (u64)getpagesize() == 0 &&
        memcmp(data + out->file_offset, ELFMAG, SELFMAG) == 0)
        name = text_format("%.*s", (int)out->name.size, out->name.data);
    out->name = (struct bytes){ 0 };
    munmap(data, size);
    return name;
}
