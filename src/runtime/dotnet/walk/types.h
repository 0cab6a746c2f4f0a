// What the steps through .NET's frames are given, and what they yield. Shared with the kernel.
//
// All managed code has unwind data in the format of Windows, on Linux too: the JIT keeps it beside
// each method, and a precompiled (ReadyToRun) image has one table for all of its own.
#pragma once

#include "walk/jit_step.h"

// The `flags` of a frame. `position` counts from `id`.
enum dotnet_frame {
    DOTNET_COMPILED,    // `id` is the start of the method's code.
    DOTNET_PRECOMPILED, // `id` is that of a function, and the cookie its place in the table.
    DOTNET_STUB,        // It only passes a call on.
    DOTNET_HELPER,      // A copy of a routine of the runtime's, like its write barrier.
    DOTNET_NONE,
};

enum { DOTNET_CONFIG_ADDRESSES = 1 };

// These are the same in all versions. Where a runtime describes itself, dotnet_probe() compares.
struct dotnet_fragment {
    u64 next, start, end, section;
};

enum dotnet_section_flag { DOTNET_COLLECTIBLE = 1, DOTNET_CODE_HEAP = 2, DOTNET_STUB_RANGES = 4 };

struct dotnet_section {
    u64 start, end;
    u32 flags, padding;
    u64 manager, module, heap;
};

// A method, or one of its handlers.
struct dotnet_function {
    u32 start, end, unwind_data;
};

// The word before a compiled method points to this. The first function follows it.
struct dotnet_code_header {
    u64 debug_info, handlers, gc_info, method;
    u32 function_count;
    struct dotnet_function first;
};

// A MethodDesc. It is in a chunk, which starts with a pointer to its type's MethodTable.
struct dotnet_method {
    u16 token_remainder;
    u8 chunk_index, entry_flags;
    u16 slot, flags;
};

enum {
    DOTNET_HEAP_MAP = 32,          // Where the map of a code heap begins, and then the map.
    DOTNET_IMAGE_COMPOSITE = 40,   // In a ReadyToRunInfo: the one with the tables.
    DOTNET_IMAGE_FUNCTIONS = 80,   // And then their number.
    DOTNET_CHUNK_BYTES = 24,       // Before its first method.
    DOTNET_TYPE_MODULE = 24,       // In .NET 8 it is the module that has loaded the type.
    DOTNET_TYPE_AUXILIARY = 32,    // From .NET 9,
    DOTNET_AUXILIARY_MODULE = 8,   // that has it.
    DOTNET_LAST_STUB_HEADER = 0xf, // In place of a code header.
    DOTNET_METHOD_KIND_MASK = 7,
    DOTNET_DYNAMIC_METHOD = 7,
    DOTNET_NAME_BYTES = 128, // Of a dynamic method: as much as is hashed and shown.
};

struct dotnet_config {
    u64 code_map;
    u16 module_image, module_allocator;
    u16 allocator_serial;
    u16 dynamic_name;
    u32 has_auxiliary;
};
