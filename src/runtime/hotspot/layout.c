// Takes the offsets that the walk and the names need from the JVM's own tables.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/text_range.h"
#include "runtime/hotspot/internal.h"

// Of an interpreted frame. From JDK 9 it also holds its class's mirror.
enum { FIXED_SLOTS = BY_PROCESSOR(9, 10), FIXED_SLOTS_IN_8 = 8 };

static bool has_type(const struct vm_structs *structs, const char *names, const char *type)
{
    const struct vm_field *field = vm_find(structs, names);
    return field && text_equal(field->type, type);
}

static struct hotspot_blob_layout read_blob_layout(struct vm_structs *structs)
{
    u16 start = (u16)vm_need(structs, "HeapBlock");
#define IN_BLOCK(names) (u16)(start + vm_need(structs, names))
    struct hotspot_blob_layout layout = {
        .used = (u16)vm_need(structs, "HeapBlock::Header::_used"),
        .start = start,
        .name = IN_BLOCK("CodeBlob::_name"),
        .size = IN_BLOCK("CodeBlob::_size"),
        .header_size = IN_BLOCK("CodeBlob::_header_size"),
        .frame_size = IN_BLOCK("CodeBlob::_frame_size"),
        .frame_complete = IN_BLOCK("CodeBlob::_frame_complete_offset"),
        .common_bytes = IN_BLOCK("CodeBlob"),
        .compile_id = IN_BLOCK("nmethod::_compile_id"),
        .stub_offset = IN_BLOCK("nmethod::_stub_offset"),
        .orig_pc_offset = IN_BLOCK("nmethod::_orig_pc_offset"),
        .deopt_handlers = {
            IN_BLOCK("CompiledMethod::_deopt_handler_begin nmethod::_deopt_handler_begin "
                     "nmethod::_deopt_handler_offset nmethod::_deoptimize_offset"),
            IN_BLOCK("CompiledMethod::_deopt_mh_handler_begin nmethod::_deopt_mh_handler_begin "
                     "nmethod::_deopt_mh_handler_offset nmethod::_deoptimize_mh_offset"),
        },
        .method_bytes = IN_BLOCK("nmethod"),
        .method_header_size = (u16)vm_need(structs, "nmethod"),
        .frame_complete_is_short = has_type(structs, "CodeBlob::_frame_complete_offset", "int16_t"),
        .handlers_are_addresses =
            !!vm_find(structs, "CompiledMethod::_deopt_handler_begin nmethod::_deopt_handler_begin"),
    };
    if (vm_find(structs, "CodeBlob::_code_begin"))
        layout.code_begin = IN_BLOCK("CodeBlob::_code_begin");
    else
        layout.code_offset = IN_BLOCK("CodeBlob::_code_offset");
#undef IN_BLOCK
    return layout;
}

// Field by field, so that no padding is left unset.
static void read_config(struct hotspot *vm, struct vm_structs *structs)
{
    struct hotspot_config *config = &vm->config;
    struct text_range text = text_range_of(vm->file->elf);
    config->heaps = vm_need(structs, "CodeCache::_heaps CodeCache::_heap");
    config->interpreter = vm_need(structs, "AbstractInterpreter::_code");
    config->call_stub_return = vm_need(structs, "StubRoutines::_call_stub_return_address");
    config->text_start = text.start + vm->bias;
    config->text_end = text.end + vm->bias;
    config->has_many_heaps = !!vm_find(structs, "CodeCache::_heaps");
    config->array_length =
        (u16)vm_need(structs, "GrowableArrayBase::_len GenericGrowableArray::_len");
    config->array_data = (u16)vm_need(structs, "GrowableArray<int>::_data");
    config->heap_memory = (u16)vm_need(structs, "CodeHeap::_memory");
    config->heap_segmap = (u16)vm_need(structs, "CodeHeap::_segmap");
    config->heap_segment_bits = (u16)vm_need(structs, "CodeHeap::_log2_segment_size");
    config->queue_buffer = (u16)vm_need(structs, "StubQueue::_stub_buffer");
    config->queue_limit = (u16)vm_need(structs, "StubQueue::_buffer_limit");
    config->fixed_slots = vm->file->version == 8 ? FIXED_SLOTS_IN_8 : FIXED_SLOTS;
    config->sender_sp_register = BY_PROCESSOR(13, vm->file->version < 20 ? 13 : 19);
    config->blob = read_blob_layout(structs);
    config->method = (struct hotspot_method_layout){
        .const_method = (u16)vm_need(structs, "Method::_constMethod"),
        .constants = (u16)vm_need(structs, "ConstMethod::_constants"),
        .code_size = (u16)vm_need(structs, "ConstMethod::_code_size"),
        .name_index = (u16)vm_need(structs, "ConstMethod::_name_index"),
        .const_method_bytes = (u16)vm_need(structs, "ConstMethod"),
        .pool_holder = (u16)vm_need(structs, "ConstantPool::_pool_holder"),
        .class_name = (u16)vm_need(structs, "Klass::_name"),
        // Where it has no field of its own, it is the lower half of the first.
        .symbol_refcount = (u16)vm_value(structs, "Symbol::_refcount"),
    };
}

