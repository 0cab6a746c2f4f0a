#include "collect/process/module.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/elf_tables.h"
#include "binary/elf/zip_member.h"
#include "runtime/probe.h"
#include "target/proc/mapped_file.h"
#include "target/proc/procfs.h"

// A process may end, and its files be unmounted, before its first sample is handled. So some of a
// lazy image is read as soon as it is mapped: all of a small one, and the tables of a larger one.
enum { READ_AHEAD_WHOLE = 8 << 20, READ_AHEAD_TABLES = 32 << 20, READ_AHEAD_ROOM = 64 << 20 };

// Build IDs will not do: two different files can have the same one.
struct file_key {
    u64 device, inode, size, written_ns, file_offset;
};

struct mapping_key {
    u64 device, inode, generation;
};

void modules_init(struct modules *modules, const char *const *symbol_folders, size_t count)
{
    *modules = (struct modules){
        .by_file = map_of(struct file_key, struct module *),
        .by_mapping = map_of(struct mapping_key, struct module *),
        .search = symbol_search_new(symbol_folders, count),
        .read_ahead_room = READ_AHEAD_ROOM,
    };
}

static void module_free(struct module *module)
{
    slots_free(&module->slots);
    runtime_files_free(module->runtimes);
    if (module->elf) {
        symbols_free(module->symbols);
        unwind_table_free(module->unwind);
    }
    elf_file_close(module->elf);
    elf_file_close(module->symbolizer_elf);
    source_maps_clear(&module->source_maps);
    root_release(module->root);
    free(module->problem);
    free(module->path);
    free(module);
}

void modules_free(struct modules *modules)
{
    for (size_t i = 0; i < modules->all.count; i++)
        module_free(modules->all.items[i]);
    vector_free(&modules->all);
    map_free(&modules->by_file);
    map_free(&modules->by_mapping);
    symbol_search_free(modules->search);
}

static bool is_program(const struct elf_file *elf)
{
    GElf_Ehdr header;
    if (gelf_getehdr(elf->elf, &header) && header.e_type == ET_EXEC)
        return true;
    size_t index = 0;
    u64 flags;
    return elf_file_next_dynamic(elf, DT_FLAGS_1, &index, &flags) && flags & DF_1_PIE;
}

static struct module *add_module(struct modules *modules, const char *path, struct root *root)
{
    struct module *module = alloc_new(struct module);
    module->path = procfs_plain_path(path);
    module->root = root_share(root);
    module->serial = ++modules->last_serial;
    vector_push(&modules->all, module);
    return module;
}

// `err` is from opening the module's two views of its file.
static void finish_opening(struct modules *modules, struct module *module, struct error *err)
{
    if (err) {
        module->problem = text_copy(err->message);
        elf_file_close(take(module->elf));
        error_free(err);
        return;
    }
    module->unwind = unwind_table_new(module->elf);
    module->runtimes = runtime_files_probe(module->elf, module->unwind);
    module->is_program = is_program(module->elf);
    module->is_go_program =
        module->is_program && elf_file_has_section(module->elf, ".go.buildinfo");
    module->symbols =
        symbols_new(module->symbolizer_elf, module->path, module->root, modules->search);
}

struct module *modules_adopt(struct modules *modules, const char *path, struct root *root,
                             struct elf_file *code, struct elf_file *symbols)
{
    struct module *module = add_module(modules, path, root);
    module->elf = code;
    module->symbolizer_elf = symbols;
    finish_opening(modules, module, NULL);
    return module_share(module);
}

// Every 64-bit process has the same one as we do.
static struct module *vdso_module(struct modules *modules)
{
    if (modules->vdso)
        return modules->vdso;
    struct module *module = add_module(modules, "[vdso]", NULL);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    struct bytes image = { (const u8 *)header,
                           header ? header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) : 0 };
    struct error *err = elf_file_from_bytes(image, &module->elf);
    finish_opening(modules, module,
                   err ? err : elf_file_from_bytes(image, &module->symbolizer_elf));
    modules->vdso = module_share(module);
    return module;
}

static struct file_mapper mapper_of(const struct mapping_event *mapping)
{
    return (struct file_mapper){ mapping->pid, mapping->start, mapping->start + mapping->size };
}

static void read_ahead(struct modules *modules, struct module *module)
{
    const struct elf_file *elf = module->elf;
    u64 tables_size = elf_tables_size(elf);
    if (tables_size > min_u64(READ_AHEAD_TABLES, modules->read_ahead_room))
        return;
    elf_tables_fetch(elf, CHUNK_UNTIL_SETTLED);
    bool is_whole = elf->image.size <= min_u64(READ_AHEAD_WHOLE, modules->read_ahead_room);
    if (is_whole)
        lazy_image_fetch(elf->lazy, 0, elf->image.size, CHUNK_UNTIL_SETTLED);
    module->read_ahead_bytes = is_whole ? elf->image.size : tables_size;
    modules->read_ahead_room -= module->read_ahead_bytes;
}

