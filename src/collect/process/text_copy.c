#include "collect/process/text_copy.h"

#include <unistd.h>

#include "base/scope.h"
#include "base/text.h"
#include "target/proc/mapping_list.h"

enum { PROBES = 16, PROBE_BYTES = 256 };

static u64 page_start(u64 address)
{
    return address & ~((u64)getpagesize() - 1);
}

static u64 page_end(u64 address)
{
    return page_start(address + (u64)getpagesize() - 1);
}

static const struct elf_segment *text_in(const struct elf_file *elf, u64 bias, u64 start, u64 end)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        u64 first = bias + segment->elf_addr;
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            max_u64(first, start) < min_u64(first + segment->file_size, end))
            return segment;
    }
    return NULL;
}

bool text_copy_narrow(const struct elf_file *elf, u64 bias, u64 *start, u64 *end)
{
    const struct elf_segment *text = text_in(elf, bias, *start, *end);
    if (!text)
        return false;
    *start = max_u64(*start, page_start(bias + text->elf_addr));
    *end = min_u64(*end, page_end(bias + text->elf_addr + text->file_size));
    return *start < *end;
}

enum text_match text_copy_compare(const struct elf_file *elf, u64 bias, u64 start, u64 end,
                                  struct memory *memory)
{
    static const u8 zeros[PROBE_BYTES];
    const struct elf_segment *text = text_in(elf, bias, start, end);
    if (!text)
        return TEXT_DIFFERENT;
    start = max_u64(start, bias + text->elf_addr);
    end = min_u64(end, bias + text->elf_addr + text->file_size);
    u64 compared = 0, different = 0;
    for (u64 at = start; at < end; at += max_u64((end - start) / PROBES, PROBE_BYTES)) {
        u8 copy[PROBE_BYTES];
        struct bytes original = elf_file_bytes_at(elf, at - bias);
        size_t size = min_u64(min_u64(original.size, end - at), sizeof(copy));
        if (!memory_read(memory, at, copy, size) || memcmp(copy, zeros, size) == 0)
            continue;
        for (size_t i = 0; i < size; i++) {
            compared += original.data[i] || copy[i];
            different += original.data[i] != copy[i];
        }
    }
    return !compared ? TEXT_UNKNOWN : different <= compared / 16 ? TEXT_SAME : TEXT_DIFFERENT;
}

// The first mapping of a file that the event covers some of.
static const struct mapping *covered_file(const struct process *process,
                                          const struct mapping_event *event)
{
    const struct mapping *mapping = address_space_next(&process->space, event->start);
    const struct mapping *end = mapping ? &vector_last(&process->space.current) + 1 : NULL;
    for (; mapping != end && mapping->start < event->start + event->size; mapping++) {
        if (mapping->module && mapping->module->elf)
            return mapping;
    }
    return NULL;
}

// Sets the range of `copy`, which has its module and bias.
static enum text_match judge(const struct mapping_event *event, struct mapping *copy)
{
    struct live_memory live = live_memory_of(event->tid);
    copy->start = event->start;
    copy->end = event->start + event->size;
    if (!text_copy_narrow(copy->module->elf, copy->bias, &copy->start, &copy->end))
        return TEXT_DIFFERENT;
    return text_copy_compare(copy->module->elf, copy->bias, copy->start, copy->end, &live.memory);
}

// `host` maps some segment of the module. Segments can share a page of the file, and then only the
// memory, or an earlier mapping of the text, tells which.
static bool place_by_host(const struct mapping_event *event, const struct mapping_event *host,
                          const struct mapping *covered, struct mapping *copy)
{
    const struct elf_file *elf = copy->module->elf;
    u64 offset = host->file_offset - copy->module->file_offset;
    struct mapping possible = { 0 };
    bool is_ambiguous = false;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->type != PT_LOAD || offset < page_start(segment->file_offset) ||
            offset >= segment->file_offset + segment->file_size)
            continue;
        copy->bias = host->start - (segment->elf_addr - segment->file_offset + offset);
        enum text_match match = judge(event, copy);
        bool was_there = covered && covered->module == copy->module && covered->bias == copy->bias;
        if (match == TEXT_SAME || (match == TEXT_UNKNOWN && was_there))
            return true;
        if (match == TEXT_UNKNOWN) {
            is_ambiguous |= possible.module && possible.bias != copy->bias;
            possible = *copy;
        }
    }
    if (possible.module)
        *copy = possible;
    return possible.module && !is_ambiguous;
}

// The kernel announces no munmap, so new code where a library was may be a JIT's. The library
// counts only while its other segments are in place.
static bool find_by_host(struct modules *modules, const struct process *process,
                         const struct mapping_event *event, const struct mapping *covered,
                         struct mapping *copy)
{
    scoped(mapping_list_free) struct mapping_list list = mapping_list_read(event->tid);
    u64 address = covered ? max_u64(covered->start, event->start) : event->start;
    size_t index = 0;
    while (index < list.all.count &&
           address - list.all.items[index].start >= list.all.items[index].size)
        index++;
    const struct mapping_event *found =
        index < list.all.count ? mapping_list_host(&list, index) : NULL;
    if (!found)
        return false;
    struct mapping_event host = *found;
    host.time_ns = event->time_ns;
    host.pid = event->pid;
    host.tid = event->tid;
    copy->module = modules_acquire(modules, &host, process->root);
    if (copy->module && copy->module->elf && place_by_host(event, &host, covered, copy))
        return true;
    module_release(copy->module, event->time_ns);
    return false;
}

// On success the caller holds the copy's module.
static bool find_copy(struct modules *modules, const struct process *process,
                      const struct mapping_event *event, struct mapping *copy)
{
    const struct mapping *covered = covered_file(process, event);
    bool is_live = !modules->replay && !process->replay;
    // A program is never unloaded, so this holds also for a process that has gone.
    if (covered && covered->module->is_program && (process->replay || is_live)) {
        *copy = *covered;
        copy->start = event->start;
        copy->end = event->start + event->size;
        bool is_copy =
            is_live ? judge(event, copy) != TEXT_DIFFERENT
                    : text_copy_narrow(copy->module->elf, copy->bias, &copy->start, &copy->end);
        return is_copy && module_share(copy->module);
    }
    return is_live && (covered || event->may_be_copy) &&
           find_by_host(modules, process, event, covered, copy);
}

bool text_copy_map(struct modules *modules, struct process *process,
                   const struct mapping_event *event, struct module *module)
{
    // The copy of a first segment starts like an ELF file.
    bool is_ordinary = module && module->elf && elf_file_sections_readable(module->elf);
    struct mapping copy = { 0 };
    if (is_ordinary || !find_copy(modules, process, event, &copy))
        return process_map(process, event, module);

    module_release(module, event->time_ns);
    bool tables_wrong = process_add_mapping(process, copy, copy.module->path, event->time_ns);
    struct mapping rest[] = { { .start = event->start, .end = copy.start },
                              { .start = copy.end, .end = event->start + event->size } };
    for (size_t i = 0; i < array_count(rest); i++) {
        if (rest[i].start < rest[i].end)
            tables_wrong |= process_add_mapping(process, rest[i], event->path, event->time_ns);
    }
    return tables_wrong;
}
