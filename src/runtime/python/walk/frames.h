// The steps that follow the frames of one thread state.
#pragma once

#include "runtime/python/walk/memo.h"

// The chain makes no sense from here on. That is normal for a moment in an entry that has published
// its cframe and not yet filled it, so the merge gets to decide about the innermost one.
walk_inline enum managed_step python_chain_broken(struct python_walk *walk,
                                                  const struct python_layout *layout)
{
    if (layout->chain == PYTHON_CHAIN_CFRAMES && walk->innermost) {
        walk->entry_kind = MANAGED_VOID_ENTRY;
        walk->phase = PYTHON_PHASE_MARKER;
    } else {
        walk->common.outcome.end = MANAGED_END_UNREADABLE;
        walk->phase = PYTHON_PHASE_DONE;
    }
    return STEP_AGAIN;
}

// Begins the entry at `walk->cframe`, whose contents are in `walk->outer`. It ends where the frames
// of the next one begin.
walk_inline void python_step_entry(struct python_walk *walk, struct walk_port *port,
                                   const struct python_layout *layout)
{
    walk->inner = walk->outer;
    walk->frame = walk->inner.frame;
    walk->in_entry = true;
    walk->phase = PYTHON_PHASE_FRAME;
    if (!python_cframe_read(port, layout, walk->inner.previous, &walk->outer)) {
        walk->common.outcome.end = MANAGED_END_UNREADABLE;
        walk->phase = PYTHON_PHASE_DONE;
    }
}

walk_inline enum managed_step python_yield_marker(struct python_walk *walk, u64 address, u16 kind,
                                                  struct managed_frame *out)
{
    *out = (struct managed_frame){ .id = address, .kind = kind };
    walk->innermost = walk->in_entry = false;
    return STEP_FRAME;
}

walk_inline enum managed_step python_step_marker(struct python_walk *walk, struct walk_port *port,
                                                 const struct python_layout *layout,
                                                 struct managed_frame *out)
{
    python_yield_marker(walk, walk->cframe, walk->entry_kind, out);
    if (layout->chain != PYTHON_CHAIN_CFRAMES) {
        walk->cframe = 0;
        walk->phase = PYTHON_PHASE_FRAME;
    } else if (walk->outer.frame) {
        walk->cframe = walk->inner.previous;
        python_step_entry(walk, port, layout);
    } else {
        walk->phase = PYTHON_PHASE_INTERPRETER;
    }
    return STEP_FRAME;
}

walk_inline struct python_code *python_code_slot(struct python_walk *walk, u64 address)
{
    return &walk->codes[hash_word(0, address) % PYTHON_KNOWN_CODES];
}

// 0 if there is no code object at that address. One that has been freed has size 0.
walk_shared int python_code_read(struct python_walk *walk, struct walk_port *port,
                                 const struct python_layout *layout, u64 address)
{
    if (!walk || !port || !layout)
        return 0;
    struct python_code_reader *reader = &walk->reader;
    const union struct_copy *object =
        port_view(port, PORT_HEAP_CODE, address, &reader->code, layout->code_size);
    if (!object || !python_code_has_type(reader, port, layout, object, &walk->code_type))
        return 0;
    struct python_code *code = python_code_slot(walk, address);
    code->address = address;
    code->copies = field_u64(object, layout->code_copies);
    code->size = 2 * field_u32(object, layout->object_length);
    code->first_traceable = 2 * field_u32(object, layout->code_first_traceable);
    if (python_code_is_freed(object, layout, address))
        code->size = 0;
    code->fingerprint = python_code_fingerprint(reader, port, layout, object);
    return 1;
}

// NULL if there is none.
walk_inline const struct python_code *python_code_at(struct python_walk *walk,
                                                     struct walk_port *port,
                                                     const struct python_layout *layout,
                                                     u64 address)
{
    struct python_code *code = python_code_slot(walk, address);
    if (code->address == address)
        return address ? code : 0;
    if (python_memo_find(walk, port, address, code)) {
        code->address = address;
        return code;
    }
    if (!python_code_read(walk, port, layout, address))
        return 0;
    python_memo_keep(walk, port, code);
    return code;
}

// The fields of a frame that the walk uses.
struct python_frame_fields {
    u64 code;
    u64 previous;
    u64 position;
    u64 owner;
};

