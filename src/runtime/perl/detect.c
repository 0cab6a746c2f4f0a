// Recognises Perl by what a file holds, settles which offsets apply to it, and tells its functions.
#include "arch/code_search.h"
#include "base/text.h"
#include "binary/elf/elf_code.h"
#include "binary/elf/relocations.h"
#include "runtime/api/exports.h"
#include "runtime/api/function_parts.h"
#include "runtime/perl/internal.h"
#include "target/proc/libc_threads.h"

enum { CATCHER_SIZE_LIMIT = 8192, KNOWN_ROLE_LIMIT = 1 << 14 };

enum wanted {
    WANT_REVISION = PERL_VARIABLE_COUNT,
    WANT_VERSION,
    WANT_SUBVERSION,
    WANT_KEY,
    WANT_PARSE,
    WANT_LOOP,
    WANT_DEBUG_LOOP,
    WANT_RUN,
    WANT_CALL,
    WANT_EVAL,
    WANT_COUNT,
};

static const char *const wanted_names[WANT_COUNT] = {
    [PERL_CURCOP] = "PL_curcop",
    [PERL_CURSTACKINFO] = "PL_curstackinfo",
    [PERL_COMPILING] = "PL_compiling",
    [PERL_MAIN_ROOT] = "PL_main_root",
    [PERL_EVAL_ROOT] = "PL_eval_root",
    [PERL_TOP_ENV] = "PL_top_env",
    [PERL_COP_SEQMAX] = "PL_cop_seqmax",
    [PERL_RANDOM_STATE] = "PL_internal_random_state",
    [WANT_REVISION] = "PL_revision",
    [WANT_VERSION] = "PL_version",
    [WANT_SUBVERSION] = "PL_subversion",
    [WANT_KEY] = "PL_thr_key",
    [WANT_PARSE] = "perl_parse",
    [WANT_LOOP] = "Perl_runops_standard",
    [WANT_DEBUG_LOOP] = "Perl_runops_debug",
    [WANT_RUN] = "perl_run",
    [WANT_CALL] = "Perl_call_sv",
    [WANT_EVAL] = "Perl_eval_sv",
};

static u32 read_constant(struct elf_file *elf, const struct elf_symbol *symbol)
{
    struct bytes bytes = elf_file_bytes_at(elf, symbol->elf_addr);
    return symbol->elf_addr && bytes.size ? *bytes.data : 0;
}

// False if one is missing.
static bool find_variables(struct perl_file *file, const struct elf_symbol *symbols)
{
    struct perl_config *config = &file->config;
    config->key = exports_variable(file->elf, &symbols[WANT_KEY]);
    for (size_t i = 0; !config->key && i < PERL_RANDOM_STATE; i++) {
        config->variables[i] = exports_variable(file->elf, &symbols[i]);
        if (!config->variables[i])
            return false;
    }
    return true;
}

// NULL, or why the frames cannot be walked.
static char *choose_offsets(struct perl_file *file, const struct elf_symbol *symbols, u32 revision,
                            u32 version)
{
    if (!revision)
        return text_copy("its version cannot be told");
    bool is_threaded = symbols[WANT_KEY].elf_addr;
    const struct perl_row *last = &perl_rows[perl_row_count - 1];
    for (const struct perl_row *row = perl_rows; revision == 5 && row <= last; row++) {
        if (row->version != version || row->is_threaded != is_threaded)
            continue;
        file->config.layout = row->layout;
        return find_variables(file, symbols)
                   ? NULL
                   : text_copy("it was built with multiplicity and without threads");
    }
    return text_format("stackline knows the stable versions of Perl 5.%u to 5.%u, and not %u.%u",
                       perl_rows->version, last->version, revision, version);
}

static void add_functions(text_ranges *ranges, const struct elf_symbol *symbols, enum wanted first,
                          enum wanted last)
{
    for (const struct elf_symbol *each = &symbols[first]; each <= &symbols[last]; each++)
        function_parts_add(ranges, each->elf_addr, each->elf_addr + each->size);
}

struct runtime_file *perl_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    if (!exports_mention(elf, wanted_names[WANT_LOOP]))
        return NULL;
    struct elf_symbol symbols[WANT_COUNT];
    exports_find(elf, wanted_names, WANT_COUNT, symbols);
    if (!symbols[WANT_LOOP].size || !symbols[WANT_PARSE].size)
        return NULL;

    struct perl_file *file = alloc_new(struct perl_file);
    file->elf = elf;
    file->unwind = unwind;
    file->roles = map_of(u64, u8);
    file->config.parse = symbols[WANT_PARSE].elf_addr;
    file->config.is_musl = pthread_is_musl(elf);
    u32 revision = read_constant(elf, &symbols[WANT_REVISION]);
    u32 version = read_constant(elf, &symbols[WANT_VERSION]);
    file->version = version;
    file->base.title = revision ? text_format("perl %u.%u.%u", revision, version,
                                              read_constant(elf, &symbols[WANT_SUBVERSION]))
                                : text_copy("perl");
    file->base.problem = choose_offsets(file, symbols, revision, version);
    add_functions(&file->loops, symbols, WANT_LOOP, WANT_DEBUG_LOOP);
    function_parts_complete(elf, unwind, &file->loops);
    add_functions(&file->entrances, symbols, WANT_RUN, WANT_EVAL);
    file->set_jump_slot = elf_symbol_slot(elf, "__sigsetjmp") ?: elf_symbol_slot(elf, "sigsetjmp");
    return &file->base;
}

// Where C has called a sub without catching errors, an eval in it starts another run loop, which no
// context shows. Folding constants does the same. Those functions are static, and so have no symbol
// in a stripped file, but apart from the API's no other caller of the loop sets a jump buffer.
static bool catches_errors(const struct perl_file *file, u64 elf_addr)
{
    struct code_range function;
    if (!file->set_jump_slot || text_ranges_hold(&file->entrances, elf_addr) ||
        !unwind_table_function(file->unwind, elf_addr, &function.start, &function.end) ||
        function.end - function.start > CATCHER_SIZE_LIMIT)
        return false;
    struct code_segment code = elf_code_segment(file->elf, elf_addr);
    return code_calls_slot(&code, function, file->set_jump_slot);
}

enum native_role perl_classify(struct runtime *runtime, u64 address)
{
    struct perl_file *file = perl_of(runtime)->file;
    u64 elf_addr = address - perl_of(runtime)->bias;
    if (text_ranges_hold(&file->loops, elf_addr))
        return NATIVE_EVAL;
    if (file->roles.count > KNOWN_ROLE_LIMIT)
        map_free(&file->roles);
    bool is_new;
    u8 *role = map_insert(&file->roles, &elf_addr, &is_new);
    // The loop is called through PL_runops, and the address is that of the call's last byte.
    struct bytes call = elf_file_bytes_at(file->elf, is_new ? elf_addr + 1 - CALL_SIZE_MAX : 0);
    if (is_new && call.size >= CALL_SIZE_MAX &&
        code_ends_in_indirect_call((struct bytes){ call.data, CALL_SIZE_MAX }) &&
        catches_errors(file, elf_addr))
        *role = NATIVE_NESTS_EVAL;
    return *role;
}
