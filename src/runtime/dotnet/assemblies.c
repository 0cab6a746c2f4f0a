// From a module of the runtime's to its metadata and its PDB.
#include <string.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/dotnet/internal.h"

enum { ASSEMBLY_LIMIT = 4096, ALL_PDBS_LIMIT = 256 << 20, LAYOUT_IS_LOADED = 1 };
enum { TEXT_KIND_MASK = 7, TEXT_UTF16 = 4 };

// A PEImage starts with its path.
struct string {
    u32 size, capacity, flags, padding;
    u64 bytes;
};

static bool read_path(struct memory *memory, u64 file, struct buffer *out)
{
    struct string path;
    u16 units[PATH_MAX + 1] = { 0 };
    if (!memory_read(memory, file, &path, sizeof(path)) || path.size > PATH_MAX * sizeof(u16) ||
        !memory_read(memory, path.bytes, units, path.size))
        return false;
    if ((path.flags & TEXT_KIND_MASK) != TEXT_UTF16) {
        buffer_add_text(out, (const char *)units);
        return true;
    }
    for (const u16 *unit = units; *unit; unit++) {
        u32 code_point = *unit;
        if (unit[0] >> 10 == 0xd800 >> 10 && unit[1] >> 10 == 0xdc00 >> 10)
            code_point = 0x10000 + (code_point % 1024 << 10) + *++unit % 1024;
        text_add_code_point(out, code_point);
    }
    return true;
}

static struct pdb *open_pdb(struct dotnet *vm, struct memory *memory, u64 file,
                            const struct pe_image *image)
{
    scoped(buffer_free) struct buffer bytes = { 0 }, path = { 0 };
    if (!image->names_pdb || vm->pdb_bytes > ALL_PDBS_LIMIT)
        return NULL;
    if (image->embedded_pdb.address && image->embedded_pdb.size < PDB_SIZE_LIMIT) {
        vector_resize(&bytes, image->embedded_pdb.size);
        return bytes.count &&
                       memory_read(memory, image->embedded_pdb.address, bytes.items, bytes.count)
                   ? pdb_open_embedded(&bytes, image->pdb_id)
                   : NULL;
    }
    const char *name = read_path(memory, file, &path) ? text_base_name(buffer_text(&path)) : "";
    const char *extension = strrchr(name, '.');
    if (!extension)
        return NULL;
    path.count = (size_t)((const u8 *)extension - path.items);
    buffer_add_text(&path, ".pdb");
    scoped(fd_close) int fd = root_open_file(vm->root, buffer_text(&path), 0);
    return fd >= 0 && file_read_fd(fd, PDB_SIZE_LIMIT, &bytes) ? pdb_open(&bytes, image->pdb_id)
                                                               : NULL;
}

static bool read_assembly(struct dotnet *vm, struct memory *memory, u64 module,
                          struct dotnet_assembly *out)
{
    const struct dotnet_layout *offsets = &vm->file->layout;
    u64 assembly = dotnet_word(memory, module + offsets->module_assembly), file;
    if (!memory_read(memory, assembly + DOTNET_ASSEMBLY_FILE, &file, sizeof(file)))
        return false;
    out->has_image = file != 0;
    if (!file)
        return true;
    u64 layout = dotnet_word(memory, file + offsets->file_layout);
    bool is_flat = !(dotnet_word(memory, layout + DOTNET_LAYOUT_FLAGS) & LAYOUT_IS_LOADED);
    struct pe_image image;
    if (!pe_image_read(memory, dotnet_word(memory, layout + DOTNET_LAYOUT_START), is_flat,
                       &image) ||
        !metadata_open(memory, image.metadata.address, image.metadata.size, &out->metadata))
        return false;
    out->pdb = open_pdb(vm, memory, file, &image);
    vm->pdb_bytes += pdb_size(out->pdb);
    return true;
}

static void free_assembly(struct dotnet *vm, struct dotnet_assembly *assembly)
{
    vm->pdb_bytes -= pdb_size(assembly->pdb);
    pdb_free(assembly->pdb);
    cached_memory_clear(&assembly->blocks);
    free(assembly);
}

void dotnet_forget_assemblies(struct dotnet *vm, bool keeps_used)
{
    scoped(map_free) struct map old = vm->assemblies;
    vm->assemblies = map_of(u64, struct dotnet_assembly *);
    for (struct map_entry entry = { 0 }; map_next(&old, &entry);) {
        struct dotnet_assembly *assembly = *(struct dotnet_assembly **)entry.value;
        if (!keeps_used || !assembly->is_used) {
            free_assembly(vm, assembly);
            continue;
        }
        assembly->is_used = false;
        cached_memory_clear(&assembly->blocks);
        *(struct dotnet_assembly **)map_insert(&vm->assemblies, entry.key, NULL) = assembly;
    }
}

struct dotnet_assembly *dotnet_assembly_of(struct dotnet *vm, struct memory *memory, u64 module,
                                           u64 serial)
{
    struct dotnet_assembly **known = map_find(&vm->assemblies, &module);
    if (known && (*known)->serial == serial) {
        (*known)->is_used = true;
        return *known;
    }
    if (known)
        free_assembly(vm, *known);
    map_remove(&vm->assemblies, &module);
    if (vm->assemblies.count >= ASSEMBLY_LIMIT)
        dotnet_forget_assemblies(vm, false);

    struct dotnet_assembly *assembly = alloc_new(struct dotnet_assembly);
    *assembly = (struct dotnet_assembly){ .serial = serial,
                                          .blocks = cached_memory_of(NULL),
                                          .is_used = true };
    if (!read_assembly(vm, memory, module, assembly)) {
        free_assembly(vm, assembly);
        return NULL;
    }
    *(struct dotnet_assembly **)map_insert(&vm->assemblies, &module, NULL) = assembly;
    return assembly;
}