// Frame objects are scattered, while later frames lie together on the data stack.
walk_inline bool python_frame_read(struct python_walk *walk, struct walk_port *port,
                                   const struct python_layout *layout,
                                   struct python_frame_fields *out)
{
    u64 frame = walk->frame;
    if (layout->chain == PYTHON_CHAIN_OBJECTS) {
        if (!port_read(port, frame, &walk->copy, layout->frame_size))
            return false;
        out->code = field_u64(&walk->copy, layout->frame_code);
        out->previous = field_u64(&walk->copy, layout->frame_previous);
        out->position = field_u32(&walk->copy, layout->frame_position);
        out->owner = 0;
        return true;
    }
    if (frame & 7 || !port_read_word(port, frame + (layout->frame_owner & ~7U), &out->owner) ||
        !port_read_word(port, frame + layout->frame_position, &out->position) ||
        !port_read_word(port, frame + layout->frame_previous, &out->previous) ||
        !port_read_word(port, frame + layout->frame_code, &out->code))
        return false;
    out->owner = out->owner >> 8 * (layout->frame_owner & 7) & 0xff;
    out->code &= ~3ULL; // Tag bits, from 3.14.
    return out->owner <= PYTHON_OWNER_LAST;
}

// While throw() runs a generator's delegate, it links the suspended generator into the chain, with
// no entry of its own. A frame also looks suspended to a trace function, and just before it runs.
walk_inline bool python_frame_is_suspended(const struct python_walk *walk,
                                           const struct python_layout *layout, s32 position)
{
    return layout->frame_status &&
           walk->copy.bytes[layout->frame_status] != layout->frame_running && position >= 0 &&
           !walk->tracing;
}

// How many bytes into its bytecode the frame is. Negative before the first instruction.
walk_inline s64 python_frame_offset(struct python_walk *walk, struct walk_port *port,
                                    const struct python_layout *layout,
                                    const struct python_code *code, u64 frame, u64 instruction)
{
    u64 offset = instruction - (code->address + layout->code_size);
    if (offset < code->size || !layout->code_copies)
        return (s64)offset;
    if (!port_read(port, frame + layout->frame_copy, &walk->word, 8) ||
        !port_read(port, code->copies + layout->copies_items + 8 * (walk->word & 0xffffffff),
                   &walk->word, 8))
        return (s64)offset;
    return (s64)(instruction - walk->word);
}

walk_inline enum managed_step python_step_frame(struct python_walk *walk, struct walk_port *port,
                                                const struct python_layout *layout,
                                                struct managed_frame *out)
{
    u64 frame = walk->frame;
    if (!frame || frame == walk->base_frame) {
        if (walk->in_entry)
            return python_chain_broken(walk, layout);
        walk->phase = PYTHON_PHASE_INTERPRETER;
        return STEP_AGAIN;
    }
    struct python_frame_fields fields;
    if (!python_frame_read(walk, port, layout, &fields) || fields.previous == frame)
        return python_chain_broken(walk, layout);
    walk->frame = fields.previous;
    walk->in_entry = true;
    walk->entry_kind = MANAGED_ENTRY;
    if (layout->chain == PYTHON_CHAIN_CFRAMES && fields.previous == walk->outer.frame)
        walk->phase = PYTHON_PHASE_MARKER;
    if (fields.owner >= PYTHON_OWNER_SHIM) {
        if (layout->chain == PYTHON_CHAIN_SHIMS)
            return python_yield_marker(walk, frame, MANAGED_ENTRY, out);
        // In 3.12 the shim ends its entry, and may be the last thing to be linked.
        return walk->phase == PYTHON_PHASE_MARKER ? STEP_AGAIN : python_chain_broken(walk, layout);
    }

    const struct python_code *code = python_code_at(walk, port, layout, fields.code);
    if (!code)
        return python_chain_broken(walk, layout);
    s64 offset = (s32)fields.position;
    if (layout->chain == PYTHON_CHAIN_OBJECTS) {
        if (!python_frame_is_suspended(walk, layout, (s32)offset))
            walk->phase = PYTHON_PHASE_MARKER;
        else if (walk->innermost && walk->frame)
            return STEP_AGAIN; // The merge allows for an innermost eval frame without it.
        offset = (s64)((u64)offset << (layout->position_shift & 1));
    } else {
        // 3.11 clears a frame, and may free its code, before it takes the frame off the chain.
        if (!code->size)
            return STEP_AGAIN;
        offset = python_frame_offset(walk, port, layout, code, frame, fields.position);
        if (offset < -2 || offset > code->size)
            return python_chain_broken(walk, layout);
        // Python itself shows no frame that has not started, and its trampolines never do.
        if (offset < code->first_traceable && fields.owner != PYTHON_OWNER_GENERATOR)
            return STEP_AGAIN;
    }
    walk->common.frame_address = frame;
    *out = (struct managed_frame){
        .id = fields.code,
        .cookie = code->fingerprint,
        .position = (s32)offset,
        .kind = MANAGED_CODE,
    };
    return STEP_FRAME;
}
