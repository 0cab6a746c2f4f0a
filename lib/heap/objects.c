#include "heap/objects.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "heap/processor.h"

enum { VERSION_HIDDEN = 0x8000 };

static bool holds(const struct heap_object *object, uint64_t address)
{
    return address >= object->start && address < object->end;
}

static uint64_t dynamic_value(const struct heap_object *object, long tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

// glibc adds the bias to these where it can write, and musl never does.
static void *dynamic_table(const struct heap_object *object, long tag)
{
    uint64_t value = dynamic_value(object, tag);
    return value ? (void *)(holds(object, value) ? value : value + object->bias) : NULL;
}

static ElfW(Sym) * definition(const struct heap_object *object, uint32_t index, const char *name)
{
    ElfW(Sym) *symbol = (ElfW(Sym) *)dynamic_table(object, DT_SYMTAB) + index;
    const char *names = dynamic_table(object, DT_STRTAB);
    const ElfW(Half) *versions = dynamic_table(object, DT_VERSYM);
    bool is_it = symbol->st_shndx != SHN_UNDEF && strcmp(names + symbol->st_name, name) == 0 &&
                 !(versions && versions[index] & VERSION_HIDDEN);
    return is_it ? symbol : NULL;
}

static ElfW(Sym) * find_symbol(const struct heap_object *object, const char *name)
{
    const uint32_t *table = dynamic_table(object, DT_GNU_HASH);
    ElfW(Sym) *symbol = NULL;
    if (!table) {
        table = dynamic_table(object, DT_HASH);
        for (uint32_t i = 0; table && !symbol && i < table[1]; i++)
            symbol = definition(object, i, name);
        return symbol;
    }
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (unsigned char)*at;
    uint32_t bucket_count = table[0], first_index = table[1], filter_words = table[2];
    const uint32_t *buckets = table + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    for (uint32_t i = bucket_count ? buckets[hash % bucket_count] : 0; i && !symbol; i++) {
        uint32_t link = buckets[bucket_count + i - first_index];
        symbol = (link | 1) == (hash | 1) ? definition(object, i, name) : NULL;
        if (link & 1)
            break;
    }
    return symbol;
}

void *heap_object_find(const struct heap_object *object, const char *name)
{
    const ElfW(Sym) *symbol = find_symbol(object, name);
    if (!symbol)
        return NULL;
    void *address = (void *)(object->bias + symbol->st_value);
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))address)() : address;
}

#ifdef DLFO_EH_SEGMENT_TYPE
#pragma weak _dl_find_object

bool heap_object_at(uint64_t address, struct heap_object *out)
{
    struct dl_find_object found;
    if (!_dl_find_object || _dl_find_object((void *)address, &found) != 0)
        return false;
    *out = (struct heap_object){ .path = found.dlfo_link_map->l_name,
                                 .bias = found.dlfo_link_map->l_addr,
                                 .start = (uintptr_t)found.dlfo_link_map->l_addr,
                                 .end = UINT64_MAX,
                                 .dynamic = found.dlfo_link_map->l_ld };
    return true;
}
#else
bool heap_object_at(uint64_t address, struct heap_object *out)
{
    return false;
}
#endif

struct visit {
    bool (*is_last)(struct visit *visit, const struct heap_object *object);
    struct heap_object *out;
    uint64_t address;
    const char *name;
    bool skips; // Until it has passed this library.
    const struct heap_redirect *redirects;
    size_t redirect_count;
};

static int visit_object(struct dl_phdr_info *info, size_t size, void *context)
{
    struct heap_object object = { .path = info->dlpi_name,
                                  .bias = info->dlpi_addr,
                                  .start = UINT64_MAX,
                                  .segments = info->dlpi_phdr,
                                  .segment_count = info->dlpi_phnum };
    for (size_t i = 0; i < object.segment_count; i++) {
        const ElfW(Phdr) *segment = &object.segments[i];
        uint64_t start = object.bias + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_DYNAMIC)
            object.dynamic = (const ElfW(Dyn) *)start;
        if (segment->p_type == PT_LOAD && start < object.start)
            object.start = start;
        if (segment->p_type == PT_LOAD && end > object.end)
            object.end = end;
    }
    struct visit *visit = context;
    if (!visit->is_last(visit, &object))
        return 0;
    if (visit->out)
        *visit->out = object;
    return 1;
}

static bool has_address(struct visit *visit, const struct heap_object *object)
{
    return holds(object, visit->address);
}

