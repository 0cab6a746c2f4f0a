#include "engine/perf_data/recorded_kernel.h"

#include <elf.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

enum { MAX_RANGES = 4096, MAX_PROC_FILE_SIZE = 1 << 20 };

// The kernel's own mapping has this name, followed by that of the symbol at its file offset.
static const char kernel_path[] = "[kernel.kallsyms]";

static struct perf_build_id running_build_id(void)
{
    scoped(buffer_free) struct buffer notes = { 0 };
    file_read("/sys/kernel/notes", MAX_PROC_FILE_SIZE, &notes);
    for (struct cursor in = cursor_over(buffer_bytes(&notes)); cursor_left(&in);) {
        u64 name_size = cursor_u32(&in);
        u64 size = cursor_u32(&in);
        u32 type = cursor_u32(&in);
        struct cursor name = cursor_over(cursor_bytes(&in, (name_size + 3) & ~3ULL));
        struct bytes content = cursor_bytes(&in, size);
        cursor_skip(&in, -size & 3);
        if (type == NT_GNU_BUILD_ID && text_equal(cursor_text(&name), "GNU"))
            return perf_build_id_of(content);
    }
    return (struct perf_build_id){ 0 };
}

void recorded_kernel_init(struct recorded_kernel *kernel, const struct perf_data *data)
{
    struct utsname running = { 0 };
    uname(&running);
    struct perf_build_id recorded = perf_data_build_id(data, kernel_path);
    struct perf_build_id own = running_build_id();
    *kernel = (struct recorded_kernel){
        .is_running_build = perf_build_id_known(recorded) && perf_build_id_known(own)
                                ? perf_build_id_equal(recorded, own)
                                : text_equal(data->kernel, running.release) &&
                                      text_equal(data->host, running.nodename),
    };
}

void recorded_kernel_free(struct recorded_kernel *kernel)
{
    vector_free(&kernel->ranges);
}

// 0 if it is not known. The kernel's first symbols follow only those of its per-CPU data.
static u64 symbol_address(const char *name)
{
    scoped(buffer_free) struct buffer symbols = { 0 };
    file_read("/proc/kallsyms", MAX_PROC_FILE_SIZE / 8, &symbols);
    scoped(memory_free) char *line_end = text_format(" %s\n", name);
    const char *text = buffer_text(&symbols);
    const char *at = strstr(text, line_end);
    while (at && at > text && at[-1] != '\n')
        at--;
    return at ? strtoull(at, NULL, 16) : 0;
}

// perf calls a module "[name]", or gives the path of its file, in which '-' may stand for '_'.
static bool module_is_still_there(const struct mapping_event *mapping)
{
    const char *file = text_base_name(mapping->path) + (*mapping->path == '[');
    scoped(memory_free) char *line_start = text_format("\n%.*s ", (int)strcspn(file, ".]"), file);
    for (char *dash; (dash = strchr(line_start, '-'));)
        *dash = '_';

    scoped(buffer_free) struct buffer modules = { 0 };
    buffer_add_byte(&modules, '\n');
    file_read("/proc/modules", MAX_PROC_FILE_SIZE, &modules);
    const char *line = strstr(buffer_text(&modules), line_start);
    const char *address = line ? strstr(line, " 0x") : NULL;
    return address && strtoull(address, NULL, 16) == mapping->start;
}

void recorded_kernel_map(struct recorded_kernel *kernel, const struct mapping_event *mapping)
{
    bool is_core = text_starts_with(mapping->path, kernel_path);
    if (is_core && mapping->build_id.size)
        kernel->is_running_build =
            perf_build_id_equal(perf_build_id_of(mapping->build_id), running_build_id());
    if (!kernel->is_running_build || !mapping->start || kernel->ranges.count == MAX_RANGES)
        return;

    struct kernel_range range = { mapping->start, mapping->size, 0 };
    if (is_core) {
        u64 now = symbol_address(mapping->path + strlen(kernel_path));
        if (!now || !mapping->file_offset)
            return;
        range.shift = now - mapping->file_offset;
    } else if (!module_is_still_there(mapping)) {
        return;
    }
    vector_push(&kernel->ranges, range);
}

u64 recorded_kernel_translate(const struct recorded_kernel *kernel, u64 address)
{
    for (size_t i = 0; i < kernel->ranges.count; i++) {
        const struct kernel_range *range = &kernel->ranges.items[i];
        if (address - range->start < range->size)
            return address + range->shift;
    }
    return KERNEL_NOWHERE;
}