// Takes `fd`, and closes it before anything is parsed.
static struct error *open_lazily(struct modules *modules, struct module *module,
                                 const struct mapping_event *mapping, int fd)
{
    struct lazy_image *image =
        lazy_image_new_part(fd, module->file_offset, module->size, module->root);
    fd_close(&fd);
    if (!image)
        return error_new("it is empty, or there is no room to map it");
    lazy_image_set_mapper(image, mapper_of(mapping));
    struct error *err = elf_file_from_lazy(image, &module->elf);
    if (!err)
        err = elf_file_from_lazy(image, &module->symbolizer_elf);
    lazy_image_release(image);
    if (err)
        return err;
    for (size_t i = 0; i < module->elf->segments.count; i++) {
        const struct elf_segment *segment = &module->elf->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            lazy_image_set_code(image, segment->file_offset, segment->file_size);
    }
    module->settle_ns = max_u64(mapping->time_ns, 1);
    read_ahead(modules, module);
    return NULL;
}

static bool has_losses(const struct module *module)
{
    return module->elf && module->elf->lazy && lazy_image_has_losses(module->elf->lazy);
}

// Takes `fd`. `member_name` is NULL, or else `member` is the part of the file that is meant.
static struct module *file_module(struct modules *modules, const struct mapping_event *mapping,
                                  struct root *root, int fd, const char *member_name,
                                  struct zip_member member)
{
    scoped(fd_close) int owned = fd;
    struct stat status = { 0 };
    fstat(owned, &status);
    struct file_key key = { status.st_dev, status.st_ino, (u64)status.st_size,
                            timespec_to_ns(status.st_mtim), member_name ? member.file_offset : 0 };
    struct module **known = map_insert(&modules->by_file, &key, NULL);
    if (*known && !has_losses(*known)) {
        fd_close(&owned);
        module_note_mapper(*known, mapper_of(mapping));
        return *known;
    }
    struct module *module = *known = add_module(modules, mapping->path, root);
    module->inode = status.st_ino;
    module->is_execute_only = status.st_mode & (S_IXGRP | S_IXOTH) & ~(status.st_mode >> 2);
    module->file_offset = key.file_offset;
    module->size = member_name ? member.size : key.size;
    if (member_name) {
        scoped(memory_free) char *archive = module->path;
        module->path = text_format("%s!/%s", archive, member_name);
    }
    // A memfd is on no mount that anyone could unmount.
    if (root_may_hold(root, owned) || text_starts_with(mapping->path, "/memfd:")) {
        u64 offset = module->file_offset, size = module->size;
        struct error *err = elf_file_open_part(owned, offset, size, &module->elf);
        finish_opening(modules, module,
                       err ? err
                           : elf_file_open_part(owned, offset, size, &module->symbolizer_elf));
    } else {
        finish_opening(modules, module, open_lazily(modules, module, mapping, take_fd(&owned)));
    }
    return module;
}

bool modules_path_is_shared_memory(const char *path)
{
    return text_starts_with(path, "/dev/zero") || text_starts_with(path, "/anon_hugepage") ||
           text_starts_with(path, "/SYSV") || text_starts_with(path, "[anon_shmem");
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = { "//anon", "[anon", "[heap]", "[stack" };
    for (size_t i = 0; i < array_count(prefixes); i++) {
        if (text_starts_with(path, prefixes[i]))
            return true;
    }
    return modules_path_is_shared_memory(path);
}

static bool starts_with(int fd, const char magic[static SELFMAG])
{
    char start[SELFMAG];
    return fd >= 0 && pread(fd, start, SELFMAG, 0) == SELFMAG && memcmp(start, magic, SELFMAG) == 0;
}

// Compilers that may not have memory writable and executable at once map a nameless file twice.
// .NET keeps code that it has compiled ahead of time in PE files.
static bool is_code_cache(const struct mapping_event *mapping, int fd)
{
    char start[2];
    if (fd >= 0 && pread(fd, start, sizeof(start), 0) == sizeof(start) && !memcmp(start, "MZ", 2))
        return true;
    bool is_nameless = text_starts_with(mapping->path, "/memfd:") ||
                       (fd >= 0 && text_ends_with(mapping->path, " (deleted)"));
    return is_nameless && !starts_with(fd, ELFMAG) && !starts_with(fd, "PK\3\4");
}

static bool holds_mapping(const struct module *module, const struct mapping_event *mapping)
{
    u64 elf_addr;
    return module->elf && mapping->file_offset >= module->file_offset &&
           elf_file_mapped_addr(module->elf, mapping->file_offset - module->file_offset,
                                mapping->size, &elf_addr);
}

