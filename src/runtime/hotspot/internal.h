// What the files of this folder share.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "runtime/api/code_cache.h"
#include "runtime/api/tasks.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/hotspot/vm_structs.h"
#include "runtime/hotspot/walk/types.h"

struct hotspot_file {
    struct runtime_file base;
    struct elf_file *elf;
    u32 version; // Of Java, like 8 or 21.
    u64 symbols[VM_SYMBOL_COUNT];
    u64 stub_list;                     // StubCodeDesc::_list, or 0 in a stripped file.
    u64 statics[HOTSPOT_STATIC_COUNT]; // Likewise.
};

// Where the debug information of a compiled method is. 0 for a field that this version lacks.
struct scope_layout {
    u32 method;
    u32 entry_point, entry_offset; // The verified entry. It is an offset from JDK 23.
    u32 pcs_offset, pcs_end_offset, pc_size;
    u32 scopes_offset, scopes_begin;
    u32 immutable_data, immutable_size; // They hold both, from JDK 23.
    u32 metadata_offset, data_offset;
    u32 mutable_data, relocation_size; // That holds the metadata, from JDK 25.
};

struct class_layout {
    u32 const_method_size, const_method_flags, signature_index, max_locals;
    u32 pool_bytes, pool_length;
    u32 source_index_in_class, source_index_in_pool;
    u32 symbol_length, symbol_body;
    u32 constants, fields, field_count, field_stream;
    u32 superclass, mirror, loader, loader_classes, next_class; // The last is 0 if any is missing.
};

// `thread_class` is 0 if threads cannot be named.
struct thread_layout {
    u64 thread_class,
        string_class; // These are addresses of static variables, down to `flag_count`.
    u64 first_thread, thread_list, thread_count;
    u64 heap_base, heap_shift, class_base, class_shift;
    u64 flags, flag_count;
    u32 flag_size, flag_name, flag_value;
    u32 next, list_length, list_threads;
    u32 os_thread, pthread_id;
    u32 object, object_is_handle;
};

// How objects are laid out, which takes a running JVM to tell.
struct object_layout {
    bool is_known;
    bool has_narrow_oops, has_narrow_classes, has_compact_headers, has_coloured_pointers;
    u32 thread_name, string_value, string_coder;
};

// It changes with the list of threads.
struct thread_listing {
    u64 head, count;
};

struct virtual_threads {
    u64 containers_class, root_class; // Each is 0 until it has been loaded.
    u64 newest_class;                 // When they were last looked for.
    struct map trusted;
};

struct hotspot {
    struct runtime base;
    const struct hotspot_file *file;
    u64 bias;
    u64 java_heap; // The variable that points to it.
    struct hotspot_config config;
    struct scope_layout scopes;
    struct class_layout classes;
    struct thread_layout threads;
    struct object_layout objects;

    struct code_cache methods, compiled;
    struct map java_threads; // pthread id -> JavaThread, as last listed.
    struct thread_listing listed;
    struct buffer thread_name;
    struct map fields; // A class, and the address of a name -> the offset of that field, or 0.
    struct virtual_threads virtual_threads;

    // Of the last frame that was named.
    vector(struct managed_symbol) symbols;
    struct interner texts;
};

static inline struct hotspot *hotspot_of(struct runtime *runtime)
{
    return (struct hotspot *)runtime;
}

// An unsigned number of up to 8 bytes, or 0.
static inline u64 read_number(struct memory *memory, u64 address, size_t size)
{
    u64 value = 0;
    return memory_read(memory, address, &value, size) ? value : 0;
}

static inline u64 read_pointer(struct memory *memory, u64 address)
{
    return read_number(memory, address, sizeof(u64));
}

// detect.c
struct runtime_file *hotspot_probe(struct elf_file *elf, struct unwind_table *unwind);
bool hotspot_is_plumbing(const struct runtime_file *file, const char *symbol);

// layout.c
bool hotspot_prepare(struct runtime *runtime, struct memory *memory);

// classes.c

// A number in the JVM's UNSIGNED5 coding.
u32 hotspot_take_number(const struct hotspot *vm, struct cursor *in);

// Each appends to `out`, or returns false.
bool hotspot_read_bytes(struct memory *memory, u64 address, u64 size, struct buffer *out);
bool hotspot_read_symbol(const struct hotspot *vm, struct memory *memory, u64 symbol,
                         struct buffer *out);
bool hotspot_read_constant(const struct hotspot *vm, struct memory *memory, u64 pool, u32 index,
                           struct buffer *out);

// A text among the constants of the JVM's file, or "".
const char *hotspot_constant_at(const struct hotspot *vm, u64 address);

// Where a class's own field is in its objects, or 0.
u32 hotspot_field_offset(const struct hotspot *vm, struct memory *memory, u64 class,
                         const char *name);

// methods.c

// The cookie that a step would give the Method now, or 0.
u64 hotspot_method_cookie(const struct hotspot *vm, struct memory *memory, u64 method);

// Names the bytecode at `index`. With `other_index` it gives a line only if both have the same. The
// texts last until a method is next read. False if the Method no longer has that cookie.
bool hotspot_name_method(struct hotspot *vm, struct memory *memory, u64 method, u64 cookie,
                         s32 index, s32 other_index, struct managed_symbol *out);

// compiled_methods.c

// Appends to `vm->symbols` the methods that run at that place, innermost first.
bool hotspot_name_compiled(struct hotspot *vm, struct memory *memory,
                           const struct managed_frame *frame);

// symbolize.c

// Appends to `vm->symbols`, with copies of the texts.
void hotspot_add_stub(struct hotspot *vm, const char *name, bool is_plumbing);
void hotspot_add_symbol(struct hotspot *vm, struct managed_symbol symbol);
bool hotspot_symbolize(struct runtime *runtime, struct memory *memory,
                       const struct managed_frame *frame, struct managed_symbol *out);

// objects.c. What returns an object returns 0 for null, for a failure, and if it is given 0.

// The others need this. It does nothing the second time.
void hotspot_read_object_layout(struct hotspot *vm, struct memory *memory);

static inline u32 hotspot_reference_size(const struct hotspot *vm)
{
    return vm->objects.has_narrow_oops ? sizeof(u32) : sizeof(u64);
}

u64 hotspot_read_reference(const struct hotspot *vm, struct memory *memory, u64 address);

// `name` is a literal. The last two are for fields that hold references.
u64 hotspot_field_address(struct hotspot *vm, struct memory *memory, u64 object, const char *name);
u64 hotspot_read_field(struct hotspot *vm, struct memory *memory, u64 object, const char *name);
u64 hotspot_read_static(struct hotspot *vm, struct memory *memory, u64 class, const char *name);

struct java_array {
    u64 data, length;
};

struct java_array hotspot_read_array(const struct hotspot *vm, struct memory *memory, u64 array,
                                     u32 item_size);

// Appends its start, in UTF-8. False if it is empty, or no string.
bool hotspot_read_string(const struct hotspot *vm, struct memory *memory, u64 string,
                         struct buffer *out);

// virtual_threads.c
extern const struct task_ops virtual_thread_tasks;

// threads.c
const char *hotspot_thread_name(struct runtime *runtime, struct memory *memory, u64 thread_pointer);
