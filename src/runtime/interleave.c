// Each entry into the interpreter is one native frame of the eval function, and runs one or more
// managed frames. An entry's anchor lies in its native frame. Where a runtime has no anchors, the
// entries are counted off. Either way every eval frame must get an entry, except that the innermost
// one may not have published its own yet, or may have withdrawn it already.
#include "runtime/interleave.h"

#include <string.h>

// An eval frame is far smaller. A larger step between two frames is one from stack to stack.
enum { MAX_EVAL_FRAME_SIZE = 64 << 10 };

// An eval frame without an entry is in its prologue or epilogue, which call next to nothing.
enum { MAX_UNPUBLISHED_DEPTH = 2 };

// A fiber's first function has a small frame, right at the top of its stack.
enum { MAX_ROOT_FRAME_SIZE = 128 };

// What is left of a thread's stack beyond a walk that broke off.
enum { MAX_UNWALKED_SIZE = 1 << 20 };

// This spares most look-ups of an address's function.
enum { MAX_BODY_SIZE = 64 << 10 };

struct merge {
    struct runtime *runtime;
    const struct merge_input *stacks;
    const struct managed_frame *managed;
    struct managed_outcome outcome;
    struct interleaving *out;
    bool by_anchor;
    bool managed_whole;
    size_t entry_count; // Without the one that a MANAGED_STACK_TOP ends, which has no eval frame.
    size_t next;        // The first entry that has not been placed.
    size_t end;         // The native frames from here on belong to another fiber.
    // Where a frame goes that native code has called, if its own native frame is not found: inside
    // the interpreter's outermost frame so far, and outside all managed ones.
    size_t callee_at;
    u16 last_spares; // As in an entry, for the eval frames outside all of them.
};

static enum native_role role_of(const struct merge *merge, size_t index)
{
    return merge->out->roles.items[index];
}

static bool is_eval(const struct merge *merge, size_t index)
{
    return role_of(merge, index) == NATIVE_EVAL;
}

static bool is_interpreter(const struct merge *merge, size_t index)
{
    u64 address = merge->stacks->native[index].address;
    return address >= merge->runtime->config.text_start &&
           address < merge->runtime->config.text_end;
}

static bool switches_stacks(const struct merge *merge, size_t index)
{
    const struct merge_input *stacks = merge->stacks;
    const struct runtime_ops *ops = merge->runtime->ops;
    return ops->switches_stacks && !is_interpreter(merge, index) &&
           ops->switches_stacks(stacks->path_at(stacks->context, stacks->native[index].address));
}

static bool holds_anchor(const struct merge *merge, size_t index, u64 anchor)
{
    const struct native_frame *frame = &merge->stacks->native[index];
    return index + 1 < merge->stacks->native_count && anchor >= frame->sp && anchor < frame[1].sp &&
           frame[1].sp - frame->sp <= MAX_EVAL_FRAME_SIZE && is_interpreter(merge, index);
}

static int compare_anchors(const void *a, const void *b)
{
    return compare_u64(((const struct interpreter_entry *)a)->anchor,
                       ((const struct interpreter_entry *)b)->anchor);
}

static bool ends_entry(u16 kind)
{
    return kind == MANAGED_ENTRY || kind == MANAGED_VOID_ENTRY || kind == MANAGED_EARLY_ENTRY ||
           kind == MANAGED_STACK_TOP || kind == MANAGED_RESUMERS;
}

static bool ends_in(const struct merge *merge, enum managed_kind kind)
{
    return merge->out->entries.count && vector_last(&merge->out->entries).kind == kind;
}

static bool is_pushing(const struct merge *merge)
{
    struct runtime *runtime = merge->runtime;
    return merge->stacks->native_count && runtime->ops->is_pushing &&
           runtime->ops->is_pushing(runtime, merge->stacks->native[0].address);
}

