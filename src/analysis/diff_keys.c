#include "analysis/diff_keys.h"

#include "base/scope.h"
#include "base/text.h"

enum { BOTH_SIDES = 1 << BEFORE | 1 << AFTER };

// The sides that have the module's build ID.
static u8 *sides_of(struct map *builds, const struct tables *tables, module_id module)
{
    const char *build_id = tables_text(tables, tables->modules.items[module].build_id);
    return map_insert(builds, &(u64){ text_hash(build_id) }, NULL);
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

// By function id. The caller frees the list.
static const char **lasting_names(struct matching *matching, enum side side, struct map *builds)
{
    const struct profile *profile = matching->profiles[side];
    const struct tables *tables = profile->tables;
    const char **names = alloc_zeroed(tables->functions.count, sizeof(*names));
    scoped(buffer_free) struct buffer text = { 0 };
    for (function_id id = 0; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        const char *name = tables_text(tables, function.name);
        const char *module = profile_function_module(profile, id);
        text.count = 0;
        if (function.flags & FUNCTION_UNNAMED &&
            *sides_of(builds, tables, function.module) != BOTH_SIDES)
            buffer_printf(&text, "[%s]", *module ? text_base_name(module) : "unknown");
        else
            buffer_add(&text, name,
                       function.kind == FUNCTION_MANAGED ? strlen(name)
                                                         : size_without_suffix(name));
        names[id] = interner_keep_text(&matching->names, buffer_text(&text));
    }
    return names;
}

void matching_init(struct matching *matching, const struct profile *before,
                   const struct profile *after)
{
    *matching = (struct matching){ .profiles = { before, after } };
    scoped(map_free) struct map builds = map_of(u64, u8);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        const struct tables *tables = matching->profiles[side]->tables;
        for (module_id id = 1; id < tables->modules.count; id++)
            *sides_of(&builds, tables, id) |= tables->modules.items[id].build_id ? 1 << side : 0;
    }
    scoped(memory_free) const char **before_names = lasting_names(matching, BEFORE, &builds);
    scoped(memory_free) const char **after_names = lasting_names(matching, AFTER, &builds);
    struct identity_input inputs[] = { { before->recording, before_names },
                                       { after->recording, after_names } };
    identities_build(&matching->identities, inputs, SIDE_COUNT, after->selection.full_filenames);
}

void matching_free(struct matching *matching)
{
    identities_free(&matching->identities);
    interner_free(&matching->names);
    vector_free(&matching->is_own);
}

static void label_frame(const struct profile *profile, frame_id frame, const void *context,
                        struct buffer *out)
{
    const struct matching *matching = context;
    const struct identities *identities = &matching->identities;
    function_id function = profile->tables->frames.items[frame].function;
    enum side side = profile == matching->profiles[BEFORE] ? BEFORE : AFTER;
    u32 index = identities->rows[side].items[function].identity;
    const struct function_identity *identity = &identities->items.items[index];
    if (index)
        spelling_write(identity->name, identity->kind, identity->spelling, out);
    else
        add_root(profile, profile_function_title(profile, function), out);
}

struct frame_naming matching_naming(const struct matching *matching)
{
    return (struct frame_naming){ .label = label_frame, .context = matching };
}

static void label_own_frame(const struct profile *profile, frame_id frame, const void *context,
                            struct buffer *out)
{
    const struct matching *matching = context;
    function_id function = profile->tables->frames.items[frame].function;
    enum side side = profile == matching->profiles[BEFORE] ? BEFORE : AFTER;
    if (matching->is_own.items[matching->identities.rows[side].items[function].identity])
        label_frame(profile, frame, context, out);
}

struct frame_naming matching_own_naming(struct matching *matching)
{
    const struct identities *identities = &matching->identities;
    vector_resize(&matching->is_own, identities->items.count);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        for (function_id id = 1; id < identities->rows[side].count; id++)
            matching->is_own.items[identities->rows[side].items[id].identity] |=
                profile_origin(matching->profiles[side], id) == ORIGIN_OWN;
    }
    return (struct frame_naming){ .label = label_own_frame, .context = matching };
}
