#include "runtime/jit/gdb_jit.h"

#include <elf.h>
#include <string.h>

#include "base/scope.h"
#include "binary/symbols/demangle.h"

enum {
    ENTRY_LIMIT = 1 << 14,
    READ_LIMIT = 32 << 20, // Of tables, in one pass over the list.
    TAIL_BYTES = 1024,     // An object ends in its section headers, which have its addresses.
};

struct descriptor {
    u32 version, action;
    u64 relevant_entry, first_entry;
};

struct entry {
    u64 next, previous, object, size;
};

struct known_object {
    u32 first_code, end_code;
    u64 seen_ns;
};

struct pass {
    struct memory *memory;
    struct jit_table *table;
    struct jit_code times;
    u64 room;
};

// Replaces the contents of `out`.
static bool read_part(struct pass *pass, const struct entry *entry, u64 offset, u64 size,
                      struct buffer *out)
{
    if (!size || offset > entry->size || size > entry->size - offset || size > pass->room)
        return false;
    pass->room -= size;
    vector_resize(out, size);
    return memory_read(pass->memory, entry->object + offset, out->items, size);
}

// Numba puts a version and its options into tags.
static void add_function(struct pass *pass, const char *symbol, u64 start, u32 size)
{
    scoped(buffer_free) struct buffer name = { 0 };
    demangle(symbol, &name);
    const char *text = buffer_text(&name), *tag = strstr(text, "[abi:");
    struct bytes plain = { (const u8 *)text, tag ? (size_t)(tag - text) : name.count };
    struct jit_code code = pass->times;
    code.start = start;
    code.size = size;
    code.name = jit_table_text(pass->table, plain);
    jit_table_add(pass->table, code);
}

static void read_symbols(struct pass *pass, const struct entry *entry, const Elf64_Ehdr *header,
                         const Elf64_Shdr *sections, const Elf64_Shdr *table)
{
    scoped(buffer_free) struct buffer symbols = { 0 }, names = { 0 };
    const Elf64_Shdr *texts = &sections[table->sh_link];
    if (!read_part(pass, entry, table->sh_offset, table->sh_size, &symbols) ||
        !read_part(pass, entry, texts->sh_offset, texts->sh_size, &names))
        return;
    vector_last(&names) = 0;
    const Elf64_Sym *symbol = (const Elf64_Sym *)symbols.items;
    for (size_t left = symbols.count / sizeof(*symbol); left && !jit_table_full(pass->table);
         left--, symbol++) {
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_name >= names.count ||
            symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= header->e_shnum ||
            symbol->st_size - 1 >= JIT_CODE_MAX_SIZE)
            continue;
        const char *name = (const char *)names.items + symbol->st_name;
        size_t length = strnlen(name, NAME_MAX_SIZE);
        if (length == NAME_MAX_SIZE || length > pass->room)
            continue;
        pass->room -= length;
        u64 base = header->e_type == ET_REL ? sections[symbol->st_shndx].sh_addr : 0;
        add_function(pass, name, base + symbol->st_value, (u32)symbol->st_size);
    }
}

static void read_object(struct pass *pass, const struct entry *entry)
{
    Elf64_Ehdr header;
    scoped(buffer_free) struct buffer bytes = { 0 };
    if (!memory_read(pass->memory, entry->object, &header, sizeof(header)) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !read_part(pass, entry, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), &bytes))
        return;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)bytes.items;
    for (u32 i = 0; i < header.e_shnum; i++) {
        if (sections[i].sh_type == SHT_SYMTAB && sections[i].sh_link < header.e_shnum)
            read_symbols(pass, entry, &header, sections, &sections[i]);
    }
}

// The hash tells an entry from a later one at the same address.
static bool read_entry(struct memory *memory, u64 address, struct entry *out, u64 *hash)
{
    u8 tail[TAIL_BYTES];
    if (!memory_read(memory, address, out, sizeof(*out)))
        return false;
    u64 size = min_u64(out->size, sizeof(tail));
    if (!memory_read(memory, out->object + out->size - size, tail, size))
        return false;
    u64 parts[] = { address, out->object, out->size, hash_bytes(tail, size) };
    *hash = hash_bytes(parts, sizeof(parts));
    return true;
}

// It comes before any code of the same pass that has taken the place, so that this one counts.
static void vacate_missing(struct gdb_jit *list, const struct pass *pass)
{
    scoped(vector_release) u64_vector gone = { 0 };
    for (struct map_entry each = { 0 }; map_next(&list->objects, &each);) {
        const struct known_object *object = each.value;
        if (object->seen_ns == pass->times.by_ns)
            continue;
        vector_push(&gone, *(const u64 *)each.key);
        for (u32 i = object->first_code; i < object->end_code; i++) {
            struct jit_code code = pass->times;
            code.by_ns--;
            code.start = pass->table->codes.items[i].start;
            code.size = pass->table->codes.items[i].size;
            jit_table_add(pass->table, code);
        }
    }
    for (size_t i = 0; i < gone.count; i++)
        map_remove(&list->objects, &gone.items[i]);
}

// False if the list broke off, as it may while it is being changed.
static bool read_list(struct gdb_jit *list, struct pass *pass, u64 address)
{
    for (u32 count = 0; address && count < ENTRY_LIMIT && !jit_table_full(pass->table); count++) {
        struct entry entry;
        u64 hash;
        bool added;
        if (!read_entry(pass->memory, address, &entry, &hash))
            return false;
        struct known_object *object = map_insert(&list->objects, &hash, &added);
        if (object->seen_ns == pass->times.by_ns)
            return false;
        object->seen_ns = pass->times.by_ns;
        if (added) {
            object->first_code = (u32)pass->table->codes.count;
            read_object(pass, &entry);
            object->end_code = (u32)pass->table->codes.count;
        }
        address = entry.next;
    }
    return true;
}

void gdb_jit_read(struct gdb_jit *list, struct memory *memory, u64 now_ns, struct jit_table *table)
{
    struct descriptor descriptor;
    struct entry head;
    u64 hash = 0;
    struct pass pass = {
        memory, table, { .after_ns = list->read_ns, .by_ns = now_ns }, READ_LIMIT
    };
    list->read_ns = now_ns;
    if (!memory_read(memory, list->descriptor, &descriptor, sizeof(descriptor)) ||
        descriptor.version != 1)
        return;
    read_entry(memory, descriptor.first_entry, &head, &hash);
    hash ^= hash_bytes(&descriptor, sizeof(descriptor));
    if (hash == list->head_hash)
        return;
    if (!list->objects.key_size)
        list->objects = map_of(u64, struct known_object);
    if (!read_list(list, &pass, descriptor.first_entry))
        return;
    vacate_missing(list, &pass);
    list->head_hash = hash;
}

void gdb_jit_free(struct gdb_jit *list)
{
    map_free(&list->objects);
}
