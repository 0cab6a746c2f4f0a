// The kernel formats each line of /proc/kallsyms as it is read, which takes most of the time. It
// lists its own symbols first and in order, so the file is read only as far as a look-up needs.
#include "binary/symbols/kallsyms.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <string.h>

#include "arch/abi.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/range_index.h"

enum { BPF_MAX_FUNCTIONS = 256 };
#define RELOAD_INTERVAL_NS (10 * NS_PER_S)

struct kallsyms {
    char *path;
    FILE *in;
    bool opened;
    const char *problem;
    struct arena texts;
    vector(struct kernel_symbol) symbols; // A NULL name ends a stretch of code.
    range_index core;                     // In order; their sizes are unused.
    range_index loadable;                 // Modules and BPF programs.
    struct map known;                     // Hash of a line of those -> index of `symbols`.
    struct map bpf_sizes;                 // Address -> size.
    u64 loaded_ns;
};

struct kallsyms *kallsyms_new(const char *path)
{
    struct kallsyms *kallsyms = alloc_new(struct kallsyms);
    kallsyms->path = text_copy(path);
    kallsyms->known = map_of(u64, u64);
    kallsyms->bpf_sizes = map_of(u64, u32);
    return kallsyms;
}

void kallsyms_free(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    if (kallsyms->in)
        fclose(kallsyms->in);
    arena_free(&kallsyms->texts);
    vector_free(&kallsyms->symbols);
    vector_free(&kallsyms->core);
    vector_free(&kallsyms->loadable);
    map_free(&kallsyms->known);
    map_free(&kallsyms->bpf_sizes);
    free(kallsyms->path);
    free(kallsyms);
}

static u64 add_symbol(struct kallsyms *kallsyms, char type, const char *name, const char *module)
{
    bool is_code =
        strchr("tTwW", type) && !text_equal(name, "_etext") && !text_equal(name, "_einittext");
    struct arena *texts = &kallsyms->texts;
    vector_push(&kallsyms->symbols,
                (struct kernel_symbol){ is_code ? arena_text(texts, name, strlen(name)) : NULL,
                                        *module ? arena_text(texts, module, strlen(module)) : "" });
    return kallsyms->symbols.count - 1;
}

// "ffffffffc0201000 t name\t[module]". False at the end of the file.
static bool read_line(struct kallsyms *kallsyms)
{
    char line[1024];
    if (!fgets_unlocked(line, sizeof(line), kallsyms->in))
        return false;
    char *rest;
    u64 address = strtoull(line, &rest, 16);
    if (!address || strlen(rest) < 4 || rest[0] != ' ' || rest[2] != ' ')
        return true;
    u64 hash = strchr(rest, '\t') ? text_hash(rest) : 0;
    char type = rest[1];
    rest += 3;
    const char *name = strsep(&rest, "\t\n");
    if (rest && *rest++ == '[') {
        bool added;
        u64 *index = map_insert(&kallsyms->known, &hash, &added);
        if (added)
            *index = add_symbol(kallsyms, type, name, strsep(&rest, "]"));
        range_index_add(&kallsyms->loadable, address, 0, *index);
    } else if (!kallsyms->loaded_ns &&
               (!kallsyms->core.count || address >= vector_last(&kallsyms->core).start)) {
        range_index_add(&kallsyms->core, address, 0, add_symbol(kallsyms, type, name, ""));
    }
    return true;
}

// BPF programs share pages with code that has no symbol, such as seccomp filters.
static void read_bpf_sizes(struct kallsyms *kallsyms)
{
    map_free(&kallsyms->bpf_sizes);
    for (u32 id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
        u64 starts[BPF_MAX_FUNCTIONS] = { 0 };
        u32 sizes[BPF_MAX_FUNCTIONS] = { 0 };
        struct bpf_prog_info info = { .nr_jited_ksyms = BPF_MAX_FUNCTIONS,
                                      .nr_jited_func_lens = BPF_MAX_FUNCTIONS,
                                      .jited_ksyms = (uintptr_t)starts,
                                      .jited_func_lens = (uintptr_t)sizes };
        scoped(fd_close) int fd = bpf_prog_get_fd_by_id(id);
        if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &(u32){ sizeof(info) }) < 0)
            continue;
        for (size_t i = 0; i < BPF_MAX_FUNCTIONS && starts[i]; i++)
            *(u32 *)map_insert(&kallsyms->bpf_sizes, &starts[i], NULL) = sizes[i];
    }
}

