#include "runtime/ruby/line_table.h"

#include "base/cursor.h"
#include "runtime/ruby/walk/types.h"

enum { EVENT_LINE = 1 };

struct entry {
    s32 line;
    u32 events;
};

// 0 if the table ends before it.
static u64 rank_at(struct bytes ranks, u64 position)
{
    if (position < RUBY_DIRECT_RANKS) {
        struct cursor in = cursor_at(ranks, position / RUBY_RANKS_PER_WORD * 8);
        return cursor_u64(&in) >> position % RUBY_RANKS_PER_WORD * 7 & 0x7f;
    }
    u64 block = (position - RUBY_DIRECT_RANKS) / RUBY_BLOCK_POSITIONS;
    u64 bit = (position - RUBY_DIRECT_RANKS) % RUBY_BLOCK_POSITIONS, word = bit / 64;
    struct cursor in =
        cursor_at(ranks, ruby_ranks_size(RUBY_DIRECT_RANKS) + block * RUBY_BLOCK_SIZE);
    u64 rank = (u32)cursor_u64(&in);
    u64 word_ranks = cursor_u64(&in);
    cursor_skip(&in, 8 * word);
    rank += word ? word_ranks >> (word - 1) * 9 & 0x1ff : 0;
    rank += (u64)__builtin_popcountll(cursor_u64(&in) << (63 - bit % 64));
    return in.failed ? 0 : rank;
}

static struct entry entry_of(const struct ruby_lines *lines, const struct ruby_layout *layout,
                             u64 rank)
{
    if (!rank)
        return (struct entry){ 0 };
    struct cursor line = cursor_at(lines->entries, (rank - 1) * layout->line_size);
    struct cursor events = line;
    cursor_skip(&events, layout->line_events);
    return (struct entry){ (s32)cursor_u32(&line), cursor_u32(&events) };
}

// The pc is past the instruction that runs, unless that is one which can call nothing. So an
// innermost frame whose pc is at the start of a statement is taken to be in that statement.
u32 ruby_lines_find(const struct ruby_lines *lines, const struct ruby_layout *layout,
                    const struct managed_frame *frame)
{
    if (frame->position < 0)
        return 0;
    u64 position = (u32)frame->position;
    bool has_ranks = lines->entries.size > layout->line_size;
    u64 rank = has_ranks ? rank_at(lines->ranks, position - (position > 0)) : 1;
    struct entry entry = entry_of(lines, layout, rank);
    if (has_ranks && frame->flags & RUBY_FRAME_INNERMOST) {
        struct entry next = entry_of(lines, layout, rank_at(lines->ranks, position));
        if (next.events & EVENT_LINE)
            entry = next;
    }
    return entry.line > 0 ? (u32)entry.line : 0;
}