static void split_entries(struct merge *merge)
{
    __typeof__(merge->out->entries) *entries = &merge->out->entries;
    entries->count = 0;
    bool in_order = true;
    u32 first = 0, bodies_end = 0;
    u16 spares = 0;
    for (u32 i = 0; i < merge->outcome.frame_count; i++) {
        const struct managed_frame *frame = &merge->managed[i];
        if (frame->kind == MANAGED_NATIVE_BODY)
            bodies_end = i + 1;
        if (frame->kind == MANAGED_SPARE_EVAL && i == first) {
            spares++;
            first++;
        }
        if (frame->kind == MANAGED_UNSURE && is_pushing(merge)) {
            entries->count = bodies_end = 0;
            first = i + 1;
        }
        if (!ends_entry(frame->kind))
            continue;
        u32 count = frame->kind == MANAGED_VOID_ENTRY ? 0 : i - first;
        in_order &= !entries->count || vector_last(entries).anchor < frame->id;
        vector_push(entries, (struct interpreter_entry){ first, count, frame->id, bodies_end,
                                                         frame->kind, spares });
        first = i + 1;
        spares = 0;
    }
    merge->last_spares = spares;
    // The walk goes through the interpreters from the newest, which need not be the innermost.
    if (merge->by_anchor && !in_order)
        vector_sort(entries, compare_anchors);
    // Frames that lead to no anchor are true only if the walk had no room to go on.
    if (first < merge->outcome.frame_count && merge->outcome.end == MANAGED_END_TOO_DEEP)
        vector_push(entries, (struct interpreter_entry){ first, merge->outcome.frame_count - first,
                                                         0, bodies_end, MANAGED_ENTRY, 0 });
    merge->entry_count =
        entries->count - (ends_in(merge, MANAGED_STACK_TOP) || ends_in(merge, MANAGED_RESUMERS));
}

static u16 *spares_before(struct merge *merge, size_t entry)
{
    return entry < merge->out->entries.count ? &merge->out->entries.items[entry].spares
                                             : &merge->last_spares;
}

// Keeps as many spares as it takes to give every eval frame a place, and takes them off the count.
// It fails if they could be at several places outside the innermost entry.
static bool choose_spares(struct merge *merge, size_t *eval_count, bool whole)
{
    bool has_surplus = whole && merge->managed_whole && *eval_count > merge->entry_count;
    size_t kept = 0, surplus = has_surplus ? *eval_count - merge->entry_count : 0;
    size_t outer_places = 0;
    for (size_t i = 1; i <= merge->out->entries.count; i++)
        outer_places += *spares_before(merge, i) != 0;
    if (surplus && surplus < outer_places)
        return false;
    for (size_t i = merge->out->entries.count + 1; i--;) {
        u16 *spares = spares_before(merge, i);
        *spares = (u16)min_u64(*spares, surplus - kept);
        kept += *spares;
    }
    *eval_count -= kept;
    return true;
}

static void insert_frame(merged_frames *frames, size_t at, struct merged_frame frame)
{
    vector_push(frames, frame);
    if (at + 1 == frames->count)
        return;
    memmove(&frames->items[at + 1], &frames->items[at], (frames->count - 1 - at) * sizeof(frame));
    frames->items[at] = frame;
}

// Takes the next entry's frames up to the index `end` off it, and puts them at `at`.
static void place_frames(struct merge *merge, u32 end, size_t at)
{
    struct interpreter_entry *entry = &merge->out->entries.items[merge->next];
    for (; entry->first < end; entry->first++, entry->count--) {
        struct merged_frame frame = { MERGED_MANAGED, merge->outcome.runtime, entry->first };
        if (merge->managed[entry->first].kind == MANAGED_CODE)
            insert_frame(&merge->out->frames, at++, frame);
    }
    merge->callee_at = at;
}

static void place_entry(struct merge *merge, size_t at)
{
    const struct interpreter_entry *entry = &merge->out->entries.items[merge->next];
    place_frames(merge, entry->first + entry->count, at);
    merge->next++;
}

// Places the frame, if any, whose body is the native frame at `index`, and those inside of it.
static bool place_body(struct merge *merge, size_t index)
{
    if (merge->next == merge->out->entries.count)
        return false;
    const struct merge_input *stacks = merge->stacks;
    const struct interpreter_entry *entry = &merge->out->entries.items[merge->next];
    u64 address = stacks->native[index].address;
    for (u32 i = entry->first + 1; entry->count && i < entry->bodies_end; i++) {
        const struct managed_frame *body = &merge->managed[i];
        if (body->kind != MANAGED_NATIVE_BODY || address - body->id >= MAX_BODY_SIZE ||
            stacks->function_at(stacks->context, address) != body->id)
            continue;
        place_frames(merge, i - 1, merge->callee_at);
        place_frames(merge, i + 1, merge->out->frames.count);
        return true;
    }
    return false;
}

static void place_native(struct merge *merge, size_t index)
{
    vector_push(&merge->out->frames, (struct merged_frame){ MERGED_NATIVE, 0, (u32)index });
    if (role_of(merge, index) == NATIVE_COLLECTOR &&
        !(index + 1 < merge->stacks->native_count && role_of(merge, index + 1) == NATIVE_COLLECTOR))
        vector_push(&merge->out->frames, (struct merged_frame){ MERGED_COLLECTOR, 0, 0 });
}

