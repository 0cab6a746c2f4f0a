#include <string.h>

#include "analysis/own/internal.h"
#include "base/scope.h"
#include "base/text.h"

struct builder {
    struct origins *origins;
    const struct recording *recording;
    const struct tables *tables;
    struct function_origin *modules; // By module id.
    string_id *sources;              // By function id.
    bool has_stubs;                  // Generated code that is not managed is then a JIT's own.
};

static void builder_free(struct builder *builder)
{
    free(builder->modules);
    free(builder->sources);
}

static struct function_origin keep(struct builder *builder, struct placement placement)
{
    return (struct function_origin){ placement.origin,
                                     interner_add(&builder->origins->packages,
                                                  placement.package.data, placement.package.size) };
}

static void place_modules(struct builder *builder)
{
    const struct tables *tables = builder->tables;
    for (size_t id = 1; id < tables->modules.count; id++) {
        const char *path = tables_text(tables, tables->modules.items[id].path);
        builder->modules[id] = keep(builder, place_module(builder->recording, path));
    }
}

// Go's functions have no source of their own, but their frames do.
static void find_sources(struct builder *builder)
{
    const struct tables *tables = builder->tables;
    for (size_t id = 1; id < tables->frames.count; id++) {
        struct frame_row frame = tables->frames.items[id];
        builder->sources[frame.function] = builder->sources[frame.function] ?: frame.file;
    }
    for (size_t id = 1; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        builder->sources[id] = function.file ?: function.source ?: builder->sources[id];
        builder->has_stubs |= function.kind == FUNCTION_MANAGED &&
                              !text_equal(tables_text(tables, function.language), "python");
    }
}

// Cython's frames have the path that their source had in its project, like src/gevent/queue.py.
static struct function_origin place_compiled(const struct builder *builder, const char *file)
{
    file += text_starts_with(file, "src/") ? strlen("src/") : 0;
    for (size_t id = 1; id < builder->tables->modules.count; id++) {
        const char *package =
            interner_text(&builder->origins->packages, builder->modules[id].package);
        if (*package && text_starts_with(file, package) && file[strlen(package)] == '/')
            return builder->modules[id];
    }
    return (struct function_origin){ ORIGIN_OWN, 0 };
}

// Whether it has -c among Python's own options, which end at a script or a module.
static bool is_python_with_text(const char *command)
{
    const char *at = strstr(command, "python");
    while (at && (at = strchr(at, ' ')) && *++at == '-') {
        at += at[1] == '-' ? 0 : strcspn(at, " cmWX");
        if (*at == 'c' || *at == 'm')
            return *at == 'c';
        at += *at == 'W' || *at == 'X' ? 1 + (at[1] == ' ') : 0;
    }
    return false;
}

// Otherwise Python's "<string>" is code that a library has generated.
static bool runs_command_text(const struct recording *recording)
{
    for (size_t i = 1; i < recording->processes.count; i++) {
        if (is_python_with_text(
                tables_text(&recording->tables, recording->processes.items[i].whole_command)))
            return true;
    }
    return false;
}

static struct function_origin place_function(struct builder *builder, function_id id)
{
    const struct tables *tables = builder->tables;
    struct function_row function = tables->functions.items[id];
    const char *name = tables_text(tables, function.name);
    const char *source = tables_text(tables, builder->sources[id]);
    struct function_origin found = { ORIGIN_SYSTEM, 0 };
    if (function.flags & (FUNCTION_PLUMBING | FUNCTION_LOST))
        return found;
    if (function.kind == FUNCTION_JIT && !builder->has_stubs && *name != '[')
        found.origin = ORIGIN_OWN;
    if (function.kind == FUNCTION_MANAGED && text_equal(source, "<string>") &&
        !runs_command_text(builder->recording))
        return found;
    if (function.kind == FUNCTION_MANAGED) {
        found = keep(builder, place_managed(tables, function));
        return found.origin == ORIGIN_OWN && *source != '/' ? place_compiled(builder, source)
                                                            : found;
    }
    if (function.kind != FUNCTION_NATIVE ||
        builder->modules[function.module].origin == ORIGIN_SYSTEM)
        return found;
    found = keep(builder, place_native_function(name, source));
    return found.origin == ORIGIN_OWN ? builder->modules[function.module] : found;
}

