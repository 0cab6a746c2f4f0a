#include "binary/elf/elf_file.h"

#include <libdeflate.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <zstd.h>

#include "arch/abi.h"
#include "base/cursor.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/elf_tables.h"

enum { COMPRESS_ZSTD = 2, DIGESTED_END_BYTES = 1024 };
#define INFLATED_MAX_SIZE (2ULL << 30)

struct elf_inflated {
    Elf_Scn *handle;
    struct bytes data;
};

static void elf_file_release(struct elf_file **file)
{
    elf_file_close(*file);
}

static struct bytes image_range(const struct elf_file *file, u64 offset, u64 size)
{
    struct cursor in = cursor_at(file->image, offset);
    return cursor_bytes(&in, size);
}

static struct bytes find_build_id(struct bytes notes)
{
    for (struct cursor in = cursor_over(notes); cursor_left(&in);) {
        u64 name_size = cursor_u32(&in);
        u64 value_size = cursor_u32(&in);
        u32 type = cursor_u32(&in);
        struct bytes name = cursor_bytes(&in, (name_size + 3) & ~3ULL);
        struct bytes value = cursor_bytes(&in, value_size);
        if (!in.failed && type == NT_GNU_BUILD_ID && name_size == 4 && value_size <= 64 &&
            memcmp(name.data, "GNU", 4) == 0)
            return value;
        cursor_skip(&in, -value_size & 3);
    }
    return (struct bytes){ 0 };
}

static struct error *read_headers(struct elf_file *file)
{
    elf_version(EV_CURRENT);
    file->elf = elf_memory((char *)file->image.data, file->image.size);
    GElf_Ehdr header;
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &header))
        return error_new("it is not an ELF file");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != ELF_MACHINE)
        return error_new("it is not " PROCESSOR_NAME " code");
    file->entry = header.e_entry;

    GElf_Phdr segment;
    for (int i = 0; i < header.e_phnum && gelf_getphdr(file->elf, i, &segment); i++) {
        vector_push(&file->segments,
                    (struct elf_segment){ segment.p_vaddr, segment.p_offset, segment.p_filesz,
                                          segment.p_memsz, segment.p_type, segment.p_flags });
        if (segment.p_type == PT_NOTE && !file->build_id.size)
            file->build_id = find_build_id(image_range(file, segment.p_offset, segment.p_filesz));
    }
    if (!file->build_id.size)
        file->build_id = find_build_id(elf_file_section(file, ".note.gnu.build-id").data);
    return NULL;
}

// The program headers are at the start of a file, and the section headers at its end.
static u64 digest_of(const struct elf_file *file)
{
    size_t size = min_u64(file->image.size, DIGESTED_END_BYTES);
    u64 parts[] = {
        hash_bytes(file->image.data, size),
        hash_bytes(file->image.data + file->image.size - size, size),
        file->build_id.size ? hash_bytes(file->build_id.data, file->build_id.size) : 0,
    };
    return hash_bytes(parts, sizeof(parts));
}

bool elf_file_was_rewritten(struct elf_file *file)
{
    if (file->lazy && !file->has_tables) {
        file->has_tables = true;
        file->was_rewritten = !elf_tables_fetch(file, CHUNK_FOR_GOOD);
    }
    file->was_rewritten = file->was_rewritten || (file->mapped && digest_of(file) != file->digest);
    return file->was_rewritten;
}

static struct error *open_image(struct elf_file start, struct elf_file **out)
{
    scoped(elf_file_release) struct elf_file *file = alloc_copy(&start, sizeof(start));
    struct error *err = read_headers(file);
    if (err)
        return err;
    file->digest = file->mapped ? digest_of(file) : 0;
    *out = take(file);
    return NULL;
}

struct error *elf_file_open(int fd, struct elf_file **out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno("stat");
    return elf_file_open_part(fd, 0, (u64)status.st_size, out);
}

struct error *elf_file_open_part(int fd, u64 offset, u64 size, struct elf_file **out)
{
    if (size < sizeof(Elf64_Ehdr))
        return error_new("it is not an ELF file");
    // Writable, though private, since libelf may take its image to be so.
    void *data =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, (off_t)offset);
    if (data == MAP_FAILED)
        return error_from_errno("mmap");
    return open_image((struct elf_file){ .image = { data, size }, .mapped = true }, out);
}

struct error *elf_file_from_bytes(struct bytes image, struct elf_file **out)
{
    image.data = alloc_copy(image.data, image.size);
    return open_image((struct elf_file){ .image = image }, out);
}

