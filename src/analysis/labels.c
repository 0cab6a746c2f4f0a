// How a profile spells its functions and frames.
#include "analysis/profile.h"
#include "base/text.h"

// Roots are added to the tables later, and have no identity.
static struct row_identity row_of(const struct profile *profile, function_id function)
{
    const struct identities *identities = &profile->identities;
    return function < identities->rows[0].count ? identities->rows[0].items[function]
                                                : (struct row_identity){ 0, function, "", false };
}

static struct function_identity bare(struct function_identity identity)
{
    const char *file = identity.kind == FUNCTION_MANAGED ? identity.spelling.file : "";
    identity.title = identity.name;
    identity.spelling = (struct spelling){ "", "", .file = file };
    return identity;
}

struct function_identity profile_identity(const struct profile *profile, function_id function)
{
    u32 identity = row_of(profile, function).identity;
    if (identity && profile->selection.bare_names)
        return bare(profile->identities.items.items[identity]);
    if (identity)
        return profile->identities.items.items[identity];
    struct function_row row = profile->tables->functions.items[function];
    const char *name = tables_text(profile->tables, row.name);
    return (struct function_identity){
        name, name, row.kind, function, "", "", .spelling = { "", "", .file = "" }
    };
}

void profile_identify(struct profile *profile)
{
    identities_free(&profile->identities);
    identities_build(&profile->identities, &(struct identity_input){ profile->recording, NULL }, 1,
                     profile->selection.full_filenames);
}

function_id profile_function_alias(const struct profile *profile, function_id function)
{
    return row_of(profile, function).alias;
}

void profile_function_label(const struct profile *profile, function_id function, struct buffer *out)
{
    struct function_identity identity = profile_identity(profile, function);
    spelling_write(identity.name, identity.kind, identity.spelling, out);
}

void profile_frame_label(const struct profile *profile, frame_id frame, struct buffer *out)
{
    struct frame_row row = profile->tables->frames.items[frame];
    struct function_identity identity = profile_identity(profile, row.function);
    if (identity.kind == FUNCTION_MANAGED && row.line && *identity.spelling.file)
        identity.spelling.line = row.line;
    spelling_write(identity.name, identity.kind, identity.spelling, out);
}

// The file of a native line has as many folders as it takes to tell its function from others.
static const char *file_of_line(const char *file, const char *spelled_source)
{
    bool is_source = text_equal(text_base_name(file), text_base_name(spelled_source));
    return is_source ? spelled_source : text_base_name(file);
}

void profile_place_label(const struct profile *profile, struct frame_row place, struct buffer *out)
{
    struct function_identity identity = profile_identity(profile, place.function);
    struct spelling *spelling = &identity.spelling;
    const char *file = tables_text(profile->tables, place.file);
    if (identity.kind != FUNCTION_MANAGED && *file && place.line)
        spelling->file =
            profile->selection.full_filenames ? file : file_of_line(file, spelling->file);
    if (*spelling->file && place.line)
        spelling->line = place.line;
    spelling_write(identity.name, identity.kind, *spelling, out);
}

void profile_line_label(const struct profile *profile, frame_id frame, struct buffer *out)
{
    profile_place_label(profile, profile->tables->frames.items[frame], out);
}

void profile_add_function_key(const struct profile *profile, function_id function,
                              struct buffer *out)
{
    u32 identity = row_of(profile, function).identity;
    buffer_add_byte(out, 0);
    buffer_add(out, &identity, sizeof(identity));
}

const char *profile_function_title(const struct profile *profile, function_id function)
{
    return profile_identity(profile, function).title;
}

const char *profile_function_heading(const struct profile *profile, function_id function)
{
    struct function_identity identity = profile_identity(profile, function);
    bool file_tells =
        identity.kind == FUNCTION_MANAGED && !identity.spelling.line && !identity.spelling.number;
    return file_tells ? identity.name : identity.title;
}

const char *profile_function_module(const struct profile *profile, function_id function)
{
    struct function_row row = profile->tables->functions.items[function];
    if (row.kind == FUNCTION_MANAGED)
        return row_of(profile, function).module;
    if (!row.module && row.kind == FUNCTION_KERNEL)
        return "[kernel]";
    return tables_text(profile->tables, profile->tables->modules.items[row.module].path);
}

const char *profile_module_label(const struct profile *profile, function_id function)
{
    const char *module = row_of(profile, function).module;
    if (*module)
        return module;
    u32 kind = profile->tables->functions.items[function].kind;
    return kind == FUNCTION_JIT ? "[jit]" : kind == FUNCTION_KERNEL ? "[kernel]" : "[unknown]";
}

bool profile_is_program_code(const struct profile *profile, function_id function)
{
    return row_of(profile, function).in_program &&
           profile->tables->functions.items[function].kind == FUNCTION_NATIVE;
}