// Takes `fd`. An archive may also be appended to a program.
static struct module *open_module(struct modules *modules, const struct mapping_event *mapping,
                                  struct root *root, int fd)
{
    struct zip_member member = { 0 };
    Elf64_Ehdr header;
    bool is_in_first_image = starts_with(fd, ELFMAG) &&
                             pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
                             mapping->file_offset <= header.e_shoff;
    scoped(memory_free) char *name =
        is_in_first_image ? NULL : zip_member_find_elf(fd, mapping->file_offset, &member);
    return file_module(modules, mapping, root, fd, name, member);
}

struct module *modules_acquire(struct modules *modules, const struct mapping_event *mapping,
                               struct root *root)
{
    if (is_anonymous(mapping->path))
        return NULL;
    const struct replay *replay = modules->replay;
    if (text_equal(mapping->path, "[vdso]") && mapping->start > UINT32_MAX &&
        (!replay || replay->has_our_vdso))
        return module_share(vdso_module(modules));

    const char *problem = "it was gone, or had changed, before it could be opened";
    scoped(fd_close) int fd = -1;
    if (replay)
        fd = replay->open_file(replay->context, mapping, &problem);
    else if (mapping->inode)
        fd = mapped_file_open(mapping, root);
    if (is_code_cache(mapping, fd))
        return NULL;

    struct mapping_key key = { mapping->device, mapping->inode, mapping->inode_generation };
    if (!mapping->inode)
        key.generation = text_hash(mapping->path);
    if (mapping->build_id.size)
        key.device = hash_bytes(mapping->build_id.data, mapping->build_id.size);
    struct module **known = map_insert(&modules->by_mapping, &key, NULL);
    if (fd >= 0) {
        *known = open_module(modules, mapping, root, take_fd(&fd));
    } else if (!*known || ((*known)->elf && (replay || !holds_mapping(*known, mapping)))) {
        *known = add_module(modules, mapping->path, NULL);
        (*known)->problem = text_copy(problem);
    }
    return module_share(*known);
}

struct module *module_share(struct module *module)
{
    if (module)
        module->users++;
    return module;
}

void module_release(struct module *module, u64 time_ns)
{
    if (!module)
        return;
    module->users--;
    module->last_used_ns = max_u64(module->last_used_ns, time_ns);
}

void module_note_mapper(struct module *module, struct file_mapper mapper)
{
    if (module->elf && module->elf->lazy)
        lazy_image_set_mapper(module->elf->lazy, mapper);
}

const char *module_problem(const struct module *module)
{
    if (!module->elf)
        return module->problem;
    return module->elf->lazy ? "it was overwritten, deleted or unmounted before its names were read"
                             : "it was overwritten before its names were read";
}

void module_unload_symbols(const struct modules *modules, struct module *module)
{
    if (!module->elf)
        return;
    source_maps_clear(&module->source_maps);
    symbols_free(module->symbols);
    module->symbols =
        symbols_new(module->symbolizer_elf, module->path, module->root, modules->search);
}

static bool is_unused(const struct module *module, u64 since_ns)
{
    return !module->users && module->last_used_ns < since_ns;
}

static bool pins_what_is_gone(const struct module *module)
{
    struct stat status;
    return root_is_foreign(module->root) ||
           (module->elf && module->elf->mapped && !module->file_offset &&
            (stat(module->path, &status) < 0 || status.st_ino != module->inode));
}

static void settle(struct modules *modules, struct module *module)
{
    modules->read_ahead_room += module->read_ahead_bytes;
    module->read_ahead_bytes = module->settle_ns = 0;
    lazy_image_settle(module->elf->lazy);
    if (!module->has_run)
        lazy_image_drop(module->elf->lazy);
}

static void drop_unused(struct map *index, u64 since_ns)
{
    struct map kept = { .key_size = index->key_size, .value_size = index->value_size };
    for (struct map_entry entry = { 0 }; map_next(index, &entry);) {
        struct module *module = *(struct module **)entry.value;
        if (!is_unused(module, since_ns))
            *(struct module **)map_insert(&kept, entry.key, NULL) = module;
    }
    map_free(index);
    *index = kept;
}

void modules_sweep(struct modules *modules, u64 unused_since_ns)
{
    bool any = false;
    for (size_t i = 0; i < modules->all.count; i++) {
        struct module *module = modules->all.items[i];
        if (!module->users && !modules->replay && pins_what_is_gone(module))
            module->last_used_ns = 0;
        bool is_over = is_unused(module, unused_since_ns);
        if (module->settle_ns && (is_over || module->settle_ns < unused_since_ns))
            settle(modules, module);
        any |= is_over;
    }
    if (!any)
        return;

    drop_unused(&modules->by_file, unused_since_ns);
    drop_unused(&modules->by_mapping, unused_since_ns);
    size_t kept = 0;
    for (size_t i = 0; i < modules->all.count; i++) {
        struct module *module = modules->all.items[i];
        if (is_unused(module, unused_since_ns))
            module_free(module);
        else
            modules->all.items[kept++] = module;
    }
    modules->all.count = kept;
}