// Whether that native frame is the one at which the runtime says that the stack begins. Any beyond
// it are left out even if the walk has them, since not every engine's copy of the stack reaches
// them: the frame may hold a whole stack of the interpreter's.
static bool is_stack_top(const struct merge *merge, size_t index)
{
    if (!ends_in(merge, MANAGED_STACK_TOP))
        return false;
    const struct native_frame *frame = &merge->stacks->native[index];
    u64 top = vector_last(&merge->out->entries).anchor;
    return top - frame->sp <= MAX_ROOT_FRAME_SIZE && is_interpreter(merge, index) &&
           (index + 1 == merge->stacks->native_count || frame[1].sp > top);
}

// A fiber's stack begins with the switching library's call into the interpreter. What lies above
// is the stack of some other fiber, or what is left of it.
static size_t find_own_root(const struct merge *merge, size_t *eval_count)
{
    *eval_count = 0;
    for (size_t i = 0; i < merge->stacks->native_count; i++) {
        if (is_eval(merge, i))
            ++*eval_count;
        else if ((*eval_count && switches_stacks(merge, i)) || is_stack_top(merge, i))
            return i + 1;
    }
    return 0;
}

// Whether the innermost eval frame, at `index`, has no entry.
static bool is_unpublished(const struct merge *merge, size_t index, size_t eval_count, bool whole)
{
    const struct interpreter_entry *entries = merge->out->entries.items;
    size_t entry_count = merge->entry_count;
    if (index > (size_t)MAX_UNPUBLISHED_DEPTH + merge->runtime->extra_epilogue_depth || merge->next)
        return false;
    if (merge->by_anchor || !entry_count)
        return entry_count || merge->managed_whole;
    if (whole && merge->managed_whole)
        return eval_count == entry_count + 1;
    // There is nothing to count up to. But an entry that is in a native function has more frames
    // inside its eval frame than one, and the innermost entry may have an anchor all the same.
    if (entries[0].bodies_end)
        return index < MAX_UNPUBLISHED_DEPTH;
    return entries[0].anchor && index + 1 < merge->stacks->native_count &&
           !holds_anchor(merge, index, entries[0].anchor);
}

// Whether the next entry is that of the native frame at `index`.
static bool entry_fits(const struct merge *merge, size_t index)
{
    if (merge->next == merge->entry_count)
        return false;
    const struct interpreter_entry *entry = &merge->out->entries.items[merge->next];
    if (entry->kind == MANAGED_VOID_ENTRY && index > MAX_UNPUBLISHED_DEPTH)
        return false;
    if (!merge->by_anchor || !entry->anchor)
        return is_eval(merge, index);
    if (index + 1 == merge->stacks->native_count)
        return is_eval(merge, index) && entry->anchor >= merge->stacks->native[index].sp;
    return holds_anchor(merge, index, entry->anchor);
}

// Eval frames may be among those that are missing at `index`.
static void place_in_gap(struct merge *merge, size_t index)
{
    const struct native_frame *gap = &merge->stacks->native[index];
    if (gap->address != MISSING_FRAMES || index + 1 == merge->stacks->native_count)
        return;
    while (merge->by_anchor && merge->next < merge->entry_count) {
        const struct interpreter_entry *entry = &merge->out->entries.items[merge->next];
        if (entry->kind == MANAGED_VOID_ENTRY || entry->anchor - gap->sp >= gap[1].sp - gap->sp)
            return;
        place_entry(merge, merge->out->frames.count);
    }
}

// Places the native frames up to `merge->end`, and returns how many it could.
static size_t interleave(struct merge *merge, size_t eval_count, bool whole)
{
    bool innermost = true;
    for (size_t i = 0; i < merge->end; i++) {
        bool eval = is_eval(merge, i);
        if (eval && *spares_before(merge, merge->next)) {
            --*spares_before(merge, merge->next);
            eval = innermost = false;
        }
        bool may_lack_entry = eval && innermost && is_unpublished(merge, i, eval_count, whole);
        bool has_entry = (merge->by_anchor || (eval && !may_lack_entry)) && entry_fits(merge, i);
        if (eval && !has_entry && !may_lack_entry)
            return i;
        innermost &= !eval;
        // The eval frame goes inside: what is inlined into it works for the innermost managed
        // frame.
        size_t native_at = merge->out->frames.count;
        place_native(merge, i);
        if (has_entry)
            place_entry(merge, merge->out->frames.count);
        else if (!place_body(merge, i) && is_interpreter(merge, i))
            merge->callee_at = native_at;
        place_in_gap(merge, i);
        if (eval && !merge->managed_whole && merge->next == merge->entry_count)
            return i;
    }
    return merge->end;
}

