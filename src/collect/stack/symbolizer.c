#include "collect/stack/symbolizer.h"

#include "base/scope.h"
#include "base/text.h"
#include "collect/stack/symbolizer_jit.h"
#include "collect/stack/symbolizer_managed.h"
#include "runtime/probe.h"

enum { SYMBOLS_KEPT_INTERVALS = 30 };

// Where an address's frames are in its module's `frames`.
struct frame_span {
    u32 first, count;
    // If a debug file could say more of it: its function, and a frame that keeps the address.
    function_id lineless;
    frame_id placed;
};

// What has been written of one module.
struct module_names {
    module_id id;     // 0 until it has a row.
    struct map spans; // elf_addr -> struct frame_span
    u32_vector frames;
    u32 idle_intervals; // Since a frame in it was last named; 0 if none ever was.
};

static void clear_names(void *state)
{
    struct module_names *names = state;
    names->id = 0;
    map_free(&names->spans);
    vector_free(&names->frames);
}

static const struct slot_type names_slot = { .size = sizeof(struct module_names),
                                             .destroy = clear_names };

static struct module_names *names_of(struct module *module)
{
    return slots_get(&module->slots, &names_slot);
}

void symbolizer_forget_rows(struct symbolizer *symbolizer, const struct modules *modules)
{
    map_free(&symbolizer->kernel_frames);
    map_free(&symbolizer->callers);
    map_free(&symbolizer->open_waits);
    code_keeper_restart(&symbolizer->code);
    for (size_t i = 0; i < modules->all.count; i++) {
        struct module *module = modules->all.items[i];
        struct module_names *names = slots_find(&module->slots, &names_slot);
        if (!names)
            continue;
        if (names->id)
            names->idle_intervals = 1;
        else if (names->idle_intervals && names->idle_intervals++ == SYMBOLS_KEPT_INTERVALS)
            module_unload_symbols(modules, module);
        clear_names(names);
    }
}

void symbolizer_init(struct symbolizer *symbolizer, struct writer *writer, pthread_mutex_t *lock)
{
    *symbolizer = (struct symbolizer){
        .writer = writer,
        .lock = lock,
        .kallsyms = kallsyms_new("/proc/kallsyms"),
        .kernel_frames = map_of(u64, frame_id),
        .callers = map_of(u64, stack_id),
        .open_waits = map_of(thread_id, struct sample),
    };
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    vector_free(&symbolizer->queue.samples);
    vector_free(&symbolizer->queue.frames);
    vector_free(&symbolizer->batch.samples);
    vector_free(&symbolizer->batch.frames);
    kallsyms_free(symbolizer->kallsyms);
    code_keeper_free(&symbolizer->code);
    map_free(&symbolizer->kernel_frames);
    map_free(&symbolizer->callers);
    map_free(&symbolizer->open_waits);
    vector_free(&symbolizer->symbols);
    vector_free(&symbolizer->stacks);
}

static function_id plain_function(struct symbolizer *symbolizer, enum function_kind kind, u32 flags,
                                  const char *name, module_id module)
{
    struct function_row function = {
        .kind = kind,
        .flags = flags,
        .name = writer_string(symbolizer->writer, name),
        .module = module,
    };
    return writer_function(symbolizer->writer, function);
}

static frame_id frame_of(struct symbolizer *symbolizer, function_id function)
{
    return writer_frame(symbolizer->writer, (struct frame_row){ .function = function });
}

static frame_id plain_frame(struct symbolizer *symbolizer, enum function_kind kind, u32 flags,
                            const char *name, module_id module)
{
    return frame_of(symbolizer, plain_function(symbolizer, kind, flags, name, module));
}

frame_id symbolizer_mark(struct symbolizer *symbolizer, const char *name)
{
    return plain_frame(symbolizer, FUNCTION_MARK, 0, name, 0);
}

frame_id symbolizer_lost(struct symbolizer *symbolizer, enum function_kind kind, module_id module)
{
    return plain_frame(symbolizer, kind, FUNCTION_LOST, "[lost symbol]", module);
}

static module_id named_module(struct symbolizer *symbolizer, const char *path,
                              struct bytes build_id)
{
    scoped(buffer_free) struct buffer digits = { 0 };
    text_add_hex(&digits, build_id);
    struct module_row row = {
        .path = writer_string(symbolizer->writer, path),
        .build_id = writer_string(symbolizer->writer, buffer_text(&digits)),
    };
    return writer_module(symbolizer->writer, row);
}

static void note_problem(struct symbolizer *symbolizer, const struct module *module,
                         const char *problem)
{
    if (!problem)
        return;
    scoped(memory_free) char *note = text_format("%s: %s", module->path, problem);
    writer_note(symbolizer->writer, note);
}

static u32 plumbing_flag(const struct module *module, const char *name)
{
    return runtime_files_are_plumbing(module->runtimes, name) ? FUNCTION_PLUMBING : 0;
}

static function_id named_function(struct symbolizer *symbolizer, struct module *module,
                                  const char *name)
{
    return plain_function(symbolizer, FUNCTION_NATIVE, plumbing_flag(module, name), name,
                          names_of(module)->id);
}

