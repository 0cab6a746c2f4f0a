#include "symbolize/rewrite.h"

#include "base/file.h"
#include "base/scope.h"
#include "recording/sample_rows.h"

// The ids here are the file's own, but for a lineless frame's function.
struct rewriter {
    struct namer *namer;
    const struct recording_file *file;
    struct writer *writer;
    u32 last_ids[CHUNK_KIND_COUNT];
    vector(struct lineless_frame) frames; // The function is 0 for any other frame.
    vector(struct stack_row) stacks;
    u32_vector new_stacks; // By old id; 0 until it is needed.
    struct map leaves;     // Old stack and a sample's address -> new stack.
    u32_vector path;
    u64 renamed;

    struct chunk_codec codec;
    struct buffer raw;
    struct rows rows;
    struct buffer rest; // The chunks that follow the tables.
};

static void rewriter_free(struct rewriter *self)
{
    writer_free(self->writer);
    vector_free(&self->frames);
    vector_free(&self->stacks);
    vector_free(&self->new_stacks);
    map_free(&self->leaves);
    vector_free(&self->path);
    chunk_codec_free(&self->codec);
    buffer_free(&self->raw);
    vector_free(&self->rows.cells);
    buffer_free(&self->rest);
}

static void add_frame_row(struct rewriter *self, const u64 *row)
{
    function_id id = id_map_get(&self->file->function_ids, row[0], 0);
    struct function_row function = self->namer->tables->functions.items[id];
    bool is_lineless = function.kind == FUNCTION_NATIVE && function.module &&
                       !(function.flags & FUNCTION_LOST) && !row[2] && !(row[3] & FRAME_INLINED);
    vector_push(&self->frames, (struct lineless_frame){ is_lineless ? id : 0, row[4], false });
}

// False unless its rows follow those before, and refer only to what there is.
static bool read_table(struct rewriter *self, const struct chunk *chunk)
{
    if (!chunk_decode(&self->codec, chunk, &self->raw))
        return false;
    struct cursor in = cursor_over(buffer_bytes(&self->raw));
    u64 first_id = cursor_varint(&in), count = cursor_varint(&in);
    u32 *last_id = &self->last_ids[chunk->kind];
    if (first_id != (u64)*last_id + 1 || count > INT32_MAX - *last_id)
        return false;
    *last_id += (u32)count;
    if (chunk->kind != CHUNK_FRAMES && chunk->kind != CHUNK_STACKS)
        return true;
    if (!rows_decode(buffer_bytes(&self->raw), &self->rows))
        return false;
    for (size_t i = 0; i < rows_count(&self->rows); i++) {
        const u64 *row = rows_at(&self->rows, i);
        if (chunk->kind == CHUNK_FRAMES)
            add_frame_row(self, row);
        else if (row[0] && row[0] <= first_id + i && row[1] < self->frames.count)
            vector_push(&self->stacks, (struct stack_row){ (u32)(first_id + i - row[0]), (u32)row[1] });
        else
            return false;
    }
    return true;
}

// `elf_addr` is that of a sample with this stack, or 0. The parent must have its new stack.
static stack_id rename_frame(struct rewriter *self, stack_id old, u64 elf_addr)
{
    struct stack_row row = self->stacks.items[old];
    stack_id parent = self->new_stacks.items[row.parent];
    struct lineless_frame frame = self->frames.items[row.frame];
    if (elf_addr)
        frame = (struct lineless_frame){ frame.function, elf_addr, true };
    stack_id named = frame.function ? namer_add_frame(self->namer, parent, frame) : 0;
    return named ?: parent == row.parent ? old : writer_stack(self->writer, parent, row.frame);
}

static stack_id rename_stack(struct rewriter *self, stack_id old)
{
    stack_id *renamed = self->new_stacks.items;
    for (stack_id id = old; id && !renamed[id]; id = self->stacks.items[id].parent)
        vector_push(&self->path, id);
    while (self->path.count) {
        stack_id id = self->path.items[--self->path.count];
        renamed[id] = rename_frame(self, id, 0);
    }
    return renamed[old];
}

