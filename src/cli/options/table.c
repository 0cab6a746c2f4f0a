#include "cli/options/table.h"

#include <assert.h>
#include <string.h>

#include "base/quantity.h"
#include "base/scope.h"
#include "base/text.h"

const struct option_row *option_list_find(const option_list *options, const char *name)
{
    for (size_t i = 0; i < options->count; i++) {
        if (text_equal(options->items[i].name, name))
            return &options->items[i];
    }
    return NULL;
}

static void add_group(option_list *list, const struct option_row *use)
{
    scoped(vector_release) option_list group = option_table_flatten(use->group);
    size_t first = list->count;
    for (size_t i = 0; i < group.count; i++) {
        struct option_row option = group.items[i];
        if (use->name ? !text_equal(use->name, option.name) : !!option_list_find(list, option.name))
            continue;
        option.base += use->base;
        option.unlisted |= use->unlisted;
        option.help = use->help ? use->help : option.help;
        if (use->name || (use->title && list->count == first))
            option.title = use->title;
        vector_push(list, option);
    }
    assert(list->count > first);
}

option_list option_table_flatten(const struct option_row *table)
{
    option_list list = { 0 };
    for (const struct option_row *row = table; row->name || row->group; row++) {
        if (row->group)
            add_group(&list, row);
        else
            vector_push(&list, *row);
    }
    return list;
}

void option_add_choices(struct buffer *out, const struct option_row *option)
{
    if (option->choices)
        buffer_add_text(out, option->choices);
    for (size_t i = 0; option->choice_at && option->choice_at(i); i++)
        buffer_printf(out, "%s%s", i ? "|" : "", option->choice_at(i));
}

struct error *option_parse_choice(const char *name, const char *text, const char *choices, u32 *out)
{
    u32 position = 0;
    for (const char *choice = choices; *choice; position++) {
        size_t size = strcspn(choice, "|");
        if (strlen(text) == size && memcmp(text, choice, size) == 0) {
            *out = position;
            return NULL;
        }
        choice += size + (choice[size] == '|');
    }
    return error_new("%s takes %s, not \"%s\"", name, choices, text);
}

static struct error *store(const struct option_row *option, void *field, const char *name,
                           const char *text)
{
    struct error *err = NULL;
    u32 position = 0;
    switch (option->kind) {
    case OPTION_UNSTORED:
        break;
    case OPTION_FLAG:
        *(bool *)field = option->constant;
        break;
    case OPTION_CONSTANT:
        *(u32 *)field = option->constant;
        break;
    case OPTION_CHOICE:
        err = option_parse_choice(name, text, option->choices, &position);
        *(u32 *)field = option->constant + position;
        break;
    case OPTION_TEXT:
        *(const char **)field = text;
        break;
    case OPTION_LIST:
        vector_push((text_list *)field, text);
        break;
    case OPTION_UINT:
        return quantity_parse_uint(name, text, option->least, option->most, field);
    case OPTION_TIME:
        return quantity_parse_time(name, text, field);
    case OPTION_SIZE:
        return quantity_parse_size(name, text, field);
    case OPTION_PERCENT:
        return quantity_parse_percent(name, text, field);
    }
    return err;
}

struct error *option_set(const struct option_row *option, void *values, const char *name,
                         const char *text)
{
    char *own_values = (char *)values + option->base;
    if (option->notes_given)
        *(bool *)(own_values + option->given_field) = true;
    struct error *err = store(option, own_values + option->field, name, text);
    return err || !option->apply ? err : option->apply(own_values, name, text);
}

static bool is_within(const char *a, const char *b, u32 edits)
{
    for (; *a && *a == *b; a++)
        b++;
    if (!*a && !*b)
        return true;
    return edits &&
           ((*a && is_within(a + 1, b, edits - 1)) || (*b && is_within(a, b + 1, edits - 1)) ||
            (*a && *b && is_within(a + 1, b + 1, edits - 1)));
}

bool option_name_is_near(const char *typed, const char *name)
{
    return is_within(typed, name, 2);
}