struct error *elf_file_from_lazy(struct lazy_image *lazy, struct elf_file **out)
{
    return open_image(
        (struct elf_file){ .image = lazy_image_bytes(lazy), .lazy = lazy_image_share(lazy) }, out);
}

void elf_file_drop_pages(const struct elf_file *file)
{
    if (file->mapped)
        madvise((void *)file->image.data, file->image.size, MADV_DONTNEED);
    else if (file->lazy)
        lazy_image_drop(file->lazy);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    if (file->mapped)
        munmap((void *)file->image.data, file->image.size);
    else if (file->lazy)
        lazy_image_release(file->lazy);
    else
        free((void *)file->image.data);
    for (size_t i = 0; i < file->inflated.count; i++)
        free((void *)file->inflated.items[i].data.data);
    vector_free(&file->inflated);
    vector_free(&file->segments);
    free(file);
}

// libdeflate takes a third of zlib's time, and the C library's debug file is on every stack.
static bool inflate_exactly(struct bytes packed, u8 *out, size_t size)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && libdeflate_zlib_decompress(inflater, packed.data, packed.size, out,
                                                       size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

// libelf 0.188 cannot read zstd, so both kinds are done here.
static struct bytes inflate_section(struct bytes stored)
{
    struct cursor in = cursor_over(stored);
    u32 type = (u32)cursor_u64(&in);
    u64 size = cursor_u64(&in);
    cursor_skip(&in, sizeof(u64));
    u8 *data = in.failed || size > INFLATED_MAX_SIZE ? NULL : malloc(size + 1);
    if (!data)
        return (struct bytes){ 0 };

    struct bytes packed = cursor_bytes(&in, cursor_left(&in));
    if (type == COMPRESS_ZSTD ? ZSTD_decompress(data, size, packed.data, packed.size) == size
                              : type == ELFCOMPRESS_ZLIB && inflate_exactly(packed, data, size))
        return (struct bytes){ data, size };
    free(data);
    return (struct bytes){ 0 };
}

static struct bytes section_data(struct elf_file *file, Elf_Scn *handle, const GElf_Shdr *header)
{
    if (header->sh_type == SHT_NOBITS)
        return (struct bytes){ 0 };
    struct bytes stored = image_range(file, header->sh_offset, header->sh_size);
    if (!(header->sh_flags & SHF_COMPRESSED))
        return stored;
    for (size_t i = 0; i < file->inflated.count; i++) {
        if (file->inflated.items[i].handle == handle)
            return file->inflated.items[i].data;
    }
    vector_push(&file->inflated, (struct elf_inflated){ handle, inflate_section(stored) });
    return vector_last(&file->inflated).data;
}

static Elf_Scn *find_section(const struct elf_file *file, const char *name, Elf_Scn *previous,
                             GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) < 0)
        return NULL;
    for (Elf_Scn *handle = previous; (handle = elf_nextscn(file->elf, handle));) {
        const char *own_name =
            gelf_getshdr(handle, header) ? elf_strptr(file->elf, names, header->sh_name) : NULL;
        if (own_name && text_equal(own_name, name))
            return handle;
    }
    return NULL;
}

struct elf_section elf_file_section(struct elf_file *file, const char *name)
{
    return elf_file_section_after(file, name, NULL);
}

struct elf_section elf_file_section_after(struct elf_file *file, const char *name,
                                          Elf_Scn *previous)
{
    GElf_Shdr header;
    Elf_Scn *handle = find_section(file, name, previous, &header);
    if (!handle)
        return (struct elf_section){ 0 };
    return (struct elf_section){ handle, header.sh_addr, header.sh_size,
                                 section_data(file, handle, &header) };
}

bool elf_file_sections_readable(const struct elf_file *file)
{
    GElf_Ehdr header;
    size_t names;
    return gelf_getehdr(file->elf, &header) &&
           (!header.e_shoff ||
            (elf_getshdrstrndx(file->elf, &names) == 0 && elf_strptr(file->elf, names, 0)));
}

bool elf_file_has_section(const struct elf_file *file, const char *name)
{
    GElf_Shdr header;
    return find_section(file, name, NULL, &header) && header.sh_type != SHT_NOBITS &&
           header.sh_size;
}

bool elf_file_is_code(const struct elf_file *file, u64 elf_addr)
{
    for (size_t i = 0; elf_addr >= sizeof(Elf64_Ehdr) && i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            elf_addr - segment->elf_addr < segment->memory_size)
            return true;
    }
    return false;
}

