#include "analysis/code/kept_code.h"

#include "base/scope.h"
#include "base/text.h"

// Of what is read, since a file may unpack to anything, and of what is held.
enum { MOST_READ_BYTES = 1 << 30, MOST_HELD_BYTES = 64 << 20, MOST_FUNCTIONS = 20000 };

struct reader {
    struct kept_code *kept;
    const struct recording *recording;
    struct interner names; // A path, a NUL and a build ID.
    u32_vector modules;    // By the id of that.
    struct map starts;     // Module and address.
    bool *is_ambiguous;    // By module id.
    u64 read_bytes, held_bytes;
    struct buffer text, raw;
    struct chunk_codec codec;
};

static void reader_free(struct reader *reader)
{
    interner_free(&reader->names);
    vector_free(&reader->modules);
    map_free(&reader->starts);
    free(reader->is_ambiguous);
    buffer_free(&reader->text);
    buffer_free(&reader->raw);
    chunk_codec_free(&reader->codec);
}

static module_id *module_named(struct reader *reader, const char *path, const char *build_id)
{
    reader->text.count = 0;
    buffer_add(&reader->text, path, strlen(path) + 1);
    buffer_add_text(&reader->text, build_id);
    u32 id = interner_add(&reader->names, reader->text.items, reader->text.count);
    vector_resize(&reader->modules, interner_count(&reader->names));
    return &reader->modules.items[id];
}

static void read_chunk(struct reader *reader, const struct chunk *chunk)
{
    reader->read_bytes += chunk->raw_size;
    if (reader->read_bytes > MOST_READ_BYTES || !chunk_decode(&reader->codec, chunk, &reader->raw))
        return;
    for (struct cursor in = cursor_over(buffer_bytes(&reader->raw)); cursor_left(&in);) {
        size_t left = cursor_left(&in);
        scoped(machine_code_free) struct machine_code code;
        if (!machine_code_decode(&in, &code))
            return;
        module_id module = *module_named(reader, machine_code_text(&code, code.path),
                                         machine_code_text(&code, code.build_id));
        reader->is_ambiguous[module] |= !code.bytes.count;
        bool is_new;
        map_insert(&reader->starts, (u64[]){ module, code.elf_addr }, &is_new);
        if (!module || !is_new || reader->held_bytes > MOST_HELD_BYTES ||
            reader->kept->functions.count == MOST_FUNCTIONS)
            continue;
        reader->held_bytes += left - cursor_left(&in);
        vector_push(&reader->kept->functions, (struct kept_function){ module, code });
        code = (struct machine_code){ 0 };
    }
}

static int compare_places(const void *left, const void *right)
{
    const struct kept_function *a = left, *b = right;
    return compare_u64(a->module, b->module) ?: compare_u64(a->code.elf_addr, b->code.elf_addr);
}

void kept_code_read(struct kept_code *kept, const struct recording *recording)
{
    *kept = (struct kept_code){ 0 };
    const struct tables *tables = &recording->tables;
    scoped(reader_free) struct reader reader = {
        .kept = kept,
        .recording = recording,
        .starts = map_of(u64[2], bool),
        .is_ambiguous = alloc_zeroed(tables->modules.count, sizeof(bool)),
    };
    for (module_id id = 1; id < tables->modules.count; id++) {
        struct module_row row = tables->modules.items[id];
        *module_named(&reader, tables_text(tables, row.path), tables_text(tables, row.build_id)) =
            id;
        reader.is_ambiguous[id] = !row.build_id && recording->files.count > 1;
    }
    for (size_t i = 0; i < recording->files.count; i++) {
        const struct recording_file *file = &recording->files.items[i];
        for (size_t j = 0; j < file->code_chunks.count; j++)
            read_chunk(&reader, &file->code_chunks.items[j]);
        recording_release_file(recording, file);
    }

    size_t count = 0;
    for (size_t i = 0; i < kept->functions.count; i++) {
        if (reader.is_ambiguous[kept->functions.items[i].module])
            machine_code_free(&kept->functions.items[i].code);
        else
            kept->functions.items[count++] = kept->functions.items[i];
    }
    kept->functions.count = count;
    vector_sort(&kept->functions, compare_places);
}

void kept_code_free(struct kept_code *kept)
{
    for (size_t i = 0; i < kept->functions.count; i++)
        machine_code_free(&kept->functions.items[i].code);
    vector_free(&kept->functions);
}

void kept_code_add(struct kept_code *kept, module_id module, struct machine_code *code)
{
    vector_push(&kept->functions, (struct kept_function){ module, *code });
    *code = (struct machine_code){ 0 };
    vector_sort(&kept->functions, compare_places);
}

const struct kept_function *kept_code_find(const struct kept_code *kept, module_id module,
                                           u64 elf_addr)
{
    const struct kept_function *functions = kept->functions.items;
    struct kept_function wanted = { module, { .elf_addr = elf_addr } };
    size_t low = 0;
    for (size_t high = kept->functions.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_places(&functions[middle], &wanted) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    const struct kept_function *found = low ? &functions[low - 1] : NULL;
    return found && found->module == module && machine_code_holds(&found->code, elf_addr) ? found
                                                                                          : NULL;
}
