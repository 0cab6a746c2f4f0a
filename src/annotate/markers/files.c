#include "annotate/markers/files.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "annotate/markers/parse.h"
#include "base/clock.h"
#include "base/fs/weak_file.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/proc/procfs.h"

enum {
    MOST_OPEN_FILES = 1024, // For one process.
    BAD_LINES_NOTED = 10,
    READ_SIZE = 4 * MARKER_LINE_MAX_SIZE,
    // Samples wait meanwhile, and a sparse file can be of any size.
    READS_PER_ROUND = 64,
    READS_AT_LAST_CHANCE = 2048,
};

struct marker_file {
    struct weak_file *source;
    bool is_out_of_reach;
    char *path;
    u64 device, inode;
    u32 named_tid; // As the process numbers it; 0 if the name has none.
    u32 tid;       // As we do; 0 until it is known.
    thread_id thread;
    u64 thread_valid_for_ns; // The start of the recording that `thread` is a row of.
    u64 offset;
    struct marker_parser parser;
    u64 good_lines, bad_lines, stray_lines;
};

struct marker_files {
    vector(struct marker_file) open;
    struct map inodes; // Of the closed ones too.
};

// One round of reading one file.
struct reading {
    struct process_table *table;
    struct process *process;
    struct marker_file *file;
    struct buffer name;
    u64 late_lines;
};

static printf_like(3) void note(struct writer *writer, const char *path, const char *format, ...)
{
    scoped(buffer_free) struct buffer text = { 0 };
    buffer_add_text(&text, path);
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    writer_note(writer, buffer_text(&text));
}

static void close_file(struct marker_file *file)
{
    weak_file_free(file->source);
    free(file->path);
}

static void close_files(void *state)
{
    struct marker_files *files = state;
    for (size_t i = 0; i < files->open.count; i++)
        close_file(&files->open.items[i]);
    vector_free(&files->open);
    map_free(&files->inodes);
}

static const struct slot_type files_slot = { .size = sizeof(struct marker_files),
                                             .destroy = close_files };

bool marker_files_have(const struct process *process, u64 inode)
{
    struct marker_files *files = slots_find(&process->slots, &files_slot);
    return files && map_find(&files->inodes, &inode);
}

static bool is_open(const struct marker_files *files, const struct stat *status)
{
    for (size_t i = 0; i < files->open.count; i++) {
        if (files->open.items[i].inode == status->st_ino &&
            files->open.items[i].device == status->st_dev)
            return true;
    }
    return false;
}

static u32 find_tid(struct process *process, u32 named_tid)
{
    bool is_nested = process->inner_pid != process->pid;
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        struct thread *thread = entry.value;
        struct procfs_status status;
        if (is_nested && (!thread->inner_tid || thread->inner_tid == thread->tid) &&
            procfs_status(thread->tid, &status) && status.pid == process->pid)
            thread->inner_tid = status.inner_tid;
        if ((is_nested ? thread->inner_tid : thread->tid) == named_tid)
            return thread->tid;
    }
    return 0;
}

void marker_files_add(struct process_table *table, struct process *process, int fd,
                      const char *path, u32 mapper_tid)
{
    scoped(fd_close) int owned = fd;
    scoped(memory_free) char *plain = procfs_plain_path(path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        note(table->writer, plain, " was not read: it was gone, or is no file that may be read");
        return;
    }
    struct marker_files *files = slots_get(&process->slots, &files_slot);
    if (!files->inodes.key_size)
        files->inodes = map_of(u64, bool);
    struct marker_file file = { .device = status.st_dev, .inode = status.st_ino };
    u32 pid;
    if (!marker_path_parse(plain, &pid, &file.named_tid) || is_open(files, &status))
        return;
    if (files->open.count == MOST_OPEN_FILES) {
        writer_note(table->writer, "a process has too many marker files, so some were not read");
        return;
    }
    map_insert(&files->inodes, &file.inode, NULL);
    file.tid = file.named_tid ? find_tid(process, file.named_tid) : mapper_tid ?: process->pid;
    file.source = weak_file_new_log(owned, process->root, process->pid);
    file.path = take(plain);
    vector_push(&files->open, file);
}

// A thread that the collector has forgotten, or that was too brief to be seen, gets a row here.
static thread_id thread_of(struct reading *reading)
{
    struct marker_file *file = reading->file;
    struct process *process = reading->process;
    if (file->thread && file->thread_valid_for_ns == reading->table->start_ns)
        return file->thread;
    if (!file->tid)
        file->tid = find_tid(process, file->named_tid);
    struct thread stand_in = { .tid = file->tid ?: file->named_tid,
                               .inner_tid = file->named_tid,
                               .start_ns = process->start_ns,
                               .end_ns = process->end_ns };
    struct thread *known = file->tid ? map_find(&process->threads, &file->tid) : NULL;
    file->thread_valid_for_ns = reading->table->start_ns;
    return file->thread =
               process_table_lasting_thread_id(reading->table, process, known ?: &stand_in);
}

