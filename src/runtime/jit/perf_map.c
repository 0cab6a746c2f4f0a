#include "runtime/jit/perf_map.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"

enum { BLOCK_SIZE = 64 * 1024, TAIL_SIZE = 256 };
#define FILE_MAX_SIZE (1ULL << 30)

static bool skip_blanks(struct cursor *in)
{
    const u8 *start = in->at;
    while (cursor_left(in) && isblank(*in->at))
        in->at++;
    return in->at != start;
}

// A number and the blanks that must follow it.
static u64 read_hex(struct cursor *in)
{
    if (cursor_left(in) > 2 && in->at[0] == '0' && tolower(in->at[1]) == 'x')
        in->at += 2;
    u64 value = 0;
    unsigned digits = 0;
    for (; cursor_left(in) && isxdigit(*in->at); digits++) {
        int digit = tolower(*in->at++);
        value = value << 4 | (u64)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    if (!digits || digits > 16 || !skip_blanks(in))
        cursor_fail(in);
    return value;
}

static bool add_line(struct bytes line, struct jit_code code, struct jit_table *table)
{
    while (line.size && isspace(line.data[line.size - 1]))
        line.size--;
    if (!line.size)
        return true;
    struct cursor in = cursor_over(line);
    if (line.size > 3 && memcmp(line.data, "\xef\xbb\xbf", 3) == 0)
        cursor_skip(&in, 3);
    skip_blanks(&in);
    code.start = read_hex(&in);
    u64 size = read_hex(&in);
    if (in.failed || size > JIT_CODE_MAX_SIZE || memchr(in.at, 0, cursor_left(&in)))
        return false;
    code.size = (u32)size;
    code.name = jit_table_text(table, cursor_bytes(&in, cursor_left(&in)));
    if (size)
        jit_table_add(table, code);
    return true;
}

static u64 hash_tail(int fd, u64 offset)
{
    u8 tail[TAIL_SIZE];
    size_t size = min_u64(offset, sizeof(tail));
    return pread(fd, tail, size, (off_t)(offset - size)) == (ssize_t)size ? hash_bytes(tail, size)
                                                                          : 0;
}

// Returns how many of the bytes it has used.
static size_t add_lines(struct perf_map *map, struct bytes block, struct jit_table *table)
{
    struct jit_code times = { .after_ns = map->read_ns, .by_ns = clock_now_ns() };
    size_t used = 0;
    for (const u8 *end; (end = memchr(block.data + used, '\n', block.size - used));) {
        struct bytes line = { block.data + used, (size_t)(end - block.data) - used };
        if (map->in_long_line || !add_line(line, times, table))
            map->bad_lines++;
        map->in_long_line = false;
        used += line.size + 1;
    }
    map->has_cut_line = used < block.size;
    if (used || block.size < BLOCK_SIZE)
        return used;
    map->in_long_line = true;
    return block.size;
}

void perf_map_read(struct perf_map *map, int fd, u64 now_ns, struct jit_table *table)
{
    if (map->offset && hash_tail(fd, map->offset) != map->tail_hash) {
        map->offset = 0;
        map->in_long_line = false;
    }
    u64 start = map->offset;
    u8 block[BLOCK_SIZE];
    for (ssize_t got = BLOCK_SIZE; got == BLOCK_SIZE;) {
        table->overflowed |= map->offset > FILE_MAX_SIZE;
        got = jit_table_full(table) ? 0 : pread(fd, block, sizeof(block), (off_t)map->offset);
        if (got > 0)
            map->offset += add_lines(map, (struct bytes){ block, (size_t)got }, table);
    }
    if (map->offset != start)
        map->tail_hash = hash_tail(fd, map->offset);
    map->read_ns = now_ns;
}

void perf_map_skip(struct perf_map *map, int fd, u64 size)
{
    map->offset = size;
    map->tail_hash = hash_tail(fd, size);
}
