#include "symbolize/namer.h"

#include <stdio.h>

#include "arch/abi.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/symbols/debug_file.h"
#include "collect/stack/code_description.h"

void namer_init(struct namer *namer, const struct recording *recording, const char *const *folders,
                size_t folder_count)
{
    *namer = (struct namer){
        .tables = &recording->tables,
        // The recording's owner has chosen its paths.
        .root = root_of_folder(NULL, user_credentials_of_user(recording->files.items[0].owner_uid)),
        .outcomes = alloc_zeroed(recording->tables.modules.count, sizeof(*namer->outcomes)),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    modules_init(&namer->modules, folders, folder_count);
    symbolizer_init(&namer->symbolizer, NULL, &namer->lock);
    pthread_mutex_lock(&namer->lock);
}

void namer_free(struct namer *namer)
{
    pthread_mutex_unlock(&namer->lock);
    symbolizer_free(&namer->symbolizer);
    modules_free(&namer->modules);
    root_release(namer->root);
    for (size_t id = 0; id < namer->tables->modules.count; id++)
        free(namer->outcomes[id].problem);
    free(namer->outcomes);
    vector_free(&namer->symbols);
}

void namer_set_writer(struct namer *namer, struct writer *writer)
{
    symbolizer_forget_rows(&namer->symbolizer, &namer->modules);
    namer->symbolizer.writer = writer;
}

static void seek_module(struct namer *namer, struct module_row row, struct module_outcome *outcome)
{
    scoped(buffer_free) struct buffer id = { 0 };
    const char *digits = tables_text(namer->tables, row.build_id);
    for (; digits[0] && digits[1]; digits += 2)
        buffer_add_byte(&id, (u8)strtoul((char[]){ digits[0], digits[1], 0 }, NULL, 16));
    if (!id.count) {
        outcome->problem =
            text_copy("it has no build ID, by which a file could be known to be its");
        return;
    }
    const char *path = tables_text(namer->tables, row.path);
    struct debug_places places = { .search = namer->modules.search, .root = namer->root };
    struct bytes build_id = buffer_bytes(&id);
    char **problem = &outcome->problem;
    struct elf_file *code = debug_files_find_build(places, path, build_id, BUILD_CODE, problem);
    struct elf_file *symbols =
        debug_files_find_build(places, path, build_id, BUILD_SYMBOLS, problem);
    // A stripped program may still link to its debug file, and a debug file may stand alone.
    if (code && !symbols)
        symbols = debug_files_find_build(places, path, build_id, BUILD_CODE, problem);
    else if (symbols && !code)
        code = debug_files_find_build(places, path, build_id, BUILD_SYMBOLS, problem);
    if (code && symbols) {
        outcome->module = modules_adopt(&namer->modules, path, namer->root, code, symbols);
        return;
    }
    elf_file_close(code);
    elf_file_close(symbols);
}

// The name of the function, which is no more than where it starts, says nothing of lines. One entry
// of unwind data may span several functions in assembly, so its end must have the same name.
static stack_id add_by_start(struct namer *namer, struct module *module, stack_id stack,
                             const char *old_name)
{
    const char *plus = strrchr(old_name, '+');
    u64 start = plus ? strtoull(plus + 1, NULL, 16) : 0, end;
    symbols_lookup(module->symbols, start, &namer->symbols);
    if (!start || !namer->symbols.count)
        return 0;
    scoped(memory_free) char *name = text_copy(namer->symbols.items[0].name);
    if (unwind_table_function(module->unwind, start, &(u64){ 0 }, &end)) {
        symbols_lookup(module->symbols, end - 1, &namer->symbols);
        if (!namer->symbols.count || !text_equal(name, namer->symbols.items[0].name))
            return 0;
    }
    return writer_stack(namer->symbolizer.writer, stack,
                        symbolizer_bare_frame(&namer->symbolizer, module, start, name));
}

static stack_id add_by_address(struct namer *namer, struct module *module, stack_id stack,
                               struct lineless_frame frame, bool has_name)
{
    symbols_lookup(module->symbols, frame.elf_addr, &namer->symbols);
    if (!namer->symbols.count || (has_name && !namer->symbols.items[0].line))
        return 0;
    return symbolizer_add_address(&namer->symbolizer, stack, module, frame.elf_addr,
                                  frame.is_sample_address);
}

static struct module_outcome *outcome_of(struct namer *namer, module_id module)
{
    struct module_outcome *outcome = &namer->outcomes[module];
    if (!outcome->was_sought)
        seek_module(namer, namer->tables->modules.items[module], outcome);
    outcome->was_sought = true;
    return outcome;
}

// The code is taken from `elf`, since `symbolizer_elf` may be a debug file here.
bool namer_read_code(struct namer *namer, module_id id, u64 elf_addr, struct machine_code *out)
{
    struct module *module = outcome_of(namer, id)->module;
    u64 start, end;
    if (!module || !(symbols_extent(module->symbols, elf_addr, &start, &end) ||
                     unwind_table_function(module->unwind, elf_addr, &start, &end)))
        return false;
    if (!code_copy(module->elf, module->path, start, end, out))
        return false;
    code_describe(out, module->symbols);
    return true;
}

void namer_describe_code(struct namer *namer, struct machine_code *code)
{
    const struct tables *tables = namer->tables;
    const char *build_id = machine_code_text(code, code->build_id);
    for (module_id id = 1; code->machine == ELF_MACHINE && id < tables->modules.count; id++) {
        if (!namer->outcomes[id].has_gained ||
            !text_equal(tables_text(tables, tables->modules.items[id].build_id), build_id))
            continue;
        code->sites.count = code->runs.count = code->callees.count = 0;
        code_describe(code, namer->outcomes[id].module->symbols);
        return;
    }
}

stack_id namer_add_frame(struct namer *namer, stack_id stack, struct lineless_frame frame)
{
    struct function_row function = namer->tables->functions.items[frame.function];
    struct module_outcome *outcome = outcome_of(namer, function.module);
    struct module *module = outcome->module;
    bool has_name = !(function.flags & FUNCTION_UNNAMED);
    stack_id named = 0;
    // What has no address as a caller would, with lines as a leaf, be two functions.
    if (module && frame.elf_addr && symbolizer_keeps_call_sites(module) &&
        !(has_name && function.flags & FUNCTION_PLUMBING))
        named = add_by_address(namer, module, stack, frame, has_name);
    else if (module && !has_name)
        named = add_by_start(namer, module, stack, tables_text(namer->tables, function.name));
    if (module && !outcome->problem && symbols_problem(module->symbols))
        outcome->problem = text_copy(symbols_problem(module->symbols));
    outcome->has_gained |= named != 0;
    outcome->has_unnamed |= !named && !has_name;
    return named;
}
