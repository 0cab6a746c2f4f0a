// Codes are hashed by their start into buckets at least as wide as they are, with one level of
// buckets for each class of size. So an address is in one of two buckets on each level.
#include "runtime/jit/code_ranges.h"

#include "base/scope.h"
#include "base/text.h"

enum {
    LEVELS = 8,
    TABLE_MAX_BYTES = 128 << 20,
    BUCKET_MAX_STEPS = 4096,
};

static unsigned level_shift(unsigned level)
{
    return 9 + 3 * level;
}

static u64 bucket_key(unsigned level, u64 address)
{
    return (address >> level_shift(level)) * LEVELS + level;
}

void jit_table_init(struct jit_table *table)
{
    *table = (struct jit_table){ .buckets = map_of(u64, u32) };
}

void jit_table_free(struct jit_table *table)
{
    interner_free(&table->texts);
    vector_free(&table->codes);
    vector_free(&table->lines);
    map_free(&table->buckets);
}

bool jit_table_full(const struct jit_table *table)
{
    enum { MAP_BYTES_PER_ITEM = 48 };
    size_t bytes = table->text_bytes + table->codes.count * sizeof(struct jit_code) +
                   table->lines.count * sizeof(struct jit_line) +
                   (table->buckets.count + interner_count(&table->texts)) * MAP_BYTES_PER_ITEM;
    return table->overflowed || bytes > TABLE_MAX_BYTES;
}

u32 jit_table_text(struct jit_table *table, struct bytes text)
{
    scoped(buffer_free) struct buffer room = { 0 };
    text = text_cut(text, JIT_TEXT_MAX_SIZE, &room);
    u32 next_id = interner_count(&table->texts);
    u32 id = interner_add(&table->texts, text.data, text.size);
    if (id == next_id)
        table->text_bytes += text.size;
    return id;
}

void jit_table_add(struct jit_table *table, struct jit_code code)
{
    unsigned level = 0;
    while (code.size > 1ULL << level_shift(level))
        level++;
    table->levels |= 1U << level;
    u64 key = bucket_key(level, code.start);
    u32 *latest = map_insert(&table->buckets, &key, NULL);
    code.previous = *latest;
    vector_push(&table->codes, code);
    *latest = (u32)table->codes.count;
}

struct candidates {
    const struct jit_code *before; // The last that was announced before the time for certain.
    const struct jit_code *around; // One that may have been.
    const struct jit_code *after;  // The first that was not.
    bool conflict;
    u32 first_index;
};

static void consider(struct candidates *found, const struct jit_code *code, u64 time_ns)
{
    if (code->by_ns <= time_ns) {
        const struct jit_code *best = found->before;
        if (!best || code->by_ns > best->by_ns || (code->by_ns == best->by_ns && code > best))
            found->before = code;
    } else if (code->after_ns < time_ns) {
        found->conflict |= found->around && found->around->name != code->name;
        found->around = code;
    } else if (!found->after || code < found->after) {
        found->after = code;
    }
}

static void search_bucket(const struct jit_table *table, u64 key, u64 address, u64 time_ns,
                          struct candidates *found)
{
    const u32 *latest = map_find(&table->buckets, &key);
    u32 at = latest ? *latest : 0;
    for (unsigned steps = 0; at > found->first_index && steps < BUCKET_MAX_STEPS; steps++) {
        const struct jit_code *code = &table->codes.items[at - 1];
        if (address - code->start < code->size)
            consider(found, code, time_ns);
        at = code->previous;
    }
    found->conflict |= at > found->first_index && !found->before;
}

static struct jit_symbol describe(const struct jit_table *table, const struct jit_code *code,
                                  u64 address)
{
    struct jit_symbol symbol = { .name = interner_text(&table->texts, code->name), .file = "" };
    size_t low = 0;
    for (size_t high = code->line_count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->lines.items[code->first_line + middle].offset <= address - code->start)
            low = middle + 1;
        else
            high = middle;
    }
    if (low) {
        const struct jit_line *line = &table->lines.items[code->first_line + low - 1];
        symbol.file = interner_text(&table->texts, line->file);
        symbol.line = line->line;
    }
    return symbol;
}

enum jit_answer jit_table_find(const struct jit_table *table, u64 address, u64 time_ns,
                               struct jit_symbol *out)
{
    return jit_table_find_from(table, address, time_ns, &(u32){ 0 }, out);
}

enum jit_answer jit_table_find_from(const struct jit_table *table, u64 address, u64 time_ns,
                                    u32 *index, struct jit_symbol *out)
{
    struct candidates found = { .first_index = *index };
    for (unsigned level = 0; level < LEVELS; level++) {
        if (!(table->levels & 1U << level))
            continue;
        search_bucket(table, bucket_key(level, address), address, time_ns, &found);
        search_bucket(table, bucket_key(level, address) - LEVELS, address, time_ns, &found);
    }
    if (found.conflict ||
        (found.before && found.around && found.before->name != found.around->name))
        return JIT_AMBIGUOUS;
    const struct jit_code *code = found.before ?: found.around ?: found.after;
    if (!code || !code->name)
        return code ? JIT_AMBIGUOUS : JIT_UNKNOWN;
    *index = (u32)(code - table->codes.items);
    *out = describe(table, code, address);
    return code == found.after ? JIT_LATER : JIT_NAMED;
}
