#include "runtime/go/go.h"

#include <stdio.h>
#include <string.h>

#include "arch/go_threads.h"
#include "base/alloc.h"
#include "base/text.h"
#include "runtime/go/internal.h"
#include "runtime/go/walk/step.h"
#include "target/memory/walk_port.h"

_Static_assert(sizeof(struct go_walk) <= MANAGED_WALK_BYTES, "fits in a walk's room");

enum { FIRST_WITH_SLICE = 24 };
enum { BUILD_INFO_FLAGS = 15, BUILD_INFO_HAS_TEXTS = 2, BUILD_INFO_TEXTS = 32, VERSION_SIZE = 24 };

// Like 1.26.3 or 1.27rc1. Empty before 1.18, whose build info only points to it.
static void read_version(struct elf_file *elf, char out[VERSION_SIZE])
{
    *out = 0;
    struct bytes info = elf_file_section(elf, ".go.buildinfo").data;
    if (info.size <= BUILD_INFO_TEXTS || !(info.data[BUILD_INFO_FLAGS] & BUILD_INFO_HAS_TEXTS))
        return;
    struct cursor in = cursor_at(info, BUILD_INFO_TEXTS);
    struct bytes text = cursor_bytes(&in, cursor_varint(&in));
    const u8 *start = text.size ? memmem(text.data, text.size, "go1.", 4) : NULL;
    if (!start)
        return;
    size_t size = min_u64((size_t)(text.data + text.size - start) - 2, VERSION_SIZE - 1);
    memcpy(out, start + 2, size);
    out[size] = 0;
    out[strspn(out, "0123456789.betarc")] = 0;
}

struct bytes go_code_of(const struct elf_file *elf, const struct go_function *function)
{
    struct bytes code = elf_file_bytes_at(elf, function->start);
    code.size = min_u64(code.size, function->end - function->start);
    return code;
}

// A wrapper between Go's two calling conventions has the name of what it wraps.
static bool read_offsets(struct elf_file *elf, struct go_table *table,
                         const struct go_function *setter, struct go_config *out)
{
    struct go_thread_layout layout;
    struct go_function function = { 0 };
    do {
        if (!go_table_find_named(table, "runtime.systemstack", function.end, &function))
            return false;
    } while (!go_read_thread_layout(go_code_of(elf, &function), function.start, &layout));
    *out = (struct go_config){
        .tls_slot_address = layout.tls_slot_addr,
        .tls_offset = layout.tls_offset,
        .g_m = layout.g_m,
        .m_curg = layout.m_curg,
        .g_labels = go_read_labels_offset(go_code_of(elf, setter)),
    };
    return out->g_labels;
}

// The linker drops the function that sets labels from a program that has no use for it.
static void find_labels(struct go_file *file, struct elf_file *elf)
{
    struct go_table *table = go_table_new(elf);
    struct go_function setter;
    u32 minor = file->minor;
    if (!table || !go_table_find_named(table, "runtime/pprof.runtime_setProfLabel", 0, &setter))
        file->common.needs_no_walk = true;
    else if (!minor)
        file->common.problem = text_copy("its version cannot be told");
    else if (minor > GO_NEWEST_MINOR)
        file->common.problem =
            text_format("stackline knows Go 1.18 to 1.%d, and not 1.%u", GO_NEWEST_MINOR, minor);
    else if (!read_offsets(elf, table, &setter, &file->config))
        file->common.problem = text_copy("its runtime's code is not that of a released Go");
    file->config.labels_are_a_map = minor < FIRST_WITH_SLICE;
    go_table_free(table);
}

static struct runtime_file *probe(struct elf_file *elf, struct unwind_table *unwind)
{
    if (!go_table_expected(elf))
        return NULL;
    char version[VERSION_SIZE];
    read_version(elf, version);
    struct go_file *file = alloc_new(struct go_file);
    file->common.title = *version ? text_format("go %s", version) : text_copy("go");
    file->elf = elf;
    file->minor = *version ? (u32)strtoul(version + strlen("1."), NULL, 10) : 0;
    find_labels(file, elf);
    return &file->common;
}

static void free_file(struct runtime_file *common)
{
    struct go_file *file = (struct go_file *)common;
    go_table_free(file->table);
    map_free(&file->places);
    free(file);
}

static struct runtime *attach(struct runtime_file *common, u64 bias, const struct root *root)
{
    struct go_config config = ((struct go_file *)common)->config;
    if (config.tls_slot_address)
        config.tls_slot_address += bias;
    struct go *go = alloc_new(struct go);
    go->file = (struct go_file *)common;
    go->bias = bias;
    memcpy(go->common.config.own, &config, sizeof(config));
    return &go->common;
}

static void detach(struct runtime *runtime)
{
    map_free(&((struct go *)runtime)->trusted);
    free(runtime);
}

static void begin(void *walk, struct walk_port *port, const void *own,
                  const struct managed_thread *thread)
{
    go_walk_begin(walk, port, own, thread);
}

static enum managed_step step(void *walk, struct walk_port *port, const void *own,
                              struct managed_frame *out)
{
    return go_walk_step(walk, port, own, out);
}

const struct runtime_ops go_runtime = {
    .name = "go",
    .has_only_labels = true,
    .probe = probe,
    .free_file = free_file,
    .attach = attach,
    .detach = detach,
    .address_count = GO_CONFIG_ADDRESSES,
    .walker = { begin, step },
    .tasks = &goroutine_tasks,
};