static void place_statics(struct hotspot *vm)
{
    u64 statics[HOTSPOT_STATIC_COUNT];
    memcpy(statics, vm->file->statics, sizeof(statics));
    if (!statics[HOTSPOT_CHUNK_BOTTOM] || !vm->threads.heap_base)
        return;
    statics[HOTSPOT_HEAP_BASE] = vm->threads.heap_base - vm->bias;
    statics[HOTSPOT_HEAP_SHIFT] = vm->threads.heap_shift - vm->bias;
    for (size_t i = 0; i < HOTSPOT_STATIC_COUNT; i++)
        vm->config.statics[i] =
            statics[i] ? (u32)(statics[i] + vm->bias - vm->config.text_start) : 0;
}

static struct scope_layout read_scope_layout(struct vm_structs *structs)
{
    struct scope_layout layout = {
        .method = (u32)vm_need(structs, "CompiledMethod::_method nmethod::_method"),
        .pcs_offset = (u32)vm_need(structs, "nmethod::_scopes_pcs_offset"),
        .entry_point = (u32)vm_value(structs, "nmethod::_verified_entry_point"),
        .entry_offset = (u32)vm_value(structs, "nmethod::_verified_entry_offset"),
        .pc_size = (u32)vm_need(structs, "PcDesc"),
        .scopes_begin = (u32)vm_value(structs, "CompiledMethod::_scopes_data_begin"),
        .immutable_data = (u32)vm_value(structs, "nmethod::_immutable_data"),
        .mutable_data = (u32)vm_value(structs, "CodeBlob::_mutable_data"),
    };
    if (!layout.scopes_begin)
        layout.scopes_offset = (u32)vm_need(structs, "nmethod::_scopes_data_offset");
    if (layout.immutable_data) {
        layout.pcs_end_offset = layout.scopes_offset;
        layout.immutable_size = (u32)vm_need(structs, "nmethod::_immutable_data_size");
        layout.data_offset = (u32)vm_need(structs, "CodeBlob::_data_offset");
    } else {
        layout.pcs_end_offset = (u32)vm_need(structs, "nmethod::_dependencies_offset");
    }
    if (layout.mutable_data)
        layout.relocation_size = (u32)vm_need(structs, "CodeBlob::_relocation_size");
    else
        layout.metadata_offset = (u32)vm_need(structs, "nmethod::_metadata_offset");
    return layout;
}

static struct class_layout read_class_layout(struct vm_structs *structs)
{
    struct class_layout layout = {
        .const_method_size = (u32)vm_need(structs, "ConstMethod::_constMethod_size"),
        .const_method_flags =
            (u32)vm_need(structs, "ConstMethod::_flags ConstMethod::_flags._flags"),
        .signature_index = (u32)vm_need(structs, "ConstMethod::_signature_index"),
        .max_locals = (u32)vm_need(structs, "ConstMethod::_max_locals"),
        .pool_bytes = (u32)vm_need(structs, "ConstantPool"),
        .pool_length = (u32)vm_need(structs, "ConstantPool::_length"),
        .source_index_in_class = (u32)vm_value(structs, "InstanceKlass::_source_file_name_index"),
        .source_index_in_pool = (u32)vm_value(structs, "ConstantPool::_source_file_name_index"),
        .symbol_length = (u32)vm_need(structs, "Symbol::_length"),
        .symbol_body = (u32)vm_need(structs, "Symbol::_body"),
        .constants = (u32)vm_need(structs, "InstanceKlass::_constants"),
        .fields = (u32)vm_value(structs, "InstanceKlass::_fields"),
        .field_count = (u32)vm_value(structs, "InstanceKlass::_java_fields_count"),
        .field_stream = (u32)vm_value(structs, "InstanceKlass::_fieldinfo_stream"),
        .superclass = (u32)vm_value(structs, "Klass::_super"),
        .mirror = (u32)vm_value(structs, "Klass::_java_mirror"),
        .loader = (u32)vm_value(structs, "Klass::_class_loader_data"),
        .loader_classes = (u32)vm_value(structs, "ClassLoaderData::_klasses"),
    };
    if (layout.superclass && layout.mirror && layout.loader && layout.loader_classes)
        layout.next_class = (u32)vm_value(structs, "Klass::_next_link");
    return layout;
}

