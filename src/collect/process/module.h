// A module is a file of code, opened once for all the processes that map it.
#pragma once

#include "base/fs/target_root.h"
#include "base/map.h"
#include "binary/symbols/symbols.h"
#include "binary/unwind/unwind.h"
#include "collect/process/replay.h"
#include "collect/process/slots.h"
#include "recording/model.h"
#include "runtime/source_maps.h"
#include "target/proc/mapping_event.h"

struct module {
    char *path;            // ARCHIVE!/NAME for a member of an archive.
    u64 file_offset, size; // Of its ELF image in the file that is mapped.
    char *problem;         // Why `elf` is NULL, if it is.
    struct elf_file *elf;
    struct unwind_table *unwind;
    struct runtime_file *runtimes; // The first of those that it holds, or NULL.
    bool is_program;               // Made to be run, and not to be loaded.
    bool is_go_program;
    bool is_execute_only; // Some who may run it may not read it.
    struct root *root;

    u64 serial; // No other module has it, though a later one may have this one's address.
    u32 users;  // Mappings, past ones included.
    u64 last_used_ns;
    u64 inode;
    u64 settle_ns; // When it was first mapped, if it has a lazy image that has not been settled.
    u64 read_ahead_bytes; // Its share of the modules'.
    bool has_run;         // A stack has been walked through its code.

    // Look-ups of names run without the collector's lock, and so have a view of their own.
    struct elf_file *symbolizer_elf;
    struct symbols *symbols;
    struct source_maps source_maps;

    struct slots slots;
};

struct modules {
    struct map by_file;    // What stat says of the file -> module.
    struct map by_mapping; // What a mapping says of it -> the module that it last stood for.
    vector(struct module *) all;
    u64 last_serial;
    struct module *vdso;
    struct symbol_search *search;
    const struct replay *replay; // NULL for a live source.
    u64 read_ahead_room;         // In bytes. Set it to 0 where no names are wanted.
};

void modules_init(struct modules *modules, const char *const *symbol_folders, size_t count);
void modules_free(struct modules *modules);

// The module of a mapping, which the caller holds until module_release. NULL for generated code.
struct module *modules_acquire(struct modules *modules, const struct mapping_event *mapping,
                               struct root *root);
// One for files that were found afterwards, which it takes. It lasts until modules_free.
struct module *modules_adopt(struct modules *modules, const char *path, struct root *root,
                             struct elf_file *code, struct elf_file *symbols);
struct module *module_share(struct module *module);
void module_release(struct module *module, u64 time_ns);

// Says that a process runs its code, and so that its file may be read without getting in the way of
// an unmount.
void module_note_mapper(struct module *module, struct file_mapper mapper);

// Why it gives no names.
const char *module_problem(const struct module *module);

// Frees what look-ups have loaded. The next one loads it again. For the thread that does them.
void module_unload_symbols(const struct modules *modules, struct module *module);

// Closes the modules that nothing has held since then, and sooner those that would keep a deleted
// file or a container's root from being freed.
void modules_sweep(struct modules *modules, u64 unused_since_ns);

// Whether it is how the kernel names anonymous memory that can be shared.
bool modules_path_is_shared_memory(const char *path);
