// The table of options. Each command has one, with a row for each option, and the parser, --help,
// the man page, the completions and the agent's config keys are all made from it.
//
//     #define OPTION_VALUES struct report_options
//     static const struct option_row rows[] = {
//         { "limit", 'n', "N", "keep the N heaviest rows", SETS_UINT(limit, 0, 100) },
//         { "json", 0, NULL, "write JSON", SETS_FLAG(json) },
//         { FROM_GROUP(selection_options, selection), .title = "Selection" },
//         { 0 },
//     };
//     #undef OPTION_VALUES
//
// OPTION_VALUES is the struct that the rows fill in; the compiler checks the types of its fields.
// A group is a table that others include. A row with FROM_GROUP and a name takes only that option,
// and may reword its help. A row without a name takes all that the command does not have yet.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

enum option_kind {
    OPTION_UNSTORED, // It has only its `apply`, or is accepted and ignored.
    OPTION_FLAG,
    OPTION_CONSTANT,
    OPTION_CHOICE,
    OPTION_TEXT,
    OPTION_LIST, // Each use adds an item.
    OPTION_UINT,
    OPTION_TIME,
    OPTION_SIZE,
    OPTION_PERCENT,
};

// What a shell offers for an argument that has no choices, or for an operand.
enum completion {
    COMPLETE_NOTHING,
    COMPLETE_FILE,
    COMPLETE_FOLDER,
    COMPLETE_PID,
    COMPLETE_USER,
    COMPLETE_COMMAND, // As an operand it ends our options: those that follow are its own.
};

typedef vector(const char *) text_list;

struct option_row {
    const char *name;
    int letter;           // 0 for no short form.
    const char *argument; // Like "FILE"; NULL for an option that takes none.
    const char *help;     // Completions show it up to the first ';'.
    const char *title;    // Begins a section of the help.

    size_t field; // An offset in the values.
    enum option_kind kind;
    u32 constant;    // What is stored, or for a choice what the first one stores.
    u32 least, most; // Of an OPTION_UINT.
    // Like "self|total". With another kind than OPTION_CHOICE they are only offered.
    const char *choices;
    const char *(*choice_at)(size_t index); // For a list that is made elsewhere; NULL at its end.
    enum completion completes;
    bool unlisted;          // Accepted, but not in the help or the completions.
    bool command_line_only; // No key of a config file.
    bool notes_given;
    size_t given_field;

    // Checks or does what the kind cannot, once the value is stored. `values` are those of the
    // row's own table, `name` is for messages, and `text` is NULL without an argument.
    struct error *(*apply)(void *values, const char *name, const char *text);

    const struct option_row *group;
    size_t base; // Where the values of the row's own table lie in the command's.
};

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot have them.
#define OPTION_FIELD(member, type) \
    _Generic(((OPTION_VALUES *)0)->member, type: offsetof(OPTION_VALUES, member))
// NOLINTEND(bugprone-macro-parentheses)

#define SETS_FLAG(member)     SETS_FLAG_TO(member, true)
#define SETS_FLAG_TO(member, value) \
    .kind = OPTION_FLAG, .field = OPTION_FIELD(member, bool), .constant = (value)
#define SETS_ENUM_TO(member, value) \
    .kind = OPTION_CONSTANT, .field = OPTION_FIELD(member, u32), .constant = (value)
#define SETS_CHOICE(member, names) \
    .kind = OPTION_CHOICE, .field = OPTION_FIELD(member, u32), .choices = (names)
#define SETS_UINT(member, low, high) \
    .kind = OPTION_UINT, .field = OPTION_FIELD(member, u32), .least = (low), .most = (high)
#define SETS_PID(member)      SETS_UINT(member, 1, INT32_MAX), .completes = COMPLETE_PID
#define SETS_TEXT(member)     .kind = OPTION_TEXT, .field = OPTION_FIELD(member, const char *)
#define SETS_FILE(member)     SETS_TEXT(member), .completes = COMPLETE_FILE
#define SETS_FOLDER(member)   SETS_TEXT(member), .completes = COMPLETE_FOLDER
#define SETS_TIME(member)     .kind = OPTION_TIME, .field = OPTION_FIELD(member, u64)
#define SETS_SIZE(member)     .kind = OPTION_SIZE, .field = OPTION_FIELD(member, u64)
#define SETS_PERCENT(member)  .kind = OPTION_PERCENT, .field = OPTION_FIELD(member, double)
#define ADDS_TO_LIST(member)  .kind = OPTION_LIST, .field = OPTION_FIELD(member, text_list)
#define NOTES_GIVEN(member)   .notes_given = true, .given_field = OPTION_FIELD(member, bool)
#define IS_IGNORED            .kind = OPTION_UNSTORED

// `member` must be of the group's OPTION_VALUES.
#define FROM_GROUP(rows, member) .group = (rows), .base = offsetof(OPTION_VALUES, member)
// For a group with the same OPTION_VALUES.
#define FROM_OWN_GROUP(rows)     .group = (rows)
// clang-format on

typedef vector(struct option_row) option_list;

// The table's options in order, with those of its groups in their place. The caller frees it.
option_list option_table_flatten(const struct option_row *table);

// NULL if there is none.
const struct option_row *option_list_find(const option_list *options, const char *name);

// Appends its choices like "self|total", or nothing.
void option_add_choices(struct buffer *out, const struct option_row *option);

// Sets one option of a list in `values`, which may point into `text` from then on. An error calls
// the option `name`.
must_use struct error *option_set(const struct option_row *option, void *values, const char *name,
                                  const char *text);

// `choices` is like "self|total", and *out becomes the position in it.
must_use struct error *option_parse_choice(const char *name, const char *text, const char *choices,
                                           u32 *out);

// Whether `typed` is `name` with at most two letters changed, added or left out.
bool option_name_is_near(const char *typed, const char *name);