#define WELL_KNOWN_CLASS(name)                                               \
    "vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)] " \
    "SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]"

// A JVM that lacks any of these is walked all the same.
static struct thread_layout read_thread_layout(struct vm_structs structs)
{
    struct vm_structs *all = &structs;
    struct thread_layout layout = {
        .thread_class = vm_need(all, WELL_KNOWN_CLASS("Thread")),
        .string_class = vm_need(all, WELL_KNOWN_CLASS("String")),
        .first_thread = vm_value(all, "Threads::_thread_list"),
        .thread_count = vm_need(all, "Threads::_number_of_threads"),
        .heap_base = vm_need(all, "CompressedOops::_base CompressedOops::_narrow_oop._base "
                                  "Universe::_narrow_oop._base"),
        .heap_shift = vm_need(all, "CompressedOops::_shift CompressedOops::_narrow_oop._shift "
                                   "Universe::_narrow_oop._shift"),
        .class_base = vm_need(all, "CompressedKlassPointers::_base Universe::_narrow_klass._base "
                                   "CompressedKlassPointers::_narrow_klass._base"),
        .class_shift =
            vm_need(all, "CompressedKlassPointers::_shift Universe::_narrow_klass._shift "
                         "CompressedKlassPointers::_narrow_klass._shift"),
        .flags = vm_need(all, "JVMFlag::flags Flag::flags"),
        .flag_count = vm_need(all, "JVMFlag::numFlags Flag::numFlags"),
        .flag_size = (u32)vm_need(all, "JVMFlag Flag"),
        .flag_name = (u32)vm_need(all, "JVMFlag::_name Flag::_name"),
        .flag_value = (u32)vm_need(all, "JVMFlag::_addr Flag::_addr"),
        .os_thread = (u32)vm_need(all, "JavaThread::_osthread Thread::_osthread"),
        .pthread_id = (u32)vm_need(all, "OSThread::_pthread_id"),
        .object = (u32)vm_need(all, "JavaThread::_threadObj"),
        .object_is_handle = has_type(all, "JavaThread::_threadObj", "OopHandle"),
    };
    if (layout.first_thread) {
        layout.next = (u32)vm_need(all, "JavaThread::_next");
    } else {
        layout.thread_list = vm_need(all, "ThreadsSMRSupport::_java_thread_list");
        layout.list_length = (u32)vm_need(all, "ThreadsList::_length");
        layout.list_threads = (u32)vm_need(all, "ThreadsList::_threads");
    }
    return structs.missing ? (struct thread_layout){ 0 } : layout;
}

static struct vm_structs read_tables(const struct hotspot *vm, struct memory *memory)
{
    return vm_structs_read(memory, vm->file->elf, vm->bias, vm->file->symbols);
}

// The library's constructors complete the tables, and the JVM makes its heap only after them.
static bool has_started(struct hotspot *vm, struct memory *memory)
{
    if (!vm->java_heap) {
        scoped(vm_structs_free) struct vm_structs so_far = read_tables(vm, memory);
        vm->java_heap = vm_value(&so_far, "Universe::_collectedHeap");
    }
    return vm->java_heap && read_pointer(memory, vm->java_heap);
}

bool hotspot_prepare(struct runtime *runtime, struct memory *memory)
{
    struct hotspot *vm = hotspot_of(runtime);
    if (!has_started(vm, memory))
        return false;
    scoped(vm_structs_free) struct vm_structs structs = read_tables(vm, memory);
    vm->threads = read_thread_layout(structs);
    read_config(vm, &structs);
    place_statics(vm);
    vm->scopes = read_scope_layout(&structs);
    vm->classes = read_class_layout(&structs);
    if (structs.missing)
        runtime->problem = text_format("its tables lack %.*s", (int)strcspn(structs.missing, " "),
                                       structs.missing);
    else if (vm->config.blob.method_bytes >= HOTSPOT_HEADER_BYTES)
        runtime->problem = text_copy("its compiled methods have a larger header than any known");
    memcpy(runtime->config.own, &vm->config, sizeof(vm->config));
    return true;
}