bool heap_object_holding(uint64_t address, struct heap_object *out)
{
    return dl_iterate_phdr(visit_object, &(struct visit){ has_address, out, .address = address });
}

static bool has_name(struct visit *visit, const struct heap_object *object)
{
    bool is_ours = holds(object, (uint64_t)has_name);
    if (visit->skips)
        visit->skips = !is_ours;
    else if (!is_ours || !heap_library.is_late)
        visit->address = (uint64_t)heap_object_find(object, visit->name);
    return visit->address;
}

void *heap_find_first(const char *name, struct heap_object *out)
{
    struct visit visit = { has_name, out, .name = name };
    dl_iterate_phdr(visit_object, &visit);
    return (void *)visit.address;
}

void *heap_find_next(const char *name, struct heap_object *out)
{
    struct visit visit = { has_name, out, .name = name, .skips = !heap_library.is_late };
    dl_iterate_phdr(visit_object, &visit);
    return (void *)visit.address;
}

static int protection_at(const struct heap_object *object, uint64_t page)
{
    int protection = PROT_NONE;
    for (size_t i = 0; i < object->segment_count; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        uint64_t start = (object->bias + segment->p_vaddr) & -heap_page_bytes();
        uint64_t end = object->bias + segment->p_vaddr + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && page >= start && page + heap_page_bytes() <= end)
            return PROT_READ;
        if (segment->p_type == PT_LOAD && page >= start && page < end)
            protection = (segment->p_flags & PF_R ? PROT_READ : 0) |
                         (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void overwrite(const struct heap_object *object, uint64_t *word, uint64_t value)
{
    uint64_t page = (uintptr_t)word & -heap_page_bytes();
    int protection = protection_at(object, page);
    if ((uintptr_t)word % sizeof(*word) || !protection ||
        raw_call(mprotect, page, heap_page_bytes(), protection | PROT_WRITE) < 0)
        return;
    store(*word, value);
    raw_call(mprotect, page, heap_page_bytes(), protection);
}

static void redirect_relocations(const struct visit *visit, const struct heap_object *object,
                                 long table_tag, long size_tag)
{
    const ElfW(Rela) *relocations = dynamic_table(object, table_tag);
    const ElfW(Sym) *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = relocations ? dynamic_value(object, size_tag) / sizeof(*relocations) : 0;
    for (size_t i = table_tag == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0; i < count;
         i++) {
        if (!HEAP_RELOCATION_IS_ADDRESS(ELF64_R_TYPE(relocations[i].r_info)))
            continue;
        uint64_t *word = (uint64_t *)(object->bias + relocations[i].r_offset);
        const char *name = names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name;
        for (size_t j = 0; j < visit->redirect_count; j++) {
            const struct heap_redirect *redirect = &visit->redirects[j];
            if (redirect->next && *word == (uintptr_t)redirect->next &&
                strcmp(name, redirect->name) == 0)
                overwrite(object, word, (uintptr_t)redirect->hook);
        }
    }
}

static bool redirect_symbols(struct visit *visit, const struct heap_object *object)
{
    for (size_t i = 0; i < visit->redirect_count; i++) {
        const struct heap_redirect *redirect = &visit->redirects[i];
        bool is_here = holds(object, (uintptr_t)redirect->next);
        ElfW(Sym) *symbol = is_here ? find_symbol(object, redirect->name) : NULL;
        if (symbol && object->bias + symbol->st_value == (uintptr_t)redirect->next)
            overwrite(object, &symbol->st_value, (uintptr_t)redirect->hook - object->bias);
    }
    return false;
}

// The loader takes the address from the symbol, for lazy bindings and later libraries alike.
static bool redirect_object(struct visit *visit, const struct heap_object *object)
{
    redirect_symbols(visit, object);
    redirect_relocations(visit, object, DT_RELA, DT_RELASZ);
    redirect_relocations(visit, object, DT_JMPREL, DT_PLTRELSZ);
    return false;
}

void heap_redirect_exported(const struct heap_redirect *redirects, size_t count)
{
    struct visit visit = { heap_library.is_late ? redirect_object : redirect_symbols,
                           .redirects = redirects, .redirect_count = count };
    dl_iterate_phdr(visit_object, &visit);
}

void heap_redirect_all(const struct heap_redirect *redirects, size_t count)
{
    struct visit visit = { redirect_object, .redirects = redirects, .redirect_count = count };
    dl_iterate_phdr(visit_object, &visit);
}
