#include "export/firefox/tables.h"

#include <ctype.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

// The format stores each table column by column. Here rows are structs of u32, row 0 is unused, and
// an id is one more than the format's index, with 0 for none.
enum cell_type {
    CELL_NUMBER,
    CELL_NUMBER_OR_NULL,
    CELL_BOOL,
    CELL_INDEX_OR_NULL,
    CELL_INDEX_OR_MINUS_ONE,
    CELL_CONSTANT,
};

struct column {
    const char *name;
    enum cell_type type;
    size_t offset;
    const char *constant;
};

#define field(row, member, name, type)                     \
    {                                                      \
        (name), (type), offsetof(struct row, member), NULL \
    }
#define constant(name, json_value)             \
    {                                          \
        (name), CELL_CONSTANT, 0, (json_value) \
    }

struct frame {
    u32 func, line, category, inline_depth, symbol;
};

struct func {
    u32 name, is_script, shown_with_script, resource, source, line;
};

// Each library has one resource, with the same id.
struct resource {
    u32 lib, name;
    module_id module;
};

// A function that others are inlined into.
struct symbol {
    u32 lib, name;
};

struct source {
    u32 name;
};

// clang-format off
static const struct column stack_columns[] = {
    field(table_stack, frame, "frame", CELL_INDEX_OR_NULL),
    field(table_stack, parent, "prefix", CELL_INDEX_OR_NULL),
    { 0 },
};
static const struct column frame_columns[] = {
    field(frame, func, "func", CELL_INDEX_OR_NULL),
    field(frame, line, "line", CELL_NUMBER_OR_NULL),
    field(frame, category, "category", CELL_NUMBER),
    field(frame, inline_depth, "inlineDepth", CELL_NUMBER),
    field(frame, symbol, "nativeSymbol", CELL_INDEX_OR_NULL),
    constant("address", "-1"),
    constant("subcategory", "0"),
    constant("innerWindowID", "0"),
    constant("column", "null"),
    constant("originalLocation", "null"),
    { 0 },
};
static const struct column func_columns[] = {
    field(func, name, "name", CELL_NUMBER),
    field(func, is_script, "isJS", CELL_BOOL),
    field(func, shown_with_script, "relevantForJS", CELL_BOOL),
    field(func, resource, "resource", CELL_INDEX_OR_MINUS_ONE),
    field(func, source, "source", CELL_INDEX_OR_NULL),
    field(func, line, "lineNumber", CELL_NUMBER_OR_NULL),
    constant("columnNumber", "null"),
    constant("originalLocation", "null"),
    { 0 },
};
static const struct column resource_columns[] = {
    field(resource, lib, "lib", CELL_INDEX_OR_NULL),
    field(resource, name, "name", CELL_NUMBER),
    constant("host", "null"),
    constant("type", "1"), // A library.
    { 0 },
};
static const struct column symbol_columns[] = {
    field(symbol, lib, "libIndex", CELL_INDEX_OR_NULL),
    field(symbol, name, "name", CELL_NUMBER),
    constant("address", "0"),
    constant("functionSize", "null"),
    { 0 },
};
static const struct column source_columns[] = {
    field(source, name, "filename", CELL_NUMBER),
    constant("id", "null"),
    constant("startLine", "1"),
    constant("startColumn", "1"),
    constant("sourceMapURL", "null"),
    constant("content", "null"),
    { 0 },
};
static const struct column source_location_columns[] = {
    constant("source", "0"),
    constant("line", "0"),
    constant("column", "0"),
    { 0 },
};
// clang-format on

struct shared {
    const struct stack_table *table;
    const struct tables *tables;
    const struct categories *categories;
    struct interner strings;
    vector(struct frame) frames;
    vector(struct func) funcs;
    vector(struct resource) resources;
    vector(struct symbol) symbols;
    vector(struct source) sources;
    // By the recording's ids.
    u32_vector function_funcs, function_symbols, module_resources, file_sources;
};

