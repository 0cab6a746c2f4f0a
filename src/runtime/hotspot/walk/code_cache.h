// Finds the blob of the code cache that holds an address.
#pragma once

#include "runtime/hotspot/walk/state.h"

enum { HOTSPOT_HOP_LIMIT = 96, HOTSPOT_FREE_SEGMENT = 0xff };

walk_inline void hotspot_read_heap(struct hotspot_stepper *stepper, struct walk_port *port,
                                   const struct hotspot_config *config, u64 address,
                                   struct hotspot_heap *out)
{
    // A VirtualSpace starts with its two bounds.
    port_read(port, address + config->heap_memory, &out->start, 2 * sizeof(u64));
    port_read(port, address + config->heap_segmap, &out->segmap, sizeof(u64));
    port_read(port, address + config->heap_segment_bits, &out->segment_bits, sizeof(u32));
}

// Where the code cache and the interpreter are.
walk_shared int hotspot_describe(struct hotspot_stepper *stepper, struct walk_port *port,
                                 const struct hotspot_config *config)
{
    if (!stepper || !port || !config)
        return 0;
    u64 list = config->heaps, count = 1;
    if (config->has_many_heaps) {
        u64 array = hotspot_read(stepper, port, config->heaps, sizeof(u64));
        count = hotspot_read(stepper, port, array + config->array_length, sizeof(u32));
        list = hotspot_read(stepper, port, array + config->array_data, sizeof(u64));
    }
    __builtin_memset(stepper->heaps, 0, sizeof(stepper->heaps));
    u64 start = ~0ULL, end = 0;
    for (u32 i = 0; i < HOTSPOT_HEAP_LIMIT && i < count; i++) {
        u64 heap = hotspot_read(stepper, port, list + i * sizeof(u64), sizeof(u64));
        hotspot_read_heap(stepper, port, config, heap, &stepper->heaps[i]);
        start = stepper->heaps[i].start < start ? stepper->heaps[i].start : start;
        end = stepper->heaps[i].end > end ? stepper->heaps[i].end : end;
    }
    stepper->code_start = start;
    stepper->code_size = start && start < end ? end - start : 0;
    u64 queue = hotspot_read(stepper, port, config->interpreter, sizeof(u64));
    stepper->interpreter_start = hotspot_read(stepper, port, queue + config->queue_buffer, 8);
    stepper->interpreter_size = hotspot_read(stepper, port, queue + config->queue_limit, 4);
    stepper->call_stub_return = hotspot_read(stepper, port, config->call_stub_return, 8);
    stepper->described_image = 0;
    return 0;
}

// Each segment has a byte that says how many to go back, towards the start of its block. 0 if the
// address is in none.
walk_inline u64 hotspot_find_block(struct hotspot_stepper *stepper, struct walk_port *port,
                                   u64 address)
{
    u32 index = 0;
    for (u32 i = 1; i < HOTSPOT_HEAP_LIMIT; i++)
        index += address - stepper->heaps[i].start < stepper->heaps[i].end - stepper->heaps[i].start
                     ? i
                     : 0;
    const struct hotspot_heap *heap = &stepper->heaps[index % HOTSPOT_HEAP_LIMIT];
    u64 bits = heap->segment_bits % 32;
    u64 segment = (address - heap->start) >> bits;
    u8 *hop = (u8 *)&stepper->word;
    for (u32 i = 0; i < HOTSPOT_HOP_LIMIT; i++) {
        if (!port_read(port, heap->segmap + segment, hop, 1) || *hop == HOTSPOT_FREE_SEGMENT)
            return 0;
        if (!*hop)
            return heap->start + (segment << bits);
        segment -= *hop;
    }
    return 0;
}

walk_inline bool hotspot_read_header(struct hotspot_stepper *stepper, struct walk_port *port,
                                     u64 block, u32 size)
{
    return port_read(port, block, &stepper->header, size % HOTSPOT_HEADER_BYTES);
}

// Of the method whose header has been read. A freed block can keep all of its header but `used`.
walk_inline u64 hotspot_blob_identity(const struct hotspot_stepper *stepper,
                                      const struct hotspot_blob_layout *layout)
{
    return (u64)hotspot_field(stepper, halves, layout->compile_id) << 32 |
           hotspot_field(stepper, halves, layout->size) << 1 |
           hotspot_field(stepper, bytes, layout->used);
}