// A virtual environment in a project's folder is no part of the project.
static bool is_under(const char *path, const char *folder, const char *language)
{
    size_t size = strlen(folder);
    while (size && folder[size - 1] == '/')
        size--;
    for (const char *at = path; at; at = *folder == '/' || !size ? NULL : strchr(at + 1, '/')) {
        const char *start = at + (*at == '/' && *folder != '/');
        if (!strncmp(start, folder, size) && (!start[size] || start[size] == '/'))
            return !package_in_path(start + size, language).size;
        if (!*at)
            break;
    }
    return false;
}

// Where code has no path, its package or namespace will do.
static bool is_in_namespace(const char *name, const char *prefix)
{
    return text_starts_with(name, prefix) && name[strlen(prefix)] &&
           strchr("./:\\", name[strlen(prefix)]);
}

static bool take_path(struct builder *builder, const char *typed, bool *is_own)
{
    const struct tables *tables = builder->tables;
    scoped(memory_free) char *resolved = realpath(typed, NULL);
    const char *const folders[] = { typed, resolved ?: typed };
    bool any = false;
    for (size_t id = 1; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        const char *language = tables_text(tables, function.language);
        const char *source = tables_text(tables, builder->sources[id]);
        const char *module = tables_text(tables, tables->modules.items[function.module].path);
        // A program's file holds its standard library too.
        struct function_origin guess = builder->origins->by_function.items[id];
        bool is_linked = guess.origin != builder->modules[function.module].origin;
        bool fits = is_in_namespace(tables_text(tables, function.name), typed);
        for (size_t i = 0; i < array_count(folders); i++)
            fits = fits || is_under(source, folders[i], language) ||
                   (*module && !is_linked && is_under(module, folders[i], language));
        is_own[id] |= fits;
        any |= fits;
    }
    return any;
}

static void take_paths(struct builder *builder, const char *const paths[OWN_PATH_LIMIT])
{
    struct origins *origins = builder->origins;
    scoped(memory_free) bool *is_own = alloc_zeroed(origins->by_function.count, sizeof(bool));
    for (size_t i = 0; i < OWN_PATH_LIMIT && paths[i]; i++) {
        if (!take_path(builder, paths[i], is_own) && !origins->unmatched_path)
            origins->unmatched_path = paths[i];
    }
    for (size_t id = 1; id < origins->by_function.count; id++) {
        u32 *origin = &origins->by_function.items[id].origin;
        *origin = is_own[id] ? ORIGIN_OWN : (u32)min_u64(*origin, ORIGIN_LIBRARY);
    }
}

void origins_build(struct origins *origins, const struct recording *recording,
                   const char *const own_paths[OWN_PATH_LIMIT])
{
    const struct tables *tables = &recording->tables;
    *origins = (struct origins){ 0 };
    vector_resize(&origins->by_function, tables->functions.count);
    scoped(builder_free) struct builder builder = {
        .origins = origins,
        .recording = recording,
        .tables = tables,
        .modules = alloc_zeroed(tables->modules.count, sizeof(struct function_origin)),
        .sources = alloc_zeroed(tables->functions.count, sizeof(string_id)),
    };
    place_modules(&builder);
    find_sources(&builder);
    for (function_id id = 1; id < tables->functions.count; id++)
        origins->by_function.items[id] = place_function(&builder, id);
    if (own_paths[0])
        take_paths(&builder, own_paths);
    else
        origins_find_installed_program(origins, recording);
    for (size_t id = 1; id < origins->by_function.count; id++)
        origins->has_own |= origins->by_function.items[id].origin == ORIGIN_OWN;
}

void origins_free(struct origins *origins)
{
    vector_free(&origins->by_function);
    interner_free(&origins->packages);
}