static u32 resource_of(struct shared *shared, module_id module)
{
    u32 *id = &shared->module_resources.items[module];
    if (module && !*id) {
        const char *path = tables_text(shared->tables, shared->tables->modules.items[module].path);
        u32 name = interner_add_text(&shared->strings, text_base_name(path));
        *id = (u32)shared->resources.count;
        vector_push(&shared->resources, (struct resource){ *id, name, module });
    }
    return *id;
}

static u32 source_of(struct shared *shared, string_id file)
{
    u32 *id = &shared->file_sources.items[file];
    if (file && !*id) {
        u32 name = interner_add_text(&shared->strings, tables_text(shared->tables, file));
        *id = (u32)shared->sources.count;
        vector_push(&shared->sources, (struct source){ name });
    }
    return *id;
}

static u32 func_of(struct shared *shared, u32 frame)
{
    u32 *id = &shared->function_funcs.items[shared->table->frames.items[frame].function];
    if (!*id) {
        struct function_row function = stack_table_function(shared->table, frame);
        struct func func = {
            .name = interner_add_text(&shared->strings, stack_table_name(shared->table, frame)),
            .is_script = function.kind == FUNCTION_MANAGED,
            .shown_with_script = function.kind == FUNCTION_MARK || function.kind == FUNCTION_ROOT,
            .resource = resource_of(shared, function.module),
            .line = function.first_line,
        };
        *id = (u32)shared->funcs.count;
        vector_push(&shared->funcs, func);
    }
    return *id;
}

static u32 symbol_of(struct shared *shared, u32 frame)
{
    u32 *id = &shared->function_symbols.items[shared->table->frames.items[frame].function];
    if (!*id) {
        const struct func *func = &shared->funcs.items[shared->frames.items[frame].func];
        *id = (u32)shared->symbols.count;
        vector_push(&shared->symbols, (struct symbol){ func->resource, func->name });
    }
    return *id;
}

static void add_frame(struct shared *shared, u32 id)
{
    struct table_frame row = shared->table->frames.items[id];
    struct function_row function = stack_table_function(shared->table, id);
    struct frame frame = {
        .func = func_of(shared, id),
        .category = categories_find(shared->categories, function),
    };

    // A func has one source file, so a line in any other cannot be given.
    struct func *func = &shared->funcs.items[frame.func];
    u32 source = function.kind == FUNCTION_ROOT ? 0 : source_of(shared, row.file);
    if (!func->source)
        func->source = source;
    if (source == func->source)
        frame.line = row.line;

    if (row.host) {
        struct frame host = shared->frames.items[row.host];
        frame.inline_depth = (u32)min_u64(host.inline_depth + 1, UINT8_MAX);
        frame.symbol = host.symbol ? host.symbol : symbol_of(shared, row.host);
    }
    vector_push(&shared->frames, frame);
}

static void write_cell(struct json *json, const struct column *column, const u8 *row)
{
    if (column->type == CELL_CONSTANT) {
        json_raw(json, (struct bytes){ (const u8 *)column->constant, strlen(column->constant) });
        return;
    }
    u32 value;
    memcpy(&value, row + column->offset, sizeof(value));
    if (column->type == CELL_BOOL)
        json_bool(json, value);
    else if (!value && (column->type == CELL_NUMBER_OR_NULL || column->type == CELL_INDEX_OR_NULL))
        json_null(json);
    else if (column->type == CELL_NUMBER || column->type == CELL_NUMBER_OR_NULL)
        json_uint(json, value);
    else
        json_int(json, (s64)value - 1);
}

static void put_rows(struct json *json, const char *name, const struct column *columns,
                     const void *rows, size_t count, size_t row_size)
{
    json_key(json, name);
    json_begin_object(json);
    json_put_uint(json, "length", count - 1);
    for (const struct column *column = columns; column->name; column++) {
        json_key(json, column->name);
        json_begin_array(json);
        for (size_t i = 1; i < count; i++)
            write_cell(json, column, (const u8 *)rows + i * row_size);
        json_end_array(json);
    }
    json_end_object(json);
}