walk_inline u64 hotspot_deopt_handler(const struct hotspot_stepper *stepper,
                                      const struct hotspot_blob_layout *layout, u64 blob, u32 which)
{
    u16 offset = layout->deopt_handlers[which];
    return layout->handlers_are_addresses ? hotspot_field(stepper, words, offset)
                                          : blob + hotspot_field(stepper, halves, offset);
}

walk_shared int hotspot_find_blob(struct hotspot_stepper *stepper, struct walk_port *port,
                                  const struct hotspot_config *config, u64 pc,
                                  struct hotspot_blob *out)
{
    if (!stepper || !port || !config || !out)
        return 0;
    const struct hotspot_blob_layout *layout = &config->blob;
    u64 block = hotspot_find_block(stepper, port, pc);
    if (!block || !hotspot_read_header(stepper, port, block, layout->common_bytes) ||
        !hotspot_field(stepper, bytes, layout->used))
        return 0;
    out->address = block + layout->start;
    out->name = hotspot_field(stepper, words, layout->name);
    out->size = hotspot_field(stepper, halves, layout->size);
    out->code = layout->code_begin
                    ? hotspot_field(stepper, words, layout->code_begin)
                    : out->address + hotspot_field(stepper, halves, layout->code_offset);
    s32 words = (s32)hotspot_field(stepper, halves, layout->frame_size);
    out->frame_size = words > 0 ? (u32)words * sizeof(u64) : 0;
    out->frame_complete = layout->frame_complete_is_short
                              ? (s16)hotspot_field(stepper, shorts, layout->frame_complete)
                              : (s32)hotspot_field(stepper, halves, layout->frame_complete);
    // The upper half of a longer one is zero.
    out->is_method =
        hotspot_field(stepper, shorts, layout->header_size) == layout->method_header_size;
    out->orig_pc_offset = -1;
    if (pc < out->code || pc - out->address > out->size)
        return 0;
    if (!out->is_method)
        return 1;

    if (!hotspot_read_header(stepper, port, block, layout->method_bytes))
        return 0;
    out->identity = hotspot_blob_identity(stepper, layout);
    out->compile_id = hotspot_field(stepper, halves, layout->compile_id);
    out->stub_offset = hotspot_field(stepper, halves, layout->stub_offset);
    if (pc == hotspot_deopt_handler(stepper, layout, out->address, 0) ||
        pc == hotspot_deopt_handler(stepper, layout, out->address, 1))
        out->orig_pc_offset = (s32)hotspot_field(stepper, halves, layout->orig_pc_offset);
    return 1;
}

// As hotspot_call_target(), for the code before `pc`.
walk_shared u64 hotspot_callee_of(struct hotspot_stepper *stepper, struct walk_port *port, u64 pc)
{
    if (!stepper || !port ||
        !port_read(port, pc - sizeof(stepper->call.before), &stepper->call, sizeof(stepper->call)))
        return 0;
    return hotspot_call_target(&stepper->call, pc);
}

// Whether a frame could begin at `sp` that is returned to at `pc`.
walk_shared int hotspot_is_caller(struct hotspot_stepper *stepper, struct walk_port *port,
                                  const struct hotspot_config *config, u64 pc, u64 sp)
{
    if (!stepper || !port || !config || !hotspot_in_code_cache(stepper, pc))
        return 0;
    if (hotspot_in_interpreter(stepper, pc) || pc == stepper->call_stub_return ||
        pc == stepper->statics[HOTSPOT_RETURN_BARRIER] ||
        pc == stepper->statics[HOTSPOT_ENTRY_RETURN])
        return 1;
    const struct hotspot_blob *blob = &stepper->caller_blob;
    if (!hotspot_find_blob(stepper, port, config, pc, &stepper->caller_blob) ||
        (!hotspot_callee_of(stepper, port, pc) && blob->orig_pc_offset < 0))
        return 0;
    sp += hotspot_pushed_for_call(&stepper->call);
    return !blob->is_method ||
           (!hotspot_is_off_alignment(sp) &&
            hotspot_in_code_cache(stepper, hotspot_slot(stepper, port, sp + blob->frame_size - 8)));
}

// Whether the stub that is `stepper->blob` returns to `pc`, with its frame ending at `cfa`.
walk_inline bool hotspot_stub_returns_to(struct hotspot_stepper *stepper, struct walk_port *port,
                                         const struct hotspot_config *config, u64 pc, u64 cfa)
{
    return hotspot_in_code_cache(stepper, pc) &&
           hotspot_callee_of(stepper, port, pc) - stepper->blob.address < stepper->blob.size &&
           hotspot_is_caller(stepper, port, config, pc, cfa);
}