static void add_marker(struct reading *reading, const struct marker_line *line)
{
    struct process_table *table = reading->table;
    struct writer *writer = table->writer;
    reading->name.count = 0;
    buffer_add(&reading->name, line->name.data, line->name.size);
    struct zone_event_row event = { .subsystem = writer_string(writer, "marker"),
                                    .name = writer_string(writer, buffer_text(&reading->name)) };
    writer_zone_range(writer,
                      (struct zone_range){ thread_of(reading), writer_zone_event(writer, event),
                                           process_table_time(table, line->start_ns),
                                           process_table_time(table, line->end_ns) });
}

// What ended before the recording or the program began is not ours, and neither is what another
// program wrote to the file after an exec.
static void take_line(struct reading *reading, struct marker_line line, u64 now_ns)
{
    struct marker_file *file = reading->file;
    const struct process *process = reading->process;
    if (!line.problem && line.end_ns > now_ns)
        line.problem = "it ends in the future, so its clock is not CLOCK_MONOTONIC";
    if (line.problem) {
        if (++file->bad_lines <= BAD_LINES_NOTED)
            note(reading->table->writer, file->path, ": line %" PRIu64 " was left out: %s",
                 line.number, line.problem);
    } else if (line.end_ns < max_u64(reading->table->origin_ns, process->start_ns) ||
               (process->end_ns && line.start_ns > process->end_ns)) {
        file->stray_lines++;
    } else if (line.end_ns < reading->table->start_ns) {
        reading->late_lines++;
    } else {
        file->good_lines++;
        add_marker(reading, &line);
    }
}

// False if there is more than was read.
static bool read_lines(struct reading *reading, bool has_ended, u32 most_reads)
{
    struct marker_file *file = reading->file;
    scoped(fd_close) int fd = weak_file_open(file->source, (struct file_mapper){ 0 });
    struct stat status;
    file->is_out_of_reach = fd < 0 || fstat(fd, &status) < 0;
    if (file->is_out_of_reach)
        return true;
    if ((u64)status.st_size < file->offset) { // It was emptied, and begun anew.
        file->offset = 0;
        file->parser = (struct marker_parser){ 0 };
    }
    scoped(memory_free) u8 *bytes = alloc_resize(NULL, READ_SIZE, 1);
    for (u32 reads = 0; reads < most_reads; reads++) {
        ssize_t size = pread(fd, bytes, READ_SIZE, (off_t)file->offset);
        if (size <= 0)
            return true;
        u64 now_ns = clock_now_ns();
        // Room that was never filled ends the file.
        bool is_end = size < READ_SIZE || !bytes[size - 1];
        struct bytes text = { bytes, (size_t)size };
        for (struct marker_line line;
             marker_parser_next(&file->parser, &text, has_ended && is_end, &line);)
            take_line(reading, line, now_ns);
        file->offset += (size_t)size - text.size;
        if (is_end)
            return true;
        if (text.size == (size_t)size && !has_ended)
            return true;
        if (text.size == (size_t)size) // At a NUL that text follows.
            file->offset += strnlen((const char *)bytes, (size_t)size) + 1;
    }
    return false;
}

static void sum_up(struct writer *writer, const struct marker_file *file, bool is_all_read)
{
    if (!is_all_read)
        note(writer, file->path, " is too large, so its end was not read");
    if (file->is_out_of_reach)
        note(writer, file->path, " was deleted or unmounted, so its last lines may be missing");
    if (file->bad_lines > BAD_LINES_NOTED)
        note(writer, file->path, ": %" PRIu64 " more bad lines were left out",
             file->bad_lines - BAD_LINES_NOTED);
    if (file->stray_lines && !file->good_lines)
        note(writer, file->path,
             " has no marker inside the recording; its times must be nanoseconds of "
             "CLOCK_MONOTONIC");
}

u64 marker_files_read(struct process_table *table, struct process *process, bool is_last_chance)
{
    struct marker_files *files = slots_find(&process->slots, &files_slot);
    if (!files)
        return 0;
    struct reading reading = { .table = table, .process = process };
    size_t kept = 0;
    for (size_t i = 0; i < files->open.count; i++) {
        reading.file = &files->open.items[i];
        // While its thread is still known: the lines may come long after that has ended.
        if (reading.file->tid && map_find(&process->threads, &reading.file->tid))
            thread_of(&reading);
        bool is_all_read = read_lines(&reading, process->end_ns,
                                      is_last_chance ? READS_AT_LAST_CHANCE : READS_PER_ROUND);
        if (is_last_chance || (process->end_ns && is_all_read))
            sum_up(table->writer, reading.file, is_all_read);
        if (process->end_ns && (is_all_read || is_last_chance))
            close_file(reading.file);
        else
            files->open.items[kept++] = *reading.file;
    }
    files->open.count = kept;
    buffer_free(&reading.name);
    return reading.late_lines;
}