#define put_table(json, name, columns, rows) \
    put_rows((json), (name), (columns), (rows)->items, (rows)->count, sizeof(*(rows)->items))

// Breakpad reads a build ID's first 16 bytes as a little-endian GUID, and adds an age of 0.
static void put_breakpad_id(struct json *json, const char *build_id)
{
    static const u8 order[16] = { 3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15 };
    char id[34] = { 0 };
    memset(id, '0', sizeof(id) - 1);
    size_t size = strspn(build_id, "0123456789abcdefABCDEF");
    for (size_t i = 0; i < 2 * sizeof(order); i++) {
        size_t from = 2 * order[i / 2] + i % 2;
        if (from < size)
            id[i] = (char)toupper(build_id[from]);
    }
    json_put_text(json, "breakpadId", id);
}

static void put_libs(struct json *json, const struct shared *shared)
{
    json_key(json, "libs");
    json_begin_array(json);
    for (size_t i = 1; i < shared->resources.count; i++) {
        struct module_row module = shared->tables->modules.items[shared->resources.items[i].module];
        const char *path = tables_text(shared->tables, module.path);
        const char *build_id = tables_text(shared->tables, module.build_id);
        json_begin_object(json);
        json_put_text(json, "arch", "");
        json_put_text(json, "name", text_base_name(path));
        json_put_text(json, "path", path);
        json_put_text(json, "debugName", text_base_name(path));
        json_put_text(json, "debugPath", path);
        put_breakpad_id(json, build_id);
        json_put_text(json, "codeId", build_id);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_shared(struct json *json, const struct shared *shared)
{
    json_key(json, "shared");
    json_begin_object(json);
    put_table(json, "stackTable", stack_columns, &shared->table->stacks);
    put_table(json, "frameTable", frame_columns, &shared->frames);
    put_table(json, "funcTable", func_columns, &shared->funcs);
    put_table(json, "resourceTable", resource_columns, &shared->resources);
    put_table(json, "nativeSymbols", symbol_columns, &shared->symbols);
    put_table(json, "sources", source_columns, &shared->sources);
    put_rows(json, "sourceLocationTable", source_location_columns, NULL, 1, 0);
    json_key(json, "stringArray");
    json_begin_array(json);
    for (u32 id = 0; id < interner_count(&shared->strings); id++)
        json_text(json, interner_text(&shared->strings, id));
    json_end_array(json);
    json_end_object(json);
}

static void shared_free(struct shared *shared)
{
    interner_free(&shared->strings);
    vector_free(&shared->frames);
    vector_free(&shared->funcs);
    vector_free(&shared->resources);
    vector_free(&shared->symbols);
    vector_free(&shared->sources);
    vector_free(&shared->function_funcs);
    vector_free(&shared->function_symbols);
    vector_free(&shared->module_resources);
    vector_free(&shared->file_sources);
}

void firefox_put_tables(struct json *json, const struct stack_table *table,
                        const struct categories *categories, const struct interner *first)
{
    const struct tables *tables = table->profile->tables;
    scoped(shared_free) struct shared shared = { .table = table,
                                                 .tables = tables,
                                                 .categories = categories };
    for (u32 id = 1; id < interner_count(first); id++)
        interner_add_text(&shared.strings, interner_text(first, id));
    vector_resize(&shared.frames, 1);
    vector_resize(&shared.funcs, 1);
    vector_resize(&shared.resources, 1);
    vector_resize(&shared.symbols, 1);
    vector_resize(&shared.sources, 1);
    vector_resize(&shared.function_funcs, tables->functions.count);
    vector_resize(&shared.function_symbols, tables->functions.count);
    vector_resize(&shared.module_resources, tables->modules.count);
    vector_resize(&shared.file_sources, interner_count(&tables->strings));

    for (u32 frame = 1; frame < table->frames.count; frame++)
        add_frame(&shared, frame);
    put_libs(json, &shared);
    put_shared(json, &shared);
}
