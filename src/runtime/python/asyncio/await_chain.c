// Follows a task from its coroutine through all that awaits, to the future that it waits for.
#include <string.h>

#include "runtime/python/asyncio/internal.h"
#include "runtime/python/asyncio/roles.h"
#include "runtime/python/walk/frames.h"

enum { MAX_CHAIN_LENGTH = 2 * FRAME_LIMIT, MAX_SLOTS = 1 << 16, SLOT_TAGS = 3 };

// The argument of the RESUME after a yield is at least this if the yield is part of an await.
enum { RESUME_AFTER_DELEGATING = 2 };

// The object of a coroutine or a generator, as far as it matters here. It has no padding.
struct link {
    u64 code, instruction;
    u64 awaited; // 0 at a plain yield.
    u32 slot_count;
    s32 state;
};

// What look->codes has for the address of a code object. Size 0 means that there is none.
struct known_code {
    struct python_code code;
    u32 role;
};

static const struct known_code *code_at(struct look *look, u64 address)
{
    if (!look->codes.key_size)
        look->codes = map_of(u64, struct known_code);
    bool added;
    struct known_code *known = map_insert(&look->codes, &address, &added);
    if (!added)
        return known;
    struct walk_port port = { .memory = look->cached.memory };
    const struct python_code *code =
        python_code_at(&look->walk, &port, &look->row->layout, address);
    struct managed_frame frame = { address, code ? code->fingerprint : 0, -1, MANAGED_CODE, 0 };
    struct managed_symbol name;
    if (code && python_symbolize(&look->python->common, look->cached.memory, &frame, &name))
        *known = (struct known_code){ *code, asyncio_role_of(name.name, name.file) };
    return known;
}

static bool is_delegating(const struct python_heap *heap, enum object_kind kind,
                          const struct link *link)
{
    const struct python_awaits *awaits = &heap->row->awaits;
    if (link->state != awaits->delegating)
        return false;
    if (kind == OBJECT_COROUTINE || awaits->delegating != awaits->suspended)
        return true;
    u8 argument = 0;
    return memory_read(heap->memory, link->instruction + 3, &argument, 1) &&
           argument >= RESUME_AFTER_DELEGATING;
}

static bool read_link(const struct python_heap *heap, u64 object, enum object_kind kind,
                      struct link *out)
{
    const struct python_row *row = heap->row;
    u8 frame = (u8)row->awaits.generator_frame;
    u8 top = frame + (u8)row->awaits.frame_top;
    u64 slots = object + frame + row->inside.frame_locals;
    union struct_copy copy;
    if (!memory_read(heap->memory, object, &copy, slots - object))
        return false;
    *out = (struct link){
        .code = field_u64(&copy, frame + row->layout.frame_code) & ~(u64)SLOT_TAGS,
        .instruction = field_u64(&copy, frame + row->layout.frame_position),
        .state = copy.bytes[row->awaits.generator_state],
    };
    out->state -= out->state > INT8_MAX ? 256 : 0;
    if (out->state != row->awaits.suspended && out->state != row->awaits.delegating)
        return true;

    u64 count = row->minor >= 14 ? (field_u64(&copy, top) - slots) / 8 : field_u32(&copy, top);
    if (count > MAX_SLOTS)
        return false;
    out->slot_count = (u32)count;
    if (!is_delegating(heap, kind, out))
        return true;
    // From 3.15 an index, which is no object, may lie on top of it.
    u64 operands[2];
    if (!count || !memory_read(heap->memory, slots + 8 * count - 16, operands, sizeof(operands)))
        return false;
    bool is_object = operands[1] > SLOT_TAGS && (operands[1] & SLOT_TAGS) != SLOT_TAGS;
    out->awaited = operands[is_object || row->minor < 15] & ~(u64)SLOT_TAGS;
    return out->awaited != 0;
}

