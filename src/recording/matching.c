#include "recording/matching.h"

#include "base/text.h"

enum { BOTH_SIDES = 1 << BEFORE | 1 << AFTER };

static void add_text(struct map *sides, const char *text, enum side side)
{
    u64 hash = hash_bytes(text, strlen(text));
    *(u8 *)map_insert(sides, &hash, NULL) |= 1 << side;
}

static bool on_both_sides(const struct map *sides, const char *text)
{
    u64 hash = hash_bytes(text, strlen(text));
    const u8 *found = map_find(sides, &hash);
    return found && *found == BOTH_SIDES;
}

static void add_places(struct matching *matching, enum side side)
{
    const struct profile *profile = matching->profiles[side];
    const struct tables *tables = profile->tables;
    for (module_id id = 1; id < tables->modules.count; id++) {
        if (tables->modules.items[id].build_id)
            add_text(&matching->build_ids, tables_text(tables, tables->modules.items[id].build_id),
                     side);
    }
    for (function_id id = 1; id < tables->functions.count; id++) {
        if (tables->functions.items[id].kind == FUNCTION_PYTHON)
            add_text(&matching->python_files, profile_function_module(profile, id), side);
    }
}

static void add_unmatched_files(struct matching *matching, enum side side)
{
    const struct profile *profile = matching->profiles[side];
    for (function_id id = 1; id < profile->tables->functions.count; id++) {
        const char *file = profile_function_module(profile, id);
        if (profile->tables->functions.items[id].kind == FUNCTION_PYTHON &&
            !on_both_sides(&matching->python_files, file))
            add_text(&matching->unmatched_base_names, text_base_name(file), side);
    }
}

void matching_init(struct matching *matching, const struct profile *before,
                   const struct profile *after)
{
    struct map sides = map_of(u64, u8);
    *matching = (struct matching){ { before, after }, sides, sides, sides };
    add_places(matching, BEFORE);
    add_places(matching, AFTER);
    add_unmatched_files(matching, BEFORE);
    add_unmatched_files(matching, AFTER);
}

void matching_free(struct matching *matching)
{
    map_free(&matching->build_ids);
    map_free(&matching->python_files);
    map_free(&matching->unmatched_base_names);
}

// The size of a native name without "f.isra.0", "f() [clone .cold]" or Rust's "f::h<16 digits>".
static size_t size_without_suffix(const char *name)
{
    static const char *const suffixes[] = {
        " [clone .", ".isra.", ".constprop.", ".part.", ".cold", ".lto_priv.", ".llvm.", "::h",
    };
    size_t size = strlen(name);
    for (size_t i = 0; i < array_count(suffixes); i++) {
        for (const char *at = name; *at && (at = strstr(at + 1, suffixes[i]));) {
            const char *rest = at + strlen(suffixes[i]);
            bool whole =
                text_equal(suffixes[i], "::h")
                    ? strspn(rest, "0123456789abcdef") == 16 && !rest[16]
                    : *at == ' ' || !*rest || *rest == '.' || (*rest >= '0' && *rest <= '9');
            if (whole)
                size = min_u64(size, (size_t)(at - name));
        }
    }
    return size;
}

static void add_root(const struct profile *profile, const char *name, struct buffer *out)
{
    const char *id = profile->selection.root == ROOT_EXE ? NULL : strrchr(name, '(');
    buffer_add(out, name, id && id > name + 1 ? (size_t)(id - 1 - name) : strlen(name));
}

static void add_python(const struct matching *matching, const char *name, const char *file,
                       struct buffer *out)
{
    bool moved = !on_both_sides(&matching->python_files, file) &&
                 on_both_sides(&matching->unmatched_base_names, text_base_name(file));
    buffer_add_text(out, name);
    if (*file)
        buffer_printf(out, " (%s)", moved ? text_base_name(file) : file);
}

static void label_frame(const struct profile *profile, frame_id frame, const void *context,
                        struct buffer *out)
{
    const struct matching *matching = context;
    const struct tables *tables = profile->tables;
    struct function_row function = tables_frame_function(tables, frame);
    const char *name = tables_text(tables, function.name);
    const char *module = profile_function_module(profile, tables->frames.items[frame].function);
    const char *build_id = tables_text(tables, tables->modules.items[function.module].build_id);

    if (function.kind == FUNCTION_ROOT)
        add_root(profile, name, out);
    else if (function.kind == FUNCTION_PYTHON)
        add_python(matching, name, module, out);
    else if (function.flags & FUNCTION_UNNAMED && !on_both_sides(&matching->build_ids, build_id))
        buffer_printf(out, "[%s]", *module ? text_base_name(module) : "unknown");
    else
        buffer_add(out, name, size_without_suffix(name));
    if (function.kind == FUNCTION_KERNEL)
        buffer_add_text(out, "_[k]");
}

struct frame_naming matching_naming(const struct matching *matching)
{
    return (struct frame_naming){ .label = label_frame, .context = matching };
}