static bool core_reaches(const struct kallsyms *kallsyms, u64 address)
{
    return kallsyms->core.count && vector_last(&kallsyms->core).start > address;
}

static void read_past(struct kallsyms *kallsyms, u64 address)
{
    // Modules and BPF programs come and go.
    bool stale = kallsyms->loaded_ns && clock_now_ns() - kallsyms->loaded_ns > RELOAD_INTERVAL_NS;
    if (!kallsyms->in && !kallsyms->problem && (!kallsyms->opened || stale)) {
        kallsyms->opened = true;
        kallsyms->loadable.count = 0;
        kallsyms->in = fopen(kallsyms->path, "re");
        if (!kallsyms->in)
            kallsyms->problem = "kernel frames have no names: /proc/kallsyms cannot be read";
    }
    if (!kallsyms->in)
        return;
    while (read_line(kallsyms)) {
        if (core_reaches(kallsyms, address))
            return;
    }
    fclose(take(kallsyms->in));
    kallsyms->loaded_ns = clock_now_ns();
    map_free(&kallsyms->bpf_sizes);
    range_index_seal(&kallsyms->loadable);
    if (!kallsyms->core.count)
        kallsyms->problem =
            "kernel frames have no names: /proc/kallsyms hides its addresses. Run "
            "as root or with CAP_SYSLOG, with the sysctl kernel.kptr_restrict at 0 or 1";
}

// Lower is better. Section markers and the 32-bit twins of system calls share functions' addresses.
static size_t obscurity(const char *name)
{
    bool marker = text_ends_with(name, "text") || text_ends_with(name, "_text_start") ||
                  text_ends_with(name, "_text_end") || text_starts_with(name, KERNEL_COMPAT_PREFIX);
    return (marker ? 256 : 0) + strspn(name, "_");
}

// The best name of those at the start that precedes `rank`; NULL if it is not code.
static const struct kernel_symbol *best_alias(const struct kallsyms *kallsyms,
                                              const range_index *index, size_t rank)
{
    const struct kernel_symbol *best = NULL;
    for (size_t i = rank; i && index->items[i - 1].start == index->items[rank - 1].start; i--) {
        const struct kernel_symbol *symbol = &kallsyms->symbols.items[index->items[i - 1].value];
        if (!symbol->name)
            return NULL;
        if (!best || obscurity(symbol->name) < obscurity(best->name))
            best = symbol;
    }
    return best;
}

static const struct kernel_symbol *find_loadable(struct kallsyms *kallsyms, u64 address)
{
    const range_index *index = &kallsyms->loadable;
    size_t rank = range_index_rank(index, address);
    const struct kernel_symbol *symbol = best_alias(kallsyms, index, rank);
    if (!symbol)
        return NULL;
    u64 start = index->items[rank - 1].start;
    if (text_starts_with(symbol->name, "bpf_prog_") && text_equal(symbol->module, "bpf")) {
        if (!kallsyms->bpf_sizes.count)
            read_bpf_sizes(kallsyms);
        const u32 *size = map_find(&kallsyms->bpf_sizes, &start);
        return size && address - start < *size ? symbol : NULL;
    }
    // A module's last function owns no more for certain than the rest of its page.
    const struct kernel_symbol *next =
        rank < index->count ? &kallsyms->symbols.items[index->items[rank].value] : NULL;
    bool bounded = next && next->name && text_equal(next->module, symbol->module) &&
                   !text_equal(symbol->module, "bpf");
    u64 page_bytes = (u64)getpagesize();
    return bounded || address / page_bytes == start / page_bytes ? symbol : NULL;
}

bool kallsyms_lookup(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *out)
{
    if (!core_reaches(kallsyms, address))
        read_past(kallsyms, address);
    const struct kernel_symbol *symbol =
        core_reaches(kallsyms, address)
            ? best_alias(kallsyms, &kallsyms->core, range_index_rank(&kallsyms->core, address))
            : find_loadable(kallsyms, address);
    if (symbol)
        *out = *symbol;
    return symbol;
}

const char *kallsyms_problem(const struct kallsyms *kallsyms)
{
    return kallsyms->problem;
}