static function_id stripped_function(struct symbolizer *symbolizer, struct module *module,
                                     u64 elf_addr)
{
    const char *known = runtime_files_name(module->runtimes, module->elf, elf_addr);
    if (known)
        return named_function(symbolizer, module, known);
    u64 start, end;
    if (!unwind_table_function(module->unwind, elf_addr, &start, &end))
        start = elf_addr;
    const char *file = module->path[0] == '[' ? "vdso" : text_base_name(module->path);
    scoped(memory_free) char *name = text_format("[%s+0x%lx]", file, start);
    return plain_function(symbolizer, FUNCTION_NATIVE,
                          FUNCTION_UNNAMED | plumbing_flag(module, NULL), name,
                          names_of(module)->id);
}

// For code that was compiled from a runtime's language. Returns that runtime, or NULL.
static const struct runtime_ops *map_to_source(struct symbolizer *symbolizer, struct module *module,
                                               const struct symbol_frame *symbol,
                                               struct managed_symbol *out, bool *is_wrapper)
{
    enum runtime_id owner = source_map_owner(symbol->name);
    if (owner == RUNTIME_NONE)
        return NULL;
    const struct runtime_ops *ops = runtime_registry[owner];
    void *map = source_maps_get(&module->source_maps, owner, module->path, module->root);
    pthread_mutex_unlock(symbolizer->lock);
    bool found = ops->source_maps->lookup(map, symbol, out, is_wrapper);
    pthread_mutex_lock(symbolizer->lock);
    return found ? ops : NULL;
}

static struct frame_row symbol_frame_row(struct symbolizer *symbolizer, struct module *module,
                                         const struct symbol_frame *symbol)
{
    struct writer *writer = symbolizer->writer;
    struct managed_symbol source = { 0 };
    bool is_wrapper = false;
    const struct runtime_ops *owner =
        map_to_source(symbolizer, module, symbol, &source, &is_wrapper);
    if (owner && !is_wrapper)
        return managed_frame_row(writer, owner->name, &source);
    // What is inlined into the interpreter's plumbing is plumbing too.
    bool in_plumbing = plumbing_flag(module, symbolizer->symbols.items[0].name);
    const struct symbol_identity *identity = &symbol->identity;
    struct function_row function = {
        .kind = FUNCTION_NATIVE,
        .flags = owner || in_plumbing || source_map_is_plumbing(symbol->name)
                     ? FUNCTION_PLUMBING
                     : plumbing_flag(module, symbol->name),
        .name = writer_string(writer, symbol->name),
        .first_line = symbol->first_line,
        .module = names_of(module)->id,
        .source = writer_string(writer, identity->source),
        .signature = writer_string(writer, identity->signature),
        .variant = identity->variant,
    };
    function.flags |=
        (identity->is_global ? FUNCTION_GLOBAL : 0) | (identity->is_part ? FUNCTION_PART : 0);
    return (struct frame_row){ writer_function(writer, function),
                               writer_string(writer, symbol->file), symbol->line, 0 };
}

static bool is_readable(struct module *module)
{
    return module->elf && !elf_file_was_rewritten(module->symbolizer_elf);
}

// Appends the frames of one address to the module's `frames`, outermost first. Returns its
// function if that has no line.
static function_id name_address(struct symbolizer *symbolizer, struct module *module, u64 elf_addr)
{
    struct module_names *names = names_of(module);
    size_t first = names->frames.count;
    if (!names->id)
        names->id = named_module(symbolizer, module->path,
                                 is_readable(module) ? module->symbolizer_elf->build_id
                                                     : (struct bytes){ 0 });

    symbolizer->symbols.count = 0;
    if (module->elf && !module->symbolizer_elf->was_rewritten) {
        pthread_mutex_unlock(symbolizer->lock);
        symbols_lookup(module->symbols, elf_addr, &symbolizer->symbols);
        pthread_mutex_lock(symbolizer->lock);
    }
    if (!is_readable(module)) {
        note_problem(symbolizer, module, module_problem(module));
        vector_push(&names->frames, symbolizer_lost(symbolizer, FUNCTION_NATIVE, names->id));
        return 0;
    }
    note_problem(symbolizer, module, symbols_problem(module->symbols));
    note_problem(symbolizer, module, unwind_table_problem(module->unwind));

    function_id lineless = 0;
    if (!symbolizer->symbols.count) {
        lineless = stripped_function(symbolizer, module, elf_addr);
        vector_push(&names->frames, frame_of(symbolizer, lineless));
    }
    for (size_t i = 0; i < symbolizer->symbols.count; i++) {
        const struct symbol_frame *symbol = &symbolizer->symbols.items[i];
        if (i + 1 < symbolizer->symbols.count && symbol_frame_is_split_off(symbol, symbol + 1))
            continue;
        struct frame_row frame = symbol_frame_row(symbolizer, module, symbol);
        frame.flags = names->frames.count > first ? FRAME_INLINED : 0;
        vector_push(&names->frames, writer_frame(symbolizer->writer, frame));
        if (symbolizer->symbols.count == 1 && !frame.line && !frame.file &&
            !plumbing_flag(module, symbol->name))
            lineless = frame.function;
    }
    return symbolizer_keeps_call_sites(module) ? lineless : 0;
}