const struct elf_segment *elf_file_segment(const struct elf_file *file, u32 type)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        if (file->segments.items[i].type == type)
            return &file->segments.items[i];
    }
    return NULL;
}

bool elf_file_next_dynamic(const struct elf_file *file, u64 tag, size_t *index, u64 *value)
{
    const struct elf_segment *dynamic = elf_file_segment(file, PT_DYNAMIC);
    struct cursor in = cursor_at(file->image, dynamic ? dynamic->file_offset : UINT64_MAX);
    cursor_skip(&in, *index * sizeof(Elf64_Dyn));
    for (u64 found; (found = cursor_u64(&in)) != DT_NULL;) {
        *value = cursor_u64(&in);
        ++*index;
        if (found == tag)
            return true;
    }
    return false;
}

struct bytes elf_file_bytes_at(const struct elf_file *file, u64 elf_addr)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        u64 offset = elf_addr - segment->elf_addr;
        if (segment->type != PT_LOAD || offset >= segment->file_size)
            continue;
        struct cursor in = cursor_at(file->image, segment->file_offset);
        cursor_skip(&in, offset);
        return cursor_bytes(&in, min_u64(segment->file_size - offset, cursor_left(&in)));
    }
    return (struct bytes){ 0 };
}

bool elf_file_mapped_addr(const struct elf_file *file, u64 file_offset, u64 size, u64 *elf_addr)
{
    // Segments can share a page of the file, and then the one with code is meant.
    bool found = false;
    for (size_t i = 0; i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type != PT_LOAD || segment->file_offset >= file_offset + size ||
            segment->file_offset + segment->file_size <= file_offset)
            continue;
        if (!found || segment->flags & PF_X)
            *elf_addr = segment->elf_addr - segment->file_offset + file_offset;
        if (segment->flags & PF_X)
            return true;
        found = true;
    }
    return found;
}

static bool visit_table(struct elf_file *file, u32 type,
                        bool (*visit)(void *context, const struct elf_symbol *symbol),
                        void *context)
{
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));) {
        GElf_Shdr header;
        GElf_Shdr names_header;
        if (!gelf_getshdr(handle, &header) || header.sh_type != type)
            continue;
        struct bytes table = image_range(file, header.sh_offset, header.sh_size);
        if (!gelf_getshdr(elf_getscn(file->elf, header.sh_link), &names_header) ||
            names_header.sh_type != SHT_STRTAB || table.size != header.sh_size) {
            file->bad_symbols = true;
            continue;
        }
        struct bytes names = image_range(file, names_header.sh_offset, names_header.sh_size);
        while (names.size && names.data[names.size - 1])
            names.size--;

        Elf64_Sym entry;
        const char *unit = "";
        u32 unit_number = 0;
        for (size_t at = 0; at + sizeof(entry) <= table.size; at += sizeof(entry)) {
            memcpy(&entry, table.data + at, sizeof(entry));
            file->bad_symbols |= entry.st_name >= names.size;
            if (ELF64_ST_TYPE(entry.st_info) == STT_FILE && entry.st_name < names.size) {
                // GNU ld lists the symbols that it has made local under a file without a name.
                unit = entry.st_name ? (const char *)names.data + entry.st_name : NULL;
                unit_number++;
            }
            bool is_static = ELF64_ST_BIND(entry.st_info) == STB_LOCAL &&
                             ELF64_ST_VISIBILITY(entry.st_other) == STV_DEFAULT;
            if (entry.st_shndx == SHN_UNDEF || !entry.st_name || entry.st_name >= names.size)
                continue;
            struct elf_symbol symbol = {
                .name = (const char *)names.data + entry.st_name,
                .elf_addr = entry.st_value,
                .size = entry.st_size,
                .type = ELF64_ST_TYPE(entry.st_info),
                .binding = ELF64_ST_BIND(entry.st_info),
                .section = entry.st_shndx,
                .unit = is_static ? unit : NULL,
                .unit_number = unit_number,
            };
            if (!visit(context, &symbol))
                return false;
        }
    }
    return true;
}

void elf_file_each_symbol(struct elf_file *file,
                          bool (*visit)(void *context, const struct elf_symbol *symbol),
                          void *context)
{
    if (visit_table(file, SHT_DYNSYM, visit, context))
        visit_table(file, SHT_SYMTAB, visit, context);
}