static bool add_frame(struct look *look, u64 object, const struct link *link, struct chain *chain)
{
    const struct known_code *known = code_at(look, link->code);
    u64 place = object + look->row->awaits.generator_frame;
    struct walk_port port = { .memory = look->cached.memory };
    s64 offset = -1;
    if (!known->code.size)
        return false;
    if (chain->state == TASK_SUSPENDED) {
        offset = python_frame_offset(&look->walk, &port, &look->row->layout, &known->code, place,
                                     link->instruction);
        if (offset < 0 || offset >= known->code.size)
            return false;
    }
    vector_push(&look->out->frames, (struct managed_frame){ link->code, known->code.fingerprint,
                                                            (s32)offset, MANAGED_CODE, 0 });
    vector_push(&look->frames, (struct frame_details){ place + look->row->inside.frame_locals,
                                                       link->slot_count, known->role });
    chain->frame_count++;
    chain->details.hash = hash_word(chain->details.hash, known->code.fingerprint + (u64)offset);
    return true;
}

// Only the task's own coroutine may be other than suspended.
static bool settle_state(const struct python_awaits *awaits, const struct link *link,
                         struct chain *chain)
{
    if (link->state == awaits->suspended || link->state == awaits->delegating)
        return true;
    chain->state = link->state == awaits->created ? TASK_NOT_STARTED : TASK_RUNNING;
    return !chain->frame_count &&
           (link->state == awaits->created || link->state == awaits->executing);
}

// The frame before the one that is being read.
struct awaiter {
    u64 object;
    enum object_kind kind;
    struct link link;
};

// A finished coroutine's memory goes at once to the next. So what the awaiter pointed at is its own
// only if it still stands at that await now.
static bool has_stayed(struct look *look, const struct python_heap *heap,
                       const struct awaiter *awaiter)
{
    struct link now;
    return heap != &look->present || !awaiter->object ||
           (read_link(heap, awaiter->object, awaiter->kind, &now) &&
            !memcmp(&now, &awaiter->link, sizeof(now)));
}

// The awaiter may have gone round its loop, and be back at the same await. That both have done so
// between each two of five readings is too much of a coincidence.
static bool have_stayed(struct look *look, const struct python_heap *heap,
                        const struct awaiter *awaiter, const struct awaiter *awaited)
{
    return !awaiter->object || (has_stayed(look, heap, awaiter) &&
                                has_stayed(look, heap, awaited) && has_stayed(look, heap, awaiter));
}

static bool follow(struct look *look, const struct python_heap *heap, u64 object,
                   struct chain *chain)
{
    struct awaiter awaiter = { 0 };
    u64 landmark = 0; // Moved on at each power of two, so that a cycle comes back to it.
    for (u32 length = 1; length <= MAX_CHAIN_LENGTH && object != landmark; length++) {
        landmark = length & (length - 1) ? landmark : object;
        enum object_kind kind = asyncio_kind_of(look, heap, object);
        chain->details.hash = hash_word(chain->details.hash, kind);
        if (!look_spend(&look->steps_left, 1) || kind == OBJECT_UNREADABLE)
            return false;
        if (kind == OBJECT_WRAPPER) {
            object = python_read_field(heap, object, look->row->object_size);
            continue;
        }
        if (kind == OBJECT_FUTURE_ITERATOR &&
            python_read_field(heap, object, look->row->object_size) != chain->details.waiter)
            return false;
        if (kind != OBJECT_COROUTINE && kind != OBJECT_GENERATOR)
            return has_stayed(look, heap, &awaiter);

        struct link link;
        if (!read_link(heap, object, kind, &link) ||
            !have_stayed(look, heap, &awaiter, &(struct awaiter){ object, kind, link }) ||
            !settle_state(&look->row->awaits, &link, chain) ||
            !add_frame(look, object, &link, chain))
            return false;
        if (!link.awaited)
            return true;
        awaiter = (struct awaiter){ object, kind, link };
        object = link.awaited;
    }
    return false;
}

bool asyncio_read_chain(struct look *look, const struct python_heap *heap, u64 task,
                        struct chain *out)
{
    struct task_fields fields;
    if (!asyncio_read_task(look, heap, task, &fields))
        return false;
    *out =
        (struct chain){ .first_frame = (u32)look->frames.count, .details.waiter = fields.waiter };
    if (!follow(look, heap, fields.coroutine, out)) {
        asyncio_drop_chain(look, out);
        *out = (struct chain){ .state = TASK_UNREADABLE, .first_frame = out->first_frame };
    }
    return true;
}

void asyncio_drop_chain(struct look *look, const struct chain *chain)
{
    look->frames.count = look->out->frames.count = chain->first_frame;
}
