#include "symbolize/rewrite.h"

#include "base/file.h"
#include "base/scope.h"
#include "recording/sample_rows.h"

struct old_frame {
    struct frame_row row;
    u64 elf_addr;
    frame_id replacement; // Of a draft.
    frame_id copy;        // 0 until it is needed.
};

struct new_stack {
    stack_id id; // 0 until it is needed.
    bool has_gained;
};

// The old tables are by the file's own ids.
struct rewriter {
    struct namer *namer;
    const struct recording_file *file;
    struct writer *writer;
    u32 last_ids[CHUNK_STACKS + 1];
    vector(struct function_row) functions;
    vector(struct old_frame) frames;
    vector(struct stack_row) stacks;
    vector(struct new_stack) new_stacks;
    struct map leaves; // An old stack and a sample's address -> struct new_stack.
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
    vector_free(&self->functions);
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

// False if it refers to a row that is not there.
static bool read_row(struct rewriter *self, u32 kind, const u64 *row)
{
    u32 cells[ROWS_MAX_COLUMNS];
    for (size_t i = 0; i < array_count(cells); i++)
        cells[i] = (u32)row[i];
    if (kind == CHUNK_FUNCTIONS) {
        _Static_assert(sizeof(struct function_row) == 12 * sizeof(u32),
                       "its members are the columns");
        struct function_row function;
        memcpy(&function, cells, sizeof(function));
        vector_push(&self->functions, function);
        return true;
    }
    if (kind == CHUNK_FRAMES) {
        vector_push(&self->frames,
                    (struct old_frame){ .row = { cells[0], cells[1], cells[2], cells[3] },
                                        .elf_addr = row[4] });
        return row[0] < self->functions.count;
    }
    if (row[1] >= self->frames.count)
        return false;
    size_t count = self->stacks.count;
    if (kind == CHUNK_STACKS) {
        vector_push(&self->stacks, (struct stack_row){ (u32)(count - row[0]), cells[1] });
        return row[0] && row[0] <= count;
    }
    if (row[0] < self->frames.count)
        self->frames.items[row[0]].replacement = cells[1];
    return row[0] < self->frames.count;
}

static bool is_kept(u32 kind)
{
    return kind >= CHUNK_STRINGS && kind <= CHUNK_MODULES;
}

static bool is_made_anew(u32 kind)
{
    return (kind >= CHUNK_FUNCTIONS && kind <= CHUNK_STACKS) || kind == CHUNK_REPLACEMENTS;
}

// False unless its rows follow those before.
static bool read_table(struct rewriter *self, const struct chunk *chunk)
{
    if (!chunk_decode(&self->codec, chunk, &self->raw))
        return false;
    if (chunk->kind != CHUNK_SESSION && chunk->kind != CHUNK_REPLACEMENTS) {
        struct cursor in = cursor_over(buffer_bytes(&self->raw));
        u64 first_id = cursor_varint(&in), count = cursor_varint(&in);
        u32 *last_id = &self->last_ids[chunk->kind];
        if (first_id != (u64)*last_id + 1 || count > INT32_MAX - *last_id)
            return false;
        *last_id += (u32)count;
    }
    if (is_kept(chunk->kind))
        return true;
    bool is_whole = rows_decode(buffer_bytes(&self->raw), &self->rows);
    for (size_t i = 0; is_whole && i < rows_count(&self->rows); i++)
        is_whole = read_row(self, chunk->kind, rows_at(&self->rows, i));
    return is_whole;
}

static function_id copy_function(struct rewriter *self, u64 old)
{
    return old ? writer_function(self->writer, self->functions.items[old]) : 0;
}

static frame_id copy_frame(struct rewriter *self, struct old_frame *old)
{
    if (old->copy)
        return old->copy;
    struct frame_row row = old->row;
    row.function = copy_function(self, row.function);
    return old->copy = old->elf_addr ? writer_frame_at(self->writer, row.function, old->elf_addr)
                                     : writer_frame(self->writer, row);
}

static struct old_frame *frame_of(struct rewriter *self, stack_id old)
{
    struct old_frame *frame = &self->frames.items[self->stacks.items[old].frame];
    return frame->replacement ? &self->frames.items[frame->replacement] : frame;
}

// By the recording's merged ids. 0 unless a debug file could say more of the frame.
static function_id lineless_function(const struct rewriter *self, const struct old_frame *frame)
{
    function_id id = id_map_get(&self->file->function_ids, frame->row.function, 0);
    struct function_row function = self->namer->tables->functions.items[id];
    bool is_lineless = function.kind == FUNCTION_NATIVE && function.module &&
                       !(function.flags & FUNCTION_LOST) && !frame->row.line &&
                       !(frame->row.flags & FRAME_INLINED);
    return is_lineless ? id : 0;
}

// `elf_addr` is that of a sample with this stack, or 0. The parent must have its new stack.
static struct new_stack rename_frame(struct rewriter *self, stack_id old, u64 elf_addr)
{
    struct new_stack parent = self->new_stacks.items[self->stacks.items[old].parent];
    struct old_frame *frame = frame_of(self, old);
    struct lineless_frame lineless = { lineless_function(self, frame), elf_addr ?: frame->elf_addr,
                                       elf_addr };
    stack_id named = lineless.function ? namer_add_frame(self->namer, parent.id, lineless) : 0;
    return (
        struct new_stack){ named ?: writer_stack(self->writer, parent.id, copy_frame(self, frame)),
                           named || parent.has_gained };
}

static struct new_stack rename_stack(struct rewriter *self, stack_id old)
{
    struct new_stack *renamed = self->new_stacks.items;
    for (stack_id id = old; id && !renamed[id].id; id = self->stacks.items[id].parent)
        vector_push(&self->path, id);
    while (self->path.count) {
        stack_id id = self->path.items[--self->path.count];
        renamed[id] = rename_frame(self, id, 0);
    }
    return renamed[old];
}

static struct new_stack rename_sample(struct rewriter *self, stack_id old, u64 elf_addr)
{
    if (!old || !elf_addr || !lineless_function(self, frame_of(self, old)))
        return rename_stack(self, old);
    rename_stack(self, self->stacks.items[old].parent);
    struct new_stack *leaf = map_insert(&self->leaves, (u64[]){ old, elf_addr }, NULL);
    if (!leaf->id)
        *leaf = rename_frame(self, old, elf_addr);
    return *leaf;
}

static bool rewrite_samples(struct rewriter *self, const struct chunk *chunk)
{
    struct rows *rows = &self->rows;
    if (!chunk_decode_rows(&self->codec, chunk, &self->raw, rows))
        return false;
    sample_rows_unpack_addresses(rows);
    for (size_t i = 0; i < rows_count(rows); i++) {
        u64 *row = rows->cells.items + i * rows->columns;
        if (row[SAMPLE_STACK] >= self->stacks.count || row[SAMPLE_TASK] >= self->functions.count)
            return false;
        struct new_stack stack =
            rename_sample(self, (stack_id)row[SAMPLE_STACK], row[SAMPLE_ADDRESS]);
        row[SAMPLE_STACK] = stack.id;
        row[SAMPLE_TASK] = copy_function(self, row[SAMPLE_TASK]);
        self->renamed += stack.has_gained && !chunk_has_provisional_samples(chunk->kind);
    }
    sample_rows_pack_addresses(rows);
    self->raw.count = 0;
    rows_encode(rows, &self->raw);
    return chunk_encode(&self->codec, chunk->kind, buffer_bytes(&self->raw), &self->rest);
}

static bool rewrite_code(struct rewriter *self, const struct chunk *chunk)
{
    if (!chunk_decode(&self->codec, chunk, &self->raw))
        return false;
    for (struct cursor in = cursor_over(buffer_bytes(&self->raw)); cursor_left(&in);) {
        scoped(machine_code_free) struct machine_code code;
        if (!machine_code_decode(&in, &code))
            return false;
        namer_describe_code(self->namer, &code);
        writer_code(self->writer, &code);
    }
    return true;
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
    scoped(rewriter_free) struct rewriter self = { .namer = namer,
                                                   .file = file,
                                                   .leaves = map_of(u64[2], struct new_stack) };
    if (file->damaged_chunks || file->has_bad_gzip)
        return refuse(&self);
    vector_resize(&self.functions, 1);
    vector_resize(&self.frames, 1);
    vector_resize(&self.stacks, 1);

    struct chunk chunk;
    struct bytes whole = { file->mapped.data, sizeof(struct file_header) };
    bool is_written = file_write_all(fd, whole);
    for (struct cursor in = cursor_at(file->mapped, sizeof(struct file_header));
         next_chunk(&in, &chunk, &whole);) {
        if ((is_kept(chunk.kind) || is_made_anew(chunk.kind)) && !read_table(&self, &chunk))
            return refuse(&self);
        if (is_kept(chunk.kind))
            is_written &= file_write_all(fd, whole);
    }

    self.writer = writer_continue(fd, "the new recording", self.last_ids[CHUNK_STRINGS],
                                  self.last_ids[CHUNK_MODULES]);
    namer_set_writer(namer, self.writer);
    vector_resize(&self.new_stacks, self.stacks.count);
    for (struct cursor in = cursor_at(file->mapped, sizeof(struct file_header));
         next_chunk(&in, &chunk, &whole);) {
        if (chunk_has_samples(chunk.kind) && !rewrite_samples(&self, &chunk))
            return refuse(&self);
        if (!chunk_has_samples(chunk.kind) && !is_kept(chunk.kind) && !is_made_anew(chunk.kind) &&
            chunk.kind != CHUNK_CODE)
            buffer_add(&self.rest, whole.data, whole.size);
    }
    for (size_t i = 0; i < file->code_chunks.count; i++) {
        if (!rewrite_code(&self, &file->code_chunks.items[i]))
            return refuse(&self);
    }
    *renamed += self.renamed;
    struct error *err = writer_flush_rows(self.writer);
    if (!err && !(is_written && file_write_all(fd, buffer_bytes(&self.rest))))
        err = error_from_errno("cannot write the new recording");
    return err;
}
