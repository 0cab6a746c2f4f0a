// Finds the machine code that an address is in: a copy of the builtins, or an object of the heap.
// V8's own index of those is a C++ tree that nothing describes. But each has a header that starts
// with its map, so the nearest such header below the address is its own.
#pragma once

#include "runtime/v8/walk/state.h"

enum { V8_COPY_PAGES = 16, V8_CODE_LIMIT = 2 << 20, V8_FOREIGN_SKIPS = 1000 };

// Under a frame of WebAssembly, or for a guess without a function's frame. What little of such code
// is in the heap is small.
enum { V8_SHORT_REACH = 16 << 10 };

walk_inline bool v8_builtins_start_at(struct v8_stepper *stepper, struct walk_port *port,
                                      const struct v8_config *config, u64 address)
{
    const u64 *words = stepper->block.words;
    return port_read(port, address, stepper->block.words, sizeof(config->builtins_mark)) &&
           !((words[0] ^ config->builtins_mark[0]) | (words[1] ^ config->builtins_mark[1]));
}

// V8 maps or copies its builtins to the start of a page near each heap, to call them directly.
walk_inline struct v8_page *v8_find_page(struct v8_stepper *stepper, struct walk_port *port,
                                         const struct v8_config *config, u64 address)
{
    struct v8_page *page = v8_page_for(stepper, address);
    u64 start = address >> V8_PAGE_BITS << V8_PAGE_BITS;
    u64 key = v8_key(stepper, start);
    if (page->key != key || (page->copy && page->moment != stepper->moment &&
                             !v8_builtins_start_at(stepper, port, config, page->copy))) {
        *page = (struct v8_page){ .key = key };
        for (u64 back = 0; back < V8_COPY_PAGES << V8_PAGE_BITS && back < config->builtins_size;
             back += 1 << V8_PAGE_BITS) {
            if (v8_builtins_start_at(stepper, port, config, start - back)) {
                page->copy = start - back;
                break;
            }
        }
    }
    page->moment = stepper->moment;
    return page;
}

// Of the header and the first instructions. 0 if they cannot be read.
walk_inline u64 v8_hash_header(struct v8_stepper *stepper, struct walk_port *port,
                               const struct v8_layout *layout, u64 start)
{
    const u64 *words = port_view(port, PORT_HEAP_CODE, start - layout->stream_header,
                                 stepper->block.words, 8 * V8_HEADER_WORDS);
    if (!words)
        return 0;
    u64 hash = hash_word(hash_word(words[0], words[1]), words[2]);
    return hash_word(hash_word(hash_word(hash, words[3]), words[4]), words[5]);
}

walk_inline u64 v8_site_start(const struct v8_code_site *site, u64 address)
{
    return (address & -(u64)V8_CODE_ALIGNMENT) - site->offset;
}

walk_inline bool v8_site_is_current(struct v8_stepper *stepper, struct walk_port *port,
                                    const struct v8_layout *layout, struct v8_code_site *site,
                                    u64 address)
{
    if (site->moment != stepper->moment &&
        v8_hash_header(stepper, port, layout, v8_site_start(site, address)) != site->header_hash)
        return false;
    site->moment = stepper->moment;
    return true;
}

// Sets `candidate` to the highest address in a block that is below `scan_end` and may be a header.
walk_inline bool v8_scan_block(struct v8_stepper *stepper, struct walk_port *port, u64 block,
                               u32 header_size)
{
    const u64 high_bits = ~0ULL << USER_ADDRESS_BITS;
    u64 first = block + -header_size % V8_CODE_ALIGNMENT;
    if (!port_read(port, first, stepper->block.words, V8_SCAN_BYTES - V8_CODE_ALIGNMENT + 16))
        return false;
    stepper->candidate = 0;
    for (u64 i = V8_SCAN_BYTES / V8_CODE_ALIGNMENT; i--;) {
        const u64 *words = &stepper->block.words[i * (V8_CODE_ALIGNMENT / 8)];
        u64 address = first + i * V8_CODE_ALIGNMENT;
        if (!((words[0] & (high_bits | 6)) | ((words[1] & (high_bits | 7)) ^ 1)) &&
            address < stepper->scan_end) {
            stepper->candidate = address;
            break;
        }
    }
    return true;
}

enum v8_search { V8_SEARCH_GOES_ON, V8_SEARCH_FOUND, V8_SEARCH_FAILED };

// One round of the search, which has begun with `scan_end` just above the last possible header.
walk_shared enum v8_search v8_search_code(struct v8_stepper *stepper, struct walk_port *port,
                                          const struct v8_layout *layout, u64 address,
                                          struct v8_code_site *site)
{
    if (!stepper || !port || !layout || !site)
        return V8_SEARCH_FAILED;
    u64 *room = &stepper->room;
    u64 block = (stepper->scan_end - 1) & -(u64)V8_SCAN_BYTES;
    if (address - block > stepper->scan_reach ||
        !v8_scan_block(stepper, port, block, layout->stream_header))
        return V8_SEARCH_FAILED;
    stepper->scan_end = stepper->candidate ?: block;
    if (!stepper->candidate || v8_type(port, room, stepper->candidate + 1) != layout->type_stream)
        return block ? V8_SEARCH_GOES_ON : V8_SEARCH_FAILED;

    u64 start = stepper->candidate + layout->stream_header;
    u64 code = v8_code_at(port, room, layout, start);
    if (address - start > (u32)v8_field(port, room, code, layout->code_size))
        return V8_SEARCH_FAILED;
    site->offset = (u32)(address - start) & -(u32)V8_CODE_ALIGNMENT;
    site->kind = v8_field(port, room, code, layout->code_flags) & V8_CODE_KIND_MASK;
    site->header_hash = v8_hash_header(stepper, port, layout, start);
    site->moment = stepper->moment;
    site->function.shared = site->function.moment = 0;
    return V8_SEARCH_FOUND;
}

// Optimised code makes a few checks before it builds its frame. Code for on-stack replacement may
// build none.
walk_shared int v8_find_prologue(struct v8_stepper *stepper, struct walk_port *port,
                                 const struct v8_layout *layout, struct v8_code_site *site,
                                 u64 start)
{
    if (!stepper || !port || !layout || !site)
        return 0;
    site->prologue_size = 1;
    if (site->offset >= V8_PROLOGUE_REACH ||
        !port_read(port, start, stepper->block.bytes, V8_PROLOGUE_REACH))
        return 0;
    site->prologue_size =
        (u16)v8_prologue_size(stepper->block.words, site->kind == layout->kind_baseline);
    return 0;
}
