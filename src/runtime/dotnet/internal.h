// What the files of this folder share.
#pragma once

#include "runtime/api/code_cache.h"
#include "runtime/dotnet/dotnet.h"
#include "runtime/dotnet/pdb.h"
#include "runtime/dotnet/walk/state.h"
#include "target/memory/cached_memory.h"
#include "target/memory/walk_port.h"

// What differs between versions and is needed only for names.
struct dotnet_layout {
    u16 module_assembly; // Its PEAssembly.
    u16 file_layout;     // In a PEImage.
    u16 image_methods;   // In a ReadyToRunInfo: a HashMap from entry points to methods.
};

// These are the same in all versions.
enum {
    DOTNET_ASSEMBLY_FILE = 8,
    DOTNET_LAYOUT_START = 8,
    DOTNET_LAYOUT_FLAGS = 20,
    DOTNET_IMAGE_HEADER = 16,
    DOTNET_MAP_BUCKETS = 16,
    DOTNET_CHUNK_TOKENS = 18,
    DOTNET_TOKEN_BITS = 12,
};

struct dotnet_file {
    struct runtime_file base;
    u32 version;
    u64 globals; // The table for the debugger, which starts with the address of the map of code.
    struct dotnet_config config;
    struct dotnet_layout layout;
};

struct dotnet_assembly {
    u64 serial;
    bool has_image; // One that Reflection.Emit makes has none.
    bool is_used;   // Since the last sweep.
    struct metadata metadata;
    struct cached_memory blocks; // Of the metadata, since a name takes dozens of small reads.
    struct pdb *pdb;             // Or NULL.
};

struct dotnet {
    struct runtime base;
    const struct dotnet_file *file;
    u64 bias;
    const struct root *root;
    struct map assemblies; // Module -> struct dotnet_assembly *
    size_t pdb_bytes;
    struct code_cache methods;
    struct dotnet_stepper stepper; // For its ranges.
};

static inline struct dotnet *dotnet_of(struct runtime *runtime)
{
    return (struct dotnet *)runtime;
}

static inline struct dotnet_config *dotnet_config_of(struct dotnet *vm)
{
    return (struct dotnet_config *)vm->base.config.own;
}

// 0 if it cannot be read.
static inline u64 dotnet_word(struct memory *memory, u64 address)
{
    u64 word;
    return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

// detect.c
struct runtime_file *dotnet_probe(struct elf_file *elf, struct unwind_table *unwind);
bool dotnet_is_plumbing(const struct runtime_file *file, const char *symbol);

// assemblies.c. The result lasts until the next call of either.
struct dotnet_assembly *dotnet_assembly_of(struct dotnet *vm, struct memory *memory, u64 module,
                                           u64 serial);
void dotnet_forget_assemblies(struct dotnet *vm, bool keeps_used);

// symbolize.c
bool dotnet_symbolize(struct runtime *runtime, struct memory *memory,
                      const struct managed_frame *frame, struct managed_symbol *out);