static size_t count_inside_eval(const struct merge *merge)
{
    size_t count = 0;
    while (count < merge->stacks->native_count && !is_eval(merge, count))
        count++;
    return count;
}

static void keep_only_native(struct merge *merge, size_t count)
{
    merge->out->frames.count = merge->out->unplaced = 0;
    for (size_t i = 0; i < count; i++)
        place_native(merge, i);
}

static void place_beyond_native(struct merge *merge)
{
    size_t at = merge->out->frames.count;
    place_entry(merge, at);
    merge->out->unplaced += merge->out->frames.count - at;
}

// Whether the managed frames are this thread's and sound, whatever the native walk says. Anchors
// show that by lying in its stack. Without them, a gap must explain why the count is off.
static bool stands_alone(const struct merge *merge)
{
    const struct merge_input *stacks = merge->stacks;
    const struct interpreter_entry *entries = merge->out->entries.items;
    if (!merge->managed_whole || !stacks->native_count)
        return false;
    bool has_gap = false;
    for (size_t i = 0; i < stacks->native_count; i++)
        has_gap |= stacks->native[i].address == MISSING_FRAMES;
    u64 start = stacks->native[0].sp;
    u64 size = stacks->native_whole ? stacks->native[stacks->native_count - 1].sp - start
                                    : MAX_UNWALKED_SIZE;
    for (size_t i = 0; i < merge->entry_count; i++) {
        if (entries[i].kind == MANAGED_VOID_ENTRY ||
            (merge->by_anchor ? entries[i].anchor - start >= size : !has_gap))
            return false;
    }
    return merge->by_anchor || has_gap;
}

// Keeps the native frames that are inside of all managed ones.
static enum merge_result give_up(struct merge *merge)
{
    split_entries(merge);
    size_t count = count_inside_eval(merge);
    bool keeps_managed = stands_alone(merge) && merge->entry_count;
    const struct native_frame *native = merge->stacks->native;
    for (size_t i = 0; keeps_managed && i < count; i++) {
        if (native[i].address == MISSING_FRAMES)
            count = i + 1;
        else if (merge->by_anchor && native[i].sp > merge->out->entries.items[0].anchor)
            count = i;
    }
    keep_only_native(merge, count);
    for (merge->next = 0; keeps_managed && merge->next < merge->out->entries.count;)
        place_beyond_native(merge);
    return MERGE_MISMATCH;
}

// The frames up to where the switching library was entered, if that is inside every eval frame.
static size_t count_in_switch(const struct merge *merge)
{
    size_t limit = count_inside_eval(merge), count = 0;
    for (size_t i = 0; i < limit; i++) {
        if (switches_stacks(merge, i))
            count = i + 1;
        else if (count)
            break;
    }
    return count;
}

// The native walk broke off, and the managed frames beyond are still worth having.
static enum merge_result place_rest(struct merge *merge)
{
    const struct merge_input *stacks = merge->stacks;
    u64 outermost_sp = stacks->native_count ? stacks->native[stacks->native_count - 1].sp : 0;
    while (merge->next < merge->out->entries.count) {
        const struct interpreter_entry *entry = &merge->out->entries.items[merge->next];
        if (entry->kind == MANAGED_VOID_ENTRY ||
            (merge->by_anchor && entry->anchor && entry->anchor < outermost_sp))
            return give_up(merge);
        place_beyond_native(merge);
    }
    return merge->managed_whole ? MERGE_OK : MERGE_CUT;
}

// Whether the innermost entry has no eval frame yet. Where there is nothing to count up to, that is
// so if its frame has not begun, while the innermost eval frame has called further.
static bool is_unentered(const struct merge *merge, size_t eval_count, bool whole)
{
    const struct interpreter_entry *entry = merge->out->entries.items;
    if (!merge->entry_count || entry->kind != MANAGED_EARLY_ENTRY)
        return false;
    if (whole && merge->managed_whole)
        return merge->entry_count == eval_count + 1;
    return eval_count && entry->count == 1 && merge->managed[entry->first].position <= 0 &&
           count_inside_eval(merge) >= MAX_UNPUBLISHED_DEPTH;
}

