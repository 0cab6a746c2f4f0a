#include "export/common/categories.h"

#include "base/text.h"

static void add_languages(struct categories *categories, const struct tables *tables)
{
    u32 others = 0;
    for (function_id id = 1; id < tables->functions.count; id++) {
        struct function_row function = tables->functions.items[id];
        if (function.kind != FUNCTION_MANAGED ||
            map_find(&categories->languages, &function.language))
            continue;
        *(u32 *)map_insert(&categories->languages, &function.language, NULL) =
            (u32)categories->list.count;

        // The first language that stackline knew keeps its colour, whatever others there are.
        struct category category = { FUNCTION_MANAGED, language_of(tables, function), 0 };
        if (!text_equal(category.language.name, LANGUAGE_OF_FIRST_FILES))
            category.colour = 1 + others++ % (LANGUAGE_COLOURS - 1);
        vector_push(&categories->list, category);
    }
}

void categories_build(struct categories *categories, const struct tables *tables)
{
    *categories = (struct categories){ .languages = map_of(string_id, u32) };
    for (enum function_kind kind = 0; kind < FUNCTION_KIND_COUNT; kind++) {
        if (kind == FUNCTION_MANAGED)
            add_languages(categories, tables);
        else
            vector_push(&categories->list, (struct category){ .kind = kind });
    }
}

void categories_free(struct categories *categories)
{
    vector_free(&categories->list);
    map_free(&categories->languages);
}

u32 categories_find(const struct categories *categories, struct function_row function)
{
    if (function.kind == FUNCTION_MANAGED)
        return *(const u32 *)map_find(&categories->languages, &function.language);
    if (function.kind < FUNCTION_MANAGED)
        return function.kind;
    return function.kind - 1 + (u32)categories->languages.count;
}
