#include "cli/report/assembly.h"

#include <inttypes.h>

#include "analysis/short_name.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/sigbus_guard.h"
#include "cli/report/weights.h"
#include "symbolize/namer.h"

// Of a part with more instructions, only those near a sample are shown.
enum { WHOLE_UP_TO = 400, CONTEXT_ROWS = 8, TEXT_WIDTH = 40 };

static void read_missing(struct annotated_code *code)
{
    sigbus_guard_install();
    scoped(namer_free) struct namer namer;
    namer_init(&namer, code->profile->recording, NULL, 0);
    for (size_t i = 0; i < code->count; i++) {
        for (size_t j = 0; j < code->weights[i].count; j++) {
            const struct address_weight *at = &code->weights[i].items[j];
            scoped(machine_code_free) struct machine_code found = { 0 };
            if (at->module && !kept_code_find(&code->kept, at->module, at->elf_addr) &&
                namer_read_code(&namer, at->module, at->elf_addr, &found))
                kept_code_add(&code->kept, at->module, &found);
        }
    }
}

static struct error *lacks_instructions(const struct profile *profile, function_id function)
{
    const char *title = profile_function_title(profile, function);
    if (profile->tables->functions.items[function].kind != FUNCTION_NATIVE)
        return error_hint(error_new("%s has no machine code in a file", title),
                          "--asm is for native functions, and not the kernel's or a JIT's.");
    return error_hint(error_new("no sample was taken at an instruction of %s itself", title),
                      "Without --asm, annotate shows the lines that call others.");
}

struct error *annotated_code_open(struct annotated_code *code, const struct profile *profile,
                                  const struct sampled_function *functions, size_t count)
{
    *code = (struct annotated_code){ profile, functions, count,
                                     .weights = alloc_zeroed(count, sizeof(*code->weights)) };
    address_weights_find(profile, functions, count, code->weights);
    bool has_any = false;
    for (size_t i = 0; i < count; i++)
        has_any |= code->weights[i].count && vector_last(&code->weights[i]).module;
    if (!has_any)
        return lacks_instructions(profile, functions->function);
    kept_code_read(&code->kept, profile->recording);
    read_missing(code);
    return NULL;
}

void annotated_code_free(struct annotated_code *code)
{
    for (size_t i = 0; i < code->count; i++)
        vector_free(&code->weights[i]);
    free(code->weights);
    kept_code_free(&code->kept);
}

static void make_parts(const struct annotated_code *code, size_t index, assembly_parts *out)
{
    const char *name = profile_identity(code->profile, code->functions[index].function).name;
    assembly_make(out, &code->kept, name, &code->weights[index]);
}

static const char *path_of(const struct profile *profile, const struct assembly_part *part)
{
    return tables_text(profile->tables, profile->tables->modules.items[part->module].path);
}

static u32 count_lanes(const struct assembly_part *part)
{
    u32 used = 0;
    for (size_t i = 0; i < part->rows.count; i++) {
        const struct disassembled *row = &part->disassembly.rows.items[part->rows.items[i].index];
        used |= row->above | row->below;
    }
    return used ? 32 - (u32)__builtin_clz(used) : 0;
}

static void add_jumps(const struct disassembled *row, u32 lanes, struct buffer *out)
{
    for (u32 lane = lanes; lane--;) {
        bool above = row->above >> lane & 1, below = row->below >> lane & 1;
        if (row->joined >> lane & 1)
            buffer_add_byte(out, above && below ? '+' : below ? ',' : '`');
        else
            buffer_add_byte(out, above ? '|' : row->joined >> lane ? '-' : ' ');
    }
    if (lanes)
        buffer_add_text(out, row->is_target ? "> " : row->joined ? "- " : "  ");
}

// The innermost line, and the functions that are inlined there, from the outermost on.
static void add_site(const struct machine_code *code, u32 number, struct buffer *out)
{
    struct code_site site = machine_code_site(code, number);
    if (site.line)
        buffer_printf(out, "%s:%u ", text_base_name(machine_code_text(code, site.file)), site.line);
    u32 chain[MACHINE_CODE_MAX_DEPTH];
    size_t count = 0;
    for (; site.caller; site = machine_code_site(code, site.caller))
        chain[count++] = site.function;
    while (count--) {
        name_add_short(out, machine_code_text(code, chain[count]));
        buffer_add_text(out, count ? " > " : " ");
    }
    out->count -= out->count > 0;
}

static void add_instruction(struct columns *table, const struct assembly_part *part, size_t index,
                            u32 lanes, bool names_site)
{
    const struct disassembly *disassembly = &part->disassembly;
    u32 at = part->rows.items[index].index;
    scoped(buffer_free) struct buffer text = { 0 };
    scoped(buffer_free) struct buffer site = { 0 };
    add_jumps(&disassembly->rows.items[at], lanes, &text);
    int width = (int)text.count + TEXT_WIDTH;
    disassembly_spell(disassembly, at, &text);
    if (names_site)
        add_site(disassembly->code, disassembly->rows.items[at].site, &site);
    columns_add(table, "%-*s%s%s", site.count ? width : 0, buffer_text(&text),
                site.count ? "  " : "", buffer_text(&site));
}

