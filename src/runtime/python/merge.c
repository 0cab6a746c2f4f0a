// Puts a sample's Python frames among its native ones.
//
// Each entry into the interpreter is one native frame of the eval function, and runs one or more
// Python frames. From 3.11 an entry's marker lies in its native frame. Before that the entries are
// counted off. Either way every eval frame must get an entry, except that the innermost one may not
// have published its own yet, or may have withdrawn it already.
#include "runtime/python/internal.h"

// An eval frame is far smaller. A larger step between two frames is one from stack to stack.
enum { MAX_EVAL_FRAME_SIZE = 64 << 10 };

// An eval frame without an entry is in its prologue or epilogue, which call next to nothing.
enum { MAX_UNPUBLISHED_DEPTH = 2 };

struct join {
    struct python *python;
    const struct python_stacks *stacks;
    joined_frames *out;
    bool by_marker;
    bool python_whole;
    size_t next; // The first entry that has not been placed.
    size_t end;  // The native frames from here on belong to another greenlet.
};

static bool is_in(const struct join *join, const code_ranges *ranges, size_t index)
{
    return code_ranges_hold(ranges, join->stacks->native[index].address - join->python->bias);
}

static bool is_eval(const struct join *join, size_t index)
{
    return is_in(join, &join->python->file->eval, index);
}

static bool is_interpreter(const struct join *join, size_t index)
{
    u64 address = join->stacks->native[index].address;
    return address >= join->python->process.text_start && address < join->python->process.text_end;
}

static bool switches_stacks(const struct join *join, size_t index)
{
    const struct python_stacks *stacks = join->stacks;
    return stacks->switches_stacks && !is_interpreter(join, index) &&
           stacks->switches_stacks(stacks->context, stacks->native[index].address);
}

static bool holds_marker(const struct join *join, size_t index, u64 marker)
{
    const struct native_frame *frame = &join->stacks->native[index];
    return index + 1 < join->stacks->native_count && marker >= frame->sp && marker < frame[1].sp &&
           frame[1].sp - frame->sp <= MAX_EVAL_FRAME_SIZE && is_interpreter(join, index);
}

static int compare_markers(const void *a, const void *b)
{
    return compare_u64(((const struct python_entry *)a)->marker,
                       ((const struct python_entry *)b)->marker);
}

static void split_entries(struct join *join)
{
    const struct python_stacks *stacks = join->stacks;
    __typeof__(join->python->entries) *entries = &join->python->entries;
    entries->count = 0;
    bool in_order = true;
    u32 first = 0;
    for (u32 i = 0; i < stacks->python_count; i++) {
        const struct python_frame *marker = &stacks->python[i];
        if (marker->kind != PYTHON_FRAME_MARKER)
            continue;
        bool is_void = marker->position == PYTHON_MARKER_VOID;
        in_order &= !entries->count || vector_last(entries).marker < marker->address;
        vector_push(entries, (struct python_entry){ first, is_void ? 0 : i - first, marker->address,
                                                    is_void });
        first = i + 1;
    }
    // The walk goes through the interpreters from the newest, which need not be the innermost.
    if (join->by_marker && !in_order)
        vector_sort(entries, compare_markers);
    // Frames that lead to no marker are true only if the walk had no room to go on.
    if (first < stacks->python_count && stacks->outcome.end == PYTHON_END_TOO_DEEP)
        vector_push(entries,
                    (struct python_entry){ first, (u32)stacks->python_count - first, 0, false });
}

static void place_entry(struct join *join)
{
    const struct python_entry *entry = &join->python->entries.items[join->next++];
    for (u32 i = 0; i < entry->count; i++)
        vector_push(join->out, (struct joined_frame){ JOINED_PYTHON, entry->first + i });
}

static void place_native(struct join *join, size_t index)
{
    const code_ranges *collector = &join->python->file->collector;
    vector_push(join->out, (struct joined_frame){ JOINED_NATIVE, (u32)index });
    if (is_in(join, collector, index) &&
        !(index + 1 < join->stacks->native_count && is_in(join, collector, index + 1)))
        vector_push(join->out, (struct joined_frame){ JOINED_COLLECTOR, 0 });
}

// A greenlet's stack begins with the switching library's call into the interpreter. What lies above
// is the stack of some other greenlet, or what is left of it.
static size_t find_own_root(const struct join *join, size_t *eval_count)
{
    *eval_count = 0;
    for (size_t i = 0; i < join->stacks->native_count; i++) {
        if (is_eval(join, i))
            ++*eval_count;
        else if (*eval_count && switches_stacks(join, i))
            return i + 1;
    }
    return 0;
}