static stack_id rename_sample(struct rewriter *self, stack_id old, u64 elf_addr)
{
    if (!elf_addr || !self->frames.items[self->stacks.items[old].frame].function)
        return rename_stack(self, old);
    rename_stack(self, self->stacks.items[old].parent);
    stack_id *leaf = map_insert(&self->leaves, (u64[]){ old, elf_addr }, NULL);
    *leaf = *leaf ?: rename_frame(self, old, elf_addr);
    return *leaf;
}

static bool rewrite_samples(struct rewriter *self, const struct chunk *chunk)
{
    struct rows *rows = &self->rows;
    if (!chunk_decode(&self->codec, chunk, &self->raw) || !rows_decode(buffer_bytes(&self->raw), rows))
        return false;
    sample_rows_unpack_addresses(rows);
    for (size_t i = 0; i < rows_count(rows); i++) {
        u64 *row = rows->cells.items + i * rows->columns;
        u64 old = row[SAMPLE_STACK];
        if (old >= self->stacks.count)
            return false;
        row[SAMPLE_STACK] = rename_sample(self, (stack_id)old, row[SAMPLE_ADDRESS]);
        self->renamed += row[SAMPLE_STACK] != old && !chunk_has_provisional_samples(chunk->kind);
    }
    sample_rows_pack_addresses(rows);
    self->raw.count = 0;
    rows_encode(rows, &self->raw);
    return chunk_encode(&self->codec, chunk->kind, buffer_bytes(&self->raw), &self->rest);
}

// Those that new rows are added to, or may refer to.
static bool is_table(u32 kind)
{
    return kind == CHUNK_STRINGS || (kind >= CHUNK_MODULES && kind <= CHUNK_STACKS);
}

// A last chunk that was cut short is left behind, as readers leave it.
static bool next_chunk(struct cursor *in, struct chunk *chunk, struct bytes *whole)
{
    const u8 *start = in->at;
    bool is_whole = chunk_next(in, chunk) == CHUNK_OK;
    *whole = (struct bytes){ start, (size_t)(in->at - start) };
    return is_whole;
}

static struct error *refuse(const struct rewriter *self)
{
    return error_new("%s is damaged, and would lose more by being written anew", self->file->path);
}

struct error *rewrite_recording(struct namer *namer, const struct recording_file *file, int fd,
                                u64 *renamed)
{
    scoped(rewriter_free) struct rewriter self = { .namer = namer, .file = file, .leaves = map_of(u64[2], stack_id) };
    if (file->damaged_chunks || file->has_bad_gzip)
        return refuse(&self);
    vector_resize(&self.frames, 1);
    vector_resize(&self.stacks, 1);

    struct chunk chunk;
    struct bytes whole = { file->mapped.data, sizeof(struct file_header) };
    bool is_written = file_write_all(fd, whole);
    for (struct cursor in = cursor_at(file->mapped, sizeof(struct file_header)); next_chunk(&in, &chunk, &whole);) {
        if (is_table(chunk.kind) && !read_table(&self, &chunk))
            return refuse(&self);
        if (is_table(chunk.kind) || chunk.kind == CHUNK_SESSION)
            is_written &= file_write_all(fd, whole);
    }

    self.writer = writer_continue(fd, "the new recording", self.last_ids);
    namer_set_writer(namer, self.writer);
    vector_resize(&self.new_stacks, self.stacks.count);
    for (struct cursor in = cursor_at(file->mapped, sizeof(struct file_header)); next_chunk(&in, &chunk, &whole);) {
        if (chunk_has_samples(chunk.kind) && !rewrite_samples(&self, &chunk))
            return refuse(&self);
        if (!chunk_has_samples(chunk.kind) && !is_table(chunk.kind) && chunk.kind != CHUNK_SESSION)
            buffer_add(&self.rest, whole.data, whole.size);
    }
    *renamed += self.renamed;
    struct error *err = writer_flush_rows(self.writer);
    if (!err && !(is_written && file_write_all(fd, buffer_bytes(&self.rest))))
        err = error_from_errno("cannot write the new recording");
    return err;
}