static enum merge_result merge_entries(struct merge *merge)
{
    if (merge->stacks->native_count && role_of(merge, 0) == NATIVE_RELINKS) {
        keep_only_native(merge, count_inside_eval(merge));
        return MERGE_MISMATCH;
    }
    size_t eval_count;
    size_t own_root = find_own_root(merge, &eval_count);
    bool whole = own_root || merge->stacks->native_whole;
    merge->end = own_root ? own_root : merge->stacks->native_count;
    merge->next = is_unentered(merge, eval_count, whole);
    size_t without_spares = eval_count;
    if (!choose_spares(merge, &without_spares, whole))
        return give_up(merge);
    size_t placed = interleave(merge, without_spares, whole);
    bool entries_left = merge->next < merge->entry_count;

    if (!entries_left && !merge->managed_whole && (eval_count || merge->next))
        return MERGE_CUT;
    if (placed < merge->end || (entries_left && whole))
        return give_up(merge);
    if (merge->next < merge->out->entries.count) {
        if (!whole)
            return place_rest(merge);
        place_entry(merge,
                    ends_in(merge, MANAGED_RESUMERS) ? merge->out->frames.count : merge->callee_at);
    }
    return own_root ? MERGE_OWN_ROOT : MERGE_OK;
}

// Halfway through a switch, the stack and the managed frames belong to no one fiber.
static enum merge_result allow_for_switch(struct merge *merge, enum merge_result result)
{
    for (size_t i = 0; i < merge->stacks->native_count && !is_eval(merge, i); i++) {
        if (role_of(merge, i) == NATIVE_SWITCH) {
            keep_only_native(merge, i + 1);
            return MERGE_OWN_ROOT;
        }
    }
    if (result == MERGE_OWN_ROOT || (result == MERGE_OK && merge->stacks->native_whole))
        return result;
    size_t in_switch = count_in_switch(merge);
    if (!in_switch)
        return result;
    keep_only_native(merge, in_switch);
    return MERGE_OWN_ROOT;
}

static void place_collector(struct merge *merge)
{
    merged_frames *frames = &merge->out->frames;
    size_t placed = frames->count - merge->out->unplaced, at = 0;
    while (at < placed && frames->items[at].kind == MERGED_NATIVE &&
           !is_interpreter(merge, frames->items[at].index))
        at++;
    merge->out->unplaced += at == placed;
    struct runtime *runtime = merge->runtime;
    for (size_t i = at;
         runtime->ops->is_in_collector && i < placed && frames->items[i].kind == MERGED_NATIVE;
         i++) {
        if (runtime->ops->is_in_collector(runtime,
                                          merge->stacks->native[frames->items[i].index].address))
            at = i + 1;
    }
    insert_frame(frames, at, (struct merged_frame){ MERGED_COLLECTOR, 0, 0 });
}

// Some frames get their role from their caller's.
static void find_roles(struct merge *merge)
{
    const struct merge_input *stacks = merge->stacks;
    struct runtime *runtime = merge->runtime;
    vector_resize(&merge->out->roles, stacks->native_count);
    enum native_role caller = NATIVE_PLAIN;
    for (size_t i = stacks->native_count; i--;) {
        u64 address = stacks->native[i].address;
        enum native_role role = NATIVE_PLAIN;
        if (is_interpreter(merge, i))
            role = runtime->ops->classify(runtime, address);
        else if (caller == NATIVE_CALLS_EVAL && address != MISSING_FRAMES &&
                 !*stacks->path_at(stacks->context, address))
            role = NATIVE_EVAL;
        if (role == NATIVE_EVAL && caller == NATIVE_NESTS_EVAL)
            role = NATIVE_PLAIN;
        merge->out->roles.items[i] = (u8)role;
        caller = role;
    }
}

enum merge_result interleave_frames(struct runtime *runtime, const struct merge_input *stacks,
                                    const struct managed_frame *managed,
                                    struct managed_outcome outcome, struct interleaving *out)
{
    struct merge merge = {
        .runtime = runtime,
        .managed = managed,
        .outcome = outcome,
        .stacks = stacks,
        .out = out,
        .by_anchor = runtime->has_anchors,
        .managed_whole = outcome.end == MANAGED_END_ROOT,
    };
    out->frames.count = out->unplaced = 0;
    find_roles(&merge);
    split_entries(&merge);
    enum merge_result result = allow_for_switch(&merge, merge_entries(&merge));
    if (outcome.frame_count && managed[0].kind == MANAGED_COLLECTOR)
        place_collector(&merge);
    return result;
}

void interleaving_free(struct interleaving *interleaving)
{
    vector_free(&interleaving->frames);
    vector_free(&interleaving->entries);
    vector_free(&interleaving->roles);
}