bool symbolizer_keeps_call_sites(const struct module *module)
{
    return module->is_program ||
           !(text_starts_with(module->path, "/usr/lib") || text_starts_with(module->path, "/lib"));
}

stack_id symbolizer_add_address(struct symbolizer *symbolizer, stack_id stack,
                                struct module *module, u64 elf_addr, bool is_sample_address)
{
    struct module_names *names = names_of(module);
    if (!names->spans.key_size)
        names->spans = map_of(u64, struct frame_span);
    struct frame_span *span = map_find(&names->spans, &elf_addr);
    if (!span) {
        u32 first = (u32)names->frames.count;
        // This lets go of the lock, so no pointer into the map may outlast it.
        function_id lineless = name_address(symbolizer, module, elf_addr);
        span = map_insert(&names->spans, &elf_addr, NULL);
        *span = (struct frame_span){ first, (u32)names->frames.count - first, lineless, 0 };
    }
    if (span->lineless && !is_sample_address) {
        span->placed =
            span->placed ?: writer_frame_at(symbolizer->writer, span->lineless, elf_addr);
        return writer_stack(symbolizer->writer, stack, span->placed);
    }
    for (u32 i = 0; i < span->count; i++)
        stack = writer_stack(symbolizer->writer, stack, names->frames.items[span->first + i]);
    return stack;
}

static frame_id kernel_frame(struct symbolizer *symbolizer, u64 address, bool may_unlock)
{
    frame_id *frame = map_find(&symbolizer->kernel_frames, &address);
    if (frame)
        return *frame;
    if (symbolizer->is_in_kernel_lookup)
        return symbolizer_lost(symbolizer, FUNCTION_KERNEL, 0);

    struct kernel_symbol symbol = { .module = "" };
    symbolizer->is_in_kernel_lookup = true;
    if (may_unlock)
        pthread_mutex_unlock(symbolizer->lock);
    struct kernel_namer namer = symbolizer->kernel_namer;
    bool found = namer.name ? namer.name(namer.context, address, &symbol)
                            : kallsyms_lookup(symbolizer->kallsyms, address, &symbol);
    if (may_unlock)
        pthread_mutex_lock(symbolizer->lock);
    symbolizer->is_in_kernel_lookup = false;
    frame = map_insert(&symbolizer->kernel_frames, &address, NULL);
    if (kallsyms_problem(symbolizer->kallsyms))
        writer_note(symbolizer->writer, kallsyms_problem(symbolizer->kallsyms));

    scoped(memory_free) char *path = text_format("[%s]", *symbol.module ? symbol.module : "kernel");
    module_id module = named_module(symbolizer, path, (struct bytes){ 0 });
    *frame = found ? plain_frame(symbolizer, FUNCTION_KERNEL, 0, symbol.name, module)
                   : symbolizer_lost(symbolizer, FUNCTION_KERNEL, module);
    return *frame;
}

stack_id symbolizer_add_frame(struct symbolizer *symbolizer, stack_id stack,
                              const struct pending_sample *pending,
                              const struct pending_frame *frame)
{
    switch (frame->kind) {
    case PENDING_FILE:
        return symbolizer_add_address(symbolizer, stack, frame->module, frame->address,
                                      frame->is_sample_address);
    case PENDING_GENERATED:
    case PENDING_COMPILED:
        return writer_stack(symbolizer->writer, stack,
                            symbolizer_jit_frame(symbolizer->writer, pending->process,
                                                 frame->address, pending->monotonic_ns,
                                                 frame->kind == PENDING_COMPILED));
    case PENDING_KERNEL:
        return writer_stack(symbolizer->writer, stack,
                            kernel_frame(symbolizer, frame->address, true));
    default:
        return writer_stack(symbolizer->writer, stack, frame->named);
    }
}

bool symbolizer_add_at_once(struct symbolizer *symbolizer, const struct pending_sample *pending,
                            const struct pending_frame *frame, stack_id *stack)
{
    if (frame->kind == PENDING_FILE && !map_find(&names_of(frame->module)->spans, &frame->address))
        return false;
    *stack = frame->kind == PENDING_KERNEL
                 ? writer_stack(symbolizer->writer, *stack,
                                kernel_frame(symbolizer, frame->address, false))
                 : symbolizer_add_frame(symbolizer, *stack, pending, frame);
    return true;
}

frame_id symbolizer_bare_frame(struct symbolizer *symbolizer, struct module *module, u64 elf_addr,
                               const char *name)
{
    struct module_names *names = names_of(module);
    bool can_read = module->elf && !elf_file_was_rewritten(module->elf);
    if (!names->id)
        names->id = named_module(symbolizer, module->path,
                                 can_read ? module->elf->build_id : (struct bytes){ 0 });
    if (!can_read)
        return symbolizer_lost(symbolizer, FUNCTION_NATIVE, names->id);
    return frame_of(symbolizer, name ? named_function(symbolizer, module, name)
                                     : stripped_function(symbolizer, module, elf_addr));
}
