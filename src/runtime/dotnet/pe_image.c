#include "runtime/dotnet/pe_image.h"

#include "base/cursor.h"

enum { SECTION_LIMIT = 32, DEBUG_ENTRY_LIMIT = 16, HEADER_BYTES = 24, MAGIC_64 = 0x20b };
enum { DIRECTORY_DEBUG = 6, DIRECTORY_MANAGED = 14, DIRECTORY_COUNT = 16 };
enum { DEBUG_CODEVIEW = 2, DEBUG_EMBEDDED_PDB = 17, PORTABLE_VERSION = 0x504d };

struct directory {
    u32 rva, size;
};

struct section {
    u8 name[8];
    u32 memory_size, rva, file_size, file_offset;
    u32 rest[4];
};

struct debug_entry {
    u32 flags, stamp;
    u16 major_version, minor_version;
    u32 type, size, rva, file_offset;
};

struct layout {
    u64 start;
    bool is_flat;
    u32 section_count;
    struct section sections[SECTION_LIMIT];
    struct directory directories[DIRECTORY_COUNT];
};

static u64 address_of(const struct layout *layout, u32 rva)
{
    for (u32 i = 0; i < layout->section_count; i++) {
        const struct section *section = &layout->sections[i];
        if (rva - section->rva < section->file_size)
            return layout->start +
                   (layout->is_flat ? (u64)section->file_offset + (rva - section->rva) : rva);
    }
    return 0;
}

static bool read_layout(struct memory *memory, struct layout *out)
{
    u32 offset;
    u8 header[HEADER_BYTES + sizeof(u16)];
    if (!memory_read(memory, out->start + 0x3c, &offset, sizeof(offset)) ||
        !memory_read(memory, out->start + offset, header, sizeof(header)) ||
        memcmp(header, "PE\0", 4) != 0)
        return false;
    struct cursor in = cursor_at((struct bytes){ header, sizeof(header) }, 6);
    out->section_count = cursor_u16(&in);
    cursor_skip(&in, 12);
    u64 optional = out->start + offset + HEADER_BYTES, sections = optional + cursor_u16(&in);
    cursor_skip(&in, sizeof(u16));
    u64 directories = optional + (cursor_u16(&in) == MAGIC_64 ? 112 : 96);
    return out->section_count <= SECTION_LIMIT &&
           memory_read(memory, directories, out->directories, sizeof(out->directories)) &&
           memory_read(memory, sections, out->sections,
                       out->section_count * sizeof(struct section));
}

// A PDB's id is the GUID in its entry, and then the entry's stamp.
static void read_debug_entries(struct memory *memory, const struct layout *layout,
                               struct pe_image *out)
{
    enum { GUID_BYTES = METADATA_PDB_ID_BYTES - sizeof(u32) };

    struct directory directory = layout->directories[DIRECTORY_DEBUG];
    struct debug_entry entries[DEBUG_ENTRY_LIMIT];
    size_t count = min_u64(directory.size / sizeof(*entries), DEBUG_ENTRY_LIMIT);
    if (!count ||
        !memory_read(memory, address_of(layout, directory.rva), entries, count * sizeof(*entries)))
        return;
    for (const struct debug_entry *entry = entries; entry < entries + count; entry++) {
        u64 address = address_of(layout, entry->rva);
        if (entry->type == DEBUG_EMBEDDED_PDB)
            out->embedded_pdb = (struct pe_part){ address, entry->size };
        if (entry->type == DEBUG_CODEVIEW && entry->minor_version == PORTABLE_VERSION) {
            out->names_pdb = memory_read(memory, address + sizeof(u32), out->pdb_id, GUID_BYTES);
            memcpy(out->pdb_id + GUID_BYTES, &entry->stamp, sizeof(entry->stamp));
        }
    }
}

bool pe_image_read(struct memory *memory, u64 start, bool is_flat, struct pe_image *out)
{
    struct layout layout = { .start = start, .is_flat = is_flat };
    struct directory metadata;
    *out = (struct pe_image){ 0 };
    if (!read_layout(memory, &layout) ||
        !memory_read(memory, address_of(&layout, layout.directories[DIRECTORY_MANAGED].rva) + 8,
                     &metadata, sizeof(metadata)))
        return false;
    out->metadata = (struct pe_part){ address_of(&layout, metadata.rva), metadata.size };
    read_debug_entries(memory, &layout, out);
    return true;
}