static bool is_near_sample(const struct assembly_part *part, size_t index)
{
    size_t end = min_u64(index + CONTEXT_ROWS + 1, part->rows.count);
    for (size_t i = index - min_u64(index, CONTEXT_ROWS); i < end; i++) {
        if (part->rows.items[i].weight)
            return true;
    }
    return false;
}

static void add_heading(const struct profile *profile, const struct assembly_part *part,
                        struct buffer *out)
{
    const struct machine_code *code = part->disassembly.code;
    text_add_printable(out, path_of(profile, part));
    if (!code) {
        buffer_add_text(out, ": no instructions, since the recording has not kept this code and "
                             "no file of its build was found");
    } else if (!part->disassembly.rows.count) {
        buffer_add_text(
            out,
            ": no instructions, since this code is for a processor that stackline does not know");
    } else if (part->is_inlined && code->sites.count) {
        buffer_add_text(out, ", inlined into ");
        text_add_printable(out, machine_code_text(code, code->sites.items[0].function));
    }
    buffer_add_byte(out, '\n');
}

static void add_part(const struct profile *profile, const struct assembly_part *part, u64 whole,
                     struct buffer *out)
{
    add_heading(profile, part, out);
    const struct disassembled *instructions = part->disassembly.rows.items;
    u32 lanes = instructions ? count_lanes(part) : 0;
    scoped(columns_free) struct columns table = columns_new("rrrl", 0);
    columns_add(&table, "Self");
    columns_add(&table, "%s", weight_title(profile->unit));
    columns_add_titles(&table, "Address|Instruction, its line, and what is inlined there");
    const struct assembly_row *last = NULL;
    for (size_t i = 0; i < part->rows.count; i++) {
        const struct assembly_row *row = &part->rows.items[i];
        if (part->rows.count > WHOLE_UP_TO && !is_near_sample(part, i))
            continue;
        bool has_gap = instructions && last && last->index + 1 < row->index;
        if (has_gap)
            columns_add_titles(&table, "|||...");
        weight_add_cells(&table, profile->unit, row->weight, whole);
        columns_add(&table, "%" PRIx64, row->elf_addr);
        if (instructions)
            add_instruction(&table, part, i, lanes,
                            !last || has_gap ||
                                instructions[last->index].site != instructions[row->index].site);
        else
            columns_add(&table, "%s", "");
        last = row;
    }
    columns_print(&table, out);
}

void annotated_code_add_text(const struct annotated_code *code, size_t index, struct buffer *out)
{
    scoped(assembly_free) assembly_parts parts;
    make_parts(code, index, &parts);
    for (size_t i = 0; i < parts.count; i++) {
        const struct assembly_part *part = &parts.items[i];
        if (part->module)
            add_part(code->profile, part, code->functions[index].weight.self, out);
        else
            buffer_printf(out, "At no instruction of its own: %s\n",
                          profile_format(code->profile, part->rows.items[0].weight).text);
    }
}

static void put_site(struct json *json, const struct machine_code *code, struct code_site site)
{
    json_put_text(json, "file", machine_code_text(code, site.file));
    json_put_uint(json, "line", site.line);
}

static void put_instruction(struct json *json, const struct disassembly *disassembly, u32 index)
{
    static const struct machine_code none = { 0 };
    const struct machine_code *code = disassembly->rows.count ? disassembly->code : &none;
    struct disassembled row = { 0 };
    scoped(buffer_free) struct buffer text = { 0 };
    if (disassembly->rows.count) {
        row = disassembly->rows.items[index];
        disassembly_spell(disassembly, index, &text);
    }
    json_put_text(json, "text", buffer_text(&text));
    json_put_bool(json, "has_code", disassembly->rows.count);
    if (row.target)
        json_put_uint(json, "jumps_to",
                      code->elf_addr + disassembly->rows.items[row.target - 1].offset);
    struct code_site site = machine_code_site(code, row.site);
    put_site(json, code, site);
    json_key(json, "inlined");
    json_begin_array(json);
    for (; site.caller; site = machine_code_site(code, site.caller)) {
        json_begin_object(json);
        json_put_text(json, "function", machine_code_text(code, site.function));
        put_site(json, code, machine_code_site(code, site.caller));
        json_end_object(json);
    }
    json_end_array(json);
}

void annotated_code_put_rows(const struct annotated_code *code, size_t index, struct json *json)
{
    const struct profile *profile = code->profile;
    scoped(assembly_free) assembly_parts parts;
    make_parts(code, index, &parts);
    for (size_t i = 0; i < parts.count; i++) {
        const struct assembly_part *part = &parts.items[i];
        for (size_t j = 0; j < part->rows.count; j++) {
            const struct assembly_row *row = &part->rows.items[j];
            json_begin_object(json);
            json_put_text(json, "function",
                          profile_function_title(profile, code->functions[index].function));
            json_put_text(json, "module", path_of(profile, part));
            json_put_uint(json, "address", row->elf_addr);
            put_instruction(json, &part->disassembly, row->index);
            weight_put(json, profile->unit, "self", row->weight);
            json_put_uint(json, "self_samples", row->samples);
            json_end_object(json);
        }
    }
}
