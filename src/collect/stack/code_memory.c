#include "collect/stack/code_memory.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"

enum { PAGE_LIMIT = 1024 };

struct code_page {
    u64 read_ns; // Of the last attempt.
    u8 *bytes;   // NULL if none has worked.
};

static void free_pages(void *pages)
{
    for (struct map_entry entry = { 0 }; map_next(pages, &entry);)
        free(((struct code_page *)entry.value)->bytes);
    map_free(pages);
}

// Of a process, by address.
static const struct slot_type pages_slot = { .size = sizeof(struct map), .destroy = free_pages };

static bool read_present(const struct code_memory *code, u64 address, u8 out[MEMORY_BLOCK_BYTES])
{
    if (code->sample->present)
        return memory_read(code->sample->present, address, out, MEMORY_BLOCK_BYTES);
    if (code->process->replay || code->process->end_ns)
        return false;
    struct live_memory thread = live_memory_of(code->sample->tid);
    struct live_memory leader = live_memory_of(code->process->pid);
    return memory_read(&thread.memory, address, out, MEMORY_BLOCK_BYTES) ||
           memory_read(&leader.memory, address, out, MEMORY_BLOCK_BYTES);
}

// One read serves all the samples that were taken before it.
static const u8 *page_at(const struct code_memory *code, u64 address)
{
    struct map *pages = slots_get(&code->process->slots, &pages_slot);
    if (!pages->key_size)
        *pages = map_of(u64, struct code_page);
    if (pages->count >= PAGE_LIMIT && !map_find(pages, &address))
        free_pages(pages);
    struct code_page *page = map_insert(pages, &address, NULL);
    if (page->read_ns > code->sample->time_ns)
        return page->bytes;
    page->read_ns = clock_now_ns();
    u8 bytes[MEMORY_BLOCK_BYTES];
    if (read_present(code, address, bytes)) {
        page->bytes = page->bytes ?: alloc_zeroed(1, sizeof(bytes));
        memcpy(page->bytes, bytes, sizeof(bytes));
    }
    return page->bytes;
}

const struct mapping *code_memory_mapping(const struct code_memory *code, u64 address)
{
    return address_space_find(&code->process->space, address, code->sample->time_ns);
}

bool code_memory_line(struct code_memory *code, u64 line, struct code_line *out)
{
    if (memory_read(code->sample->memory, line, out, sizeof(*out)))
        return true;
    const u8 *page = page_at(code, line - line % MEMORY_BLOCK_BYTES);
    if (page)
        memcpy(out, page + line % MEMORY_BLOCK_BYTES, sizeof(*out));
    return page;
}

bool code_memory_is_timely(const struct code_memory *code, u64 line)
{
    struct code_line copy;
    return memory_read(code->sample->memory, line, &copy, sizeof(copy));
}

static void fill_window(struct code_memory *code, u64 line)
{
    code->window_address = line;
    code->window_size = 0;
    for (u32 i = 0; i < array_count(code->window); i++, line += CODE_LINE_BYTES) {
        if (!code_memory_mapping(code, line) || !code_memory_line(code, line, &code->window[i]))
            return;
        code->window_size += CODE_LINE_BYTES;
    }
}

static struct bytes bytes_at(struct code_reader *reader, u64 address)
{
    struct code_memory *code = (struct code_memory *)reader;
    u64 line = code_line_of(address);
    if (!code->window_size || code->window_address != line) {
        const struct mapping *mapping = code_memory_mapping(code, address);
        if (mapping && mapping->module && mapping->module->elf) {
            code->first_in_file = code->first_in_file ?: address;
            return elf_file_bytes_at(mapping->module->elf, address - mapping->bias);
        }
        fill_window(code, line);
    }
    if (!code->window_size)
        return (struct bytes){ 0 };
    return (struct bytes){ (const u8 *)code->window + (address - line),
                           code->window_size - (address - line) };
}

struct code_memory code_memory_of(struct process *process, const struct raw_sample *sample)
{
    return (struct code_memory){ .reader = { bytes_at }, .process = process, .sample = sample };
}

static u64 word_before(struct code_memory *code, u64 pc)
{
    if (!code_memory_mapping(code, pc - 1))
        return 0;
    // The call may be the first instruction of its mapping.
    for (u32 size = sizeof(u64); size >= CALL_SIZE_MIN; size--) {
        struct bytes before = bytes_at(&code->reader, pc - size);
        if (before.size < size)
            continue;
        u64 word = 0;
        memcpy((u8 *)(&word + 1) - size, before.data, size);
        return word;
    }
    return 0;
}

bool code_memory_follows_call(struct code_memory *code, u64 pc)
{
    return word_ends_in_call(word_before(code, pc));
}

bool code_memory_calls_through_pointer(struct code_memory *code, u64 pc)
{
    return word_ends_in_indirect_call(word_before(code, pc));
}

u64 code_memory_direct_callee(struct code_memory *code, u64 pc)
{
    u64 word = word_before(code, pc);
    for (u32 size = CALL_SIZE_MIN; word && size <= sizeof(word); size++) {
        struct bytes last = { (const u8 *)(&word + 1) - size, size };
        struct instruction call = instruction_decode(last, pc - size);
        if (call.flow == FLOW_CALL && call.size == size && call.target)
            return call.target;
    }
    return 0;
}
