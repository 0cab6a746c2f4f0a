// A program that is installed lies among its libraries. The command line may name it. Otherwise it
// is what tests call; or, if no other code is its own, what the launcher and the frameworks call.
#include <string.h>

#include "analysis/own/internal.h"
#include "base/scope.h"
#include "base/text.h"

// What code that is in no package is to the program.
enum role { ROLE_NONE, ROLE_LAUNCHER, ROLE_TEST, ROLE_PROGRAM };

struct search {
    struct origins *origins;
    const struct recording *recording;
    const struct tables *tables;
    struct map packages; // The hash of a name -> the id of a package that is not well known.
    bool *is_candidate, *is_program; // By package.
    u8 *roles;                       // By function.
};

static void search_free(struct search *search)
{
    map_free(&search->packages);
    free(search->is_candidate);
    free(search->is_program);
    free(search->roles);
}

// As <module> and <main> are.
static bool is_file_body(const struct tables *tables, struct function_row function)
{
    return *tables_text(tables, function.name) == '<';
}

static enum role role_of(const char *file, bool has_functions)
{
    const char *name = text_base_name(file);
    bool is_command = name - file > 4 && text_starts_with(name - 5, "/bin/") && !strchr(name, '.');
    if ((is_command && !has_functions) || text_equal(name, "manage.py") ||
        text_equal(name, "gunicorn.conf.py"))
        return ROLE_LAUNCHER;
    return text_starts_with(name, "test_") || text_equal(name, "conftest.py") ||
                   text_holds_any(name, TEXTS("_test.", "_spec.", ".test.", ".spec."))
               ? ROLE_TEST
               : ROLE_PROGRAM;
}

// True if any function is the program's.
static bool find_roles(struct search *search)
{
    const struct tables *tables = search->tables;
    scoped(map_free) struct map with_functions = map_of(string_id, bool);
    for (size_t id = 1; id < tables->functions.count; id++) {
        if (!is_file_body(tables, tables->functions.items[id]))
            map_insert(&with_functions, &tables->functions.items[id].file, NULL);
    }
    bool has_program = false;
    for (size_t id = 1; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        if (function.kind != FUNCTION_MANAGED ||
            search->origins->by_function.items[id].origin != ORIGIN_OWN)
            continue;
        search->roles[id] =
            role_of(tables_text(tables, function.file), map_find(&with_functions, &function.file));
        has_program |= search->roles[id] == ROLE_PROGRAM;
    }
    return has_program;
}

static bool take_word(struct search *search, const char *word)
{
    scoped(memory_free) char *name = text_format("%.*s", (int)strcspn(word, ".:"), word);
    const u32 *package = map_find(&search->packages, &(u64){ text_hash(name) });
    if (package)
        search->is_program[*package] = true;
    return package;
}

// Like "python -m shop.cli", "python bin/shop" or "gunicorn shop.wsgi:application".
static bool read_command(struct search *search, const char *command)
{
    scoped(memory_free) char *words = text_copy(command);
    bool is_named = false;
    const char *before = "";
    for (char *rest = words, *word; (word = strsep(&rest, " ")); before = word) {
        if (strchr(word, ':') || text_is_any(before, TEXTS("-m", "-A", "--app", "--pyargs")))
            is_named |= take_word(search, word);
        else if (*before && strstr(word, "bin/"))
            is_named |= take_word(search, text_base_name(word));
    }
    return is_named;
}

// Who is calling, by the end of a stack.
enum caller { BY_FRAMEWORK, BY_TEST, BY_OTHER };

static enum caller follow_call(struct search *search, enum caller caller, function_id id,
                               bool trusts_frameworks)
{
    struct function_row function = search->tables->functions.items[id];
    u32 package = search->origins->by_function.items[id].package;
    if (search->roles[id] > ROLE_LAUNCHER)
        return search->roles[id] == ROLE_TEST ? BY_TEST : BY_OTHER;
    if (!package || function.kind != FUNCTION_MANAGED)
        return caller;
    // What a package imports for itself says nothing.
    bool is_import = is_file_body(search->tables, function) &&
                     !text_ends_with(tables_text(search->tables, function.file), "/__main__.py");
    if (!search->is_candidate[package])
        return caller == BY_TEST || is_import ? BY_OTHER : caller;
    if (caller == BY_TEST ? !is_import : caller == BY_FRAMEWORK && trusts_frameworks)
        search->is_program[package] = true;
    return BY_OTHER;
}

static void read_calls(struct search *search, bool trusts_frameworks)
{
    const struct tables *tables = search->tables;
    scoped(memory_free) u8 *callers = alloc_zeroed(tables->stacks.count, 1);
    for (size_t id = 1; id < tables->stacks.count; id++) {
        struct stack_row stack = tables->stacks.items[id];
        struct function_row function = tables_frame_function(tables, stack.frame);
        // The callers of a stack that is cut are not known.
        callers[id] =
            function.kind == FUNCTION_MARK && !stack.parent
                ? BY_OTHER
                : follow_call(search, callers[stack.parent],
                              tables->frames.items[stack.frame].function, trusts_frameworks);
    }
}

void origins_find_installed_program(struct origins *origins, const struct recording *recording)
{
    u32 package_count = interner_count(&origins->packages);
    if (package_count == 1)
        return;
    scoped(search_free) struct search search = {
        .origins = origins,
        .recording = recording,
        .tables = &recording->tables,
        .packages = map_of(u64, u32),
        .is_candidate = alloc_zeroed(package_count, sizeof(bool)),
        .is_program = alloc_zeroed(package_count, sizeof(bool)),
        .roles = alloc_zeroed(origins->by_function.count, 1),
    };
    for (u32 id = 1; id < package_count; id++) {
        const char *name = interner_text(&origins->packages, id);
        search.is_candidate[id] = !package_is_known(name);
        if (search.is_candidate[id])
            *(u32 *)map_insert(&search.packages, &(u64){ text_hash(name) }, NULL) = id;
    }
    bool has_program = find_roles(&search);
    for (size_t i = 1; i < recording->processes.count; i++) {
        string_id command = recording->processes.items[i].whole_command;
        has_program |= read_command(&search, tables_text(search.tables, command));
    }
    read_calls(&search, !has_program);

    bool has_other = false;
    for (size_t id = 1; id < origins->by_function.count; id++) {
        struct function_origin *function = &origins->by_function.items[id];
        if (function->origin == ORIGIN_LIBRARY && search.is_program[function->package])
            function->origin = ORIGIN_OWN;
        has_other |= function->origin == ORIGIN_OWN && search.roles[id] != ROLE_LAUNCHER;
    }
    for (size_t id = 1; has_other && id < origins->by_function.count; id++) {
        if (search.roles[id] == ROLE_LAUNCHER)
            origins->by_function.items[id].origin = ORIGIN_SYSTEM;
    }
}
