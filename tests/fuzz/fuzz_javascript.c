// What is read of JavaScript besides V8's heap: the input as a source map, as the text of a script,
// as a URL, and as the machine code of builtins.
#include "arch/builtin_rules.h"
#include "base/scope.h"
#include "base/text.h"
#include "fuzz.h"
#include "runtime/v8/class_members.h"
#include "runtime/v8/paths.h"
#include "runtime/v8/source_map.h"

static void read_as_map(struct bytes input)
{
    scoped(source_map_free) struct source_map map = { 0 };
    source_map_parse(&map, input);
    for (size_t i = 0; i < map.segments.count; i++) {
        const struct map_segment *segment = &map.segments.items[i];
        u32 source = source_map_find(&map, segment->line, segment->column).source;
        if (source == NO_SOURCE)
            continue;
        fuzz_check(source < map.sources.count);
        scoped(memory_free) char *path =
            script_path_resolve("/a/b.map", interner_text(&map.texts, map.sources.items[source]));
        fuzz_use_text(path);
    }
}

static void read_as_script(struct bytes input)
{
    scoped(memory_free) u16 *text = alloc_zeroed(input.size + 1, sizeof(u16));
    for (size_t i = 0; i < input.size; i++)
        text[i] = input.data[i];
    scoped(vector_release) class_members members = { 0 };
    class_members_find(text, (u32)input.size, &members);
    for (size_t i = 0; i < members.count; i++) {
        const struct class_member *member = &members.items[i];
        fuzz_check(text[member->offset] == '(');
        fuzz_check(member->name_offset + member->name_length <= member->offset);
    }
}

static void read_as_builtins(struct bytes input)
{
    scoped(vector_release) unwind_rows rows = { 0 };
    builtin_rules_rows(&(struct code_segment){ 0, input }, &rows);
    fuzz_check(vector_last(&rows).rule.kind == RULE_NONE);
}

void fuzz_one(struct bytes input)
{
    read_as_map(input);
    read_as_script(input);
    read_as_builtins(input);
}

void fuzz_seeds(void)
{
    fuzz_add_text_seed("{\"version\":3,\"sourceRoot\":null,\"sources\":[\"../\\u00e4%20.ts\"],"
                       "\"names\":[[\"a\"]],\"mappings\":\"AAAA,IAAM;;gBACAA,C\"}");
    fuzz_add_text_seed(
        "#!node\nconst A = class extends B { /* } */ f(a) { if (a) /[}/]/.test(`${a++ / 2}'`) } }");
    fuzz_add_text_seed("\x59\x50\x51\x74\x05\x55\x48\x89\xe5\xc9\x48\x83\xc4\x08\xff\xe1\xcc");
}
