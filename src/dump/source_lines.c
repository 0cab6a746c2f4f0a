#include "dump/source_lines.h"

#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"

enum { FILE_LIMIT = 16 << 20, TOTAL_LIMIT = 256 << 20, LINE_LIMIT = 200 };

struct source {
    struct buffer text;
    u32_vector line_starts;
};

struct library {
    const struct source_access *access;
    struct map sources; // The address of an interned path -> struct source.
    size_t total_size;
};

static bool may_show(const struct library *library, const struct stat *status)
{
    u64 written_ns = timespec_to_ns(status->st_mtim);
    return written_ns <= library->access->not_after_unix_ns && status->st_size <= FILE_LIMIT &&
           library->total_size < TOTAL_LIMIT;
}

static void read_source(struct library *library, const char *file, struct source *out)
{
    const char *folder = *file == '/' ? "" : library->access->folder;
    if (!folder)
        return;
    scoped(memory_free) char *path = text_format("%s/%s", folder, file);
    scoped(fd_close) int fd = root_open_file(library->access->root, path, 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !may_show(library, &status) ||
        !file_read_fd(fd, (size_t)status.st_size, &out->text))
        return;
    library->total_size += out->text.count;
    const char *text = buffer_text(&out->text);
    if (strlen(text) != out->text.count)
        return;
    for (const char *at = text; *at; at += *at == '\n') {
        vector_push(&out->line_starts, (u32)(at - text));
        at = strchrnul(at, '\n');
    }
}

static const char *line_of(struct library *library, const struct dump_frame *frame,
                           struct interner *texts)
{
    bool is_new;
    struct source *source = map_insert(&library->sources, &frame->file, &is_new);
    // A compiler's relative path starts from where it ran, and not from where the program does.
    if (is_new && (*frame->file == '/' || frame->kind == FUNCTION_MANAGED))
        read_source(library, frame->file, source);
    if (frame->line > source->line_starts.count)
        return NULL;
    const char *line = buffer_text(&source->text) + source->line_starts.items[frame->line - 1];
    line += strspn(line, " \t\f");
    size_t size = strcspn(line, "\r\n");
    size_t shown = min_u64(size, LINE_LIMIT);
    while (shown && shown < size && (line[shown] & 0xc0) == 0x80) // Not inside a character.
        shown--;
    scoped(memory_free) char *text =
        text_format("%.*s%s", (int)shown, line, shown < size ? "..." : "");
    return size ? interner_keep_text(texts, text) : NULL;
}

void source_lines_add(struct dump_process *process, const struct source_access *access,
                      struct interner *texts)
{
    struct library library = {
        .access = access,
        .sources = map_of(const char *, struct source),
    };
    for (size_t i = 0; i < process->threads.count; i++) {
        const struct dump_thread *thread = &process->threads.items[i];
        for (size_t j = 0; j < thread->frames.count; j++) {
            struct dump_frame *frame = &thread->frames.items[j];
            if (frame->line && *frame->file)
                frame->source = line_of(&library, frame, texts);
        }
    }
    for (struct map_entry entry = { 0 }; map_next(&library.sources, &entry);) {
        struct source *source = entry.value;
        buffer_free(&source->text);
        vector_free(&source->line_starts);
    }
    map_free(&library.sources);
}