// Whether the innermost eval frame, at `index`, has no entry.
static bool is_unpublished(const struct join *join, size_t index, size_t eval_count, bool whole)
{
    const struct python_entry *entries = join->python->entries.items;
    size_t entry_count = join->python->entries.count;
    if (index > MAX_UNPUBLISHED_DEPTH)
        return false;
    if (join->by_marker || !entry_count)
        return entry_count || join->python_whole;
    if (whole && join->python_whole)
        return eval_count == entry_count + 1;
    // There is nothing to count up to, but 3.10 has one marker: that of its innermost entry.
    return entries[0].marker && index + 1 < join->stacks->native_count &&
           !holds_marker(join, index, entries[0].marker);
}

// Whether the next entry is that of the native frame at `index`.
static bool entry_fits(const struct join *join, size_t index)
{
    if (join->next == join->python->entries.count)
        return false;
    const struct python_entry *entry = &join->python->entries.items[join->next];
    if (entry->is_void && index > MAX_UNPUBLISHED_DEPTH)
        return false;
    if (!join->by_marker || !entry->marker)
        return is_eval(join, index);
    if (index + 1 == join->stacks->native_count)
        return is_eval(join, index) && entry->marker >= join->stacks->native[index].sp;
    return holds_marker(join, index, entry->marker);
}

// Places the native frames up to `join->end`, and returns how many it could.
static size_t interleave(struct join *join, size_t eval_count, bool whole)
{
    bool innermost = true;
    for (size_t i = 0; i < join->end; i++) {
        bool eval = is_eval(join, i);
        bool may_lack_entry = eval && innermost && is_unpublished(join, i, eval_count, whole);
        bool has_entry = (join->by_marker || !may_lack_entry) && entry_fits(join, i);
        if (eval && !has_entry && !may_lack_entry)
            return i;
        innermost &= !eval;
        // The eval frame goes inside: what is inlined into it works for the innermost Python frame.
        place_native(join, i);
        if (has_entry)
            place_entry(join);
        if (eval && !join->python_whole && join->next == join->python->entries.count)
            return i;
    }
    return join->end;
}

static size_t count_inside_eval(const struct join *join)
{
    size_t count = 0;
    while (count < join->stacks->native_count && !is_eval(join, count))
        count++;
    return count;
}

static void keep_only_native(struct join *join, size_t count)
{
    join->out->count = 0;
    for (size_t i = 0; i < count; i++)
        place_native(join, i);
}

static enum join_result give_up(struct join *join)
{
    keep_only_native(join, count_inside_eval(join));
    return JOIN_MISMATCH;
}

// The frames up to where the switching library was entered, if that is inside every eval frame.
static size_t count_in_switch(const struct join *join)
{
    size_t limit = count_inside_eval(join), count = 0;
    for (size_t i = 0; i < limit; i++) {
        if (switches_stacks(join, i))
            count = i + 1;
        else if (count)
            break;
    }
    return count;
}

// The native walk broke off, and the Python frames beyond are still worth having.
static enum join_result place_rest(struct join *join)
{
    const struct python_stacks *stacks = join->stacks;
    u64 outermost_sp = stacks->native_count ? stacks->native[stacks->native_count - 1].sp : 0;
    while (join->next < join->python->entries.count) {
        const struct python_entry *entry = &join->python->entries.items[join->next];
        if (entry->is_void || (join->by_marker && entry->marker && entry->marker < outermost_sp))
            return give_up(join);
        place_entry(join);
    }
    return join->python_whole ? JOIN_OK : JOIN_CUT;
}

static enum join_result join_entries(struct join *join)
{
    size_t eval_count;
    size_t own_root = find_own_root(join, &eval_count);
    bool whole = own_root || join->stacks->native_whole;
    join->end = own_root ? own_root : join->stacks->native_count;
    size_t placed = interleave(join, eval_count, whole);
    bool entries_left = join->next < join->python->entries.count;

    if (!entries_left && !join->python_whole && (eval_count || join->next))
        return JOIN_CUT;
    if (placed < join->end || (entries_left && whole))
        return give_up(join);
    if (entries_left)
        return place_rest(join);
    return own_root ? JOIN_OWN_ROOT : JOIN_OK;
}

enum join_result python_join(struct python *python, const struct python_stacks *stacks,
                             joined_frames *out)
{
    struct join join = {
        .python = python,
        .stacks = stacks,
        .out = out,
        .by_marker = python->process.layout.chain != PYTHON_CHAIN_OBJECTS,
        .python_whole = stacks->outcome.end == PYTHON_END_ROOT,
    };
    out->count = 0;
    if (!python->file->problem)
        python_find_landmarks(python->file);
    split_entries(&join);
    enum join_result result = join_entries(&join);
    if (result == JOIN_OWN_ROOT || (result == JOIN_OK && stacks->native_whole))
        return result;

    // Halfway through a switch, the stack and the Python frames belong to no one greenlet.
    size_t in_switch = count_in_switch(&join);
    if (!in_switch)
        return result;
    keep_only_native(&join, in_switch);
    return JOIN_OWN_ROOT;
}
