#include "dump/core_modules.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "arch/abi.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "binary/elf/zip_member.h"
#include "collect/collector_events.h"
#include "collect/process/text_copy.h"
#include "target/proc/procfs.h"

enum { HEAD_BYTES = 4096, FILE_LIMIT = 8192, VDSO_LIMIT = 1 << 20, COPY_DISTANCE_MAX = 3 };
enum { PE_CODE_LIMIT = 1 << 30 };

#define OTHER_FILE "--sysroot can name a folder with the right one"

// A file that has been judged: open, or else with the reason why not.
struct verdict {
    int fd;
    const char *problem;
};

static int open_judged(void *context, const struct mapping_event *mapping, const char **problem)
{
    const struct verdict *verdict = context;
    if (verdict->problem)
        *problem = verdict->problem;
    return verdict->problem || verdict->fd < 0 ? -1 : dup(verdict->fd);
}

static void map_code(struct core_modules *code, const struct core_range *range,
                     struct verdict verdict)
{
    struct mapping_event event = {
        .pid = code->process->pid,
        .start = range->start,
        .size = range->end - range->start,
        .file_offset = range->file_offset,
        .path = range->path,
    };
    struct collector *collector = code->dumper->collector;
    struct replay replay = { .open_file = open_judged, .context = &verdict };
    collector_modules(collector)->replay = &replay;
    if (!jit_is_dump_path(event.path))
        collector_mapping(collector, &event);
    collector_modules(collector)->replay = NULL;
}

// Leaves out what is a copy of a file's text, which is mapped already.
static void map_other_code(struct core_modules *code, struct core_range range,
                           struct verdict verdict)
{
    for (size_t i = 0; i < code->files.count; i++) {
        const struct core_module *file = &code->files.items[i];
        u64 start = range.start, end = range.end;
        if (!text_copy_narrow(file->elf, file->bias, &start, &end) ||
            text_copy_compare(file->elf, file->bias, start, end, &code->core->memory) ==
                TEXT_DIFFERENT)
            continue;
        struct core_range before = range;
        before.end = start;
        map_code(code, &before, verdict);
        range.start = end;
    }
    map_code(code, &range, verdict);
}

static const struct elf_segment *first_load(const struct elf_file *elf)
{
    return elf_file_segment(elf, PT_LOAD);
}

static u64 bias_of(const struct elf_file *elf, const struct core_range *first)
{
    return first->start - (first_load(elf)->elf_addr - first_load(elf)->file_offset);
}

static bool may_be_copied(struct core_file *core, const struct elf_file *elf,
                          const struct core_range *first, const struct elf_segment *segment)
{
    u64 bias = bias_of(elf, first), start = bias + segment->elf_addr;
    bool is_there =
        core_ranges_find(&core->segments, start) || core_ranges_find(&core->mappings, start);
    return segment->flags & PF_X && is_there &&
           text_copy_compare(elf, bias, start, start + segment->file_size, &core->memory) !=
               TEXT_DIFFERENT;
}

// Whether the file is loaded from this mapping on, each segment where its headers put it.
static bool is_laid_out(struct core_file *core, const struct elf_file *elf,
                        const struct core_range *first)
{
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->type != PT_LOAD || !segment->file_size)
            continue;
        u64 address = bias_of(elf, first) + segment->elf_addr;
        const struct core_range *found = core_ranges_find(&core->mappings, address);
        bool is_mapped = found && text_equal(found->path, first->path);
        if (is_mapped ? found->file_offset + (address - found->start) !=
                            first->file_offset + segment->file_offset
                      : !may_be_copied(core, elf, first, segment))
            return false;
    }
    return true;
}

// Stripping changes only where the header says that the sections are.
static bool starts_alike(const struct elf_file *elf, const u8 page[HEAD_BYTES])
{
    size_t size = min_u64(min_u64(first_load(elf)->file_size, elf->image.size), HEAD_BYTES);
    size_t header = sizeof(Elf64_Ehdr);
    return size > header && !memcmp(page, elf->image.data, offsetof(Elf64_Ehdr, e_shoff)) &&
           !memcmp(page + header, elf->image.data + header, size - header);
}

// `page` is the first page of what ran, or NULL if the core lacks it.
static const char *find_difference(const struct core_modules *code, const struct core_range *first,
                                   const u8 *page, const struct elf_file *elf, int fd)
{
    bool is_vouched_for = code->dumper->options->sysroot;
    if (!first_load(elf) || (page && !starts_alike(elf, page)))
        return "it is not the file that the process ran (its build ID or first page "
               "differs); " OTHER_FILE;
    if (!page && !is_vouched_for)
        return "the core lacks the page that would tell whether it is the file that the process "
               "ran; if you know that it is, add --sysroot /";
    if (!is_laid_out(code->core, elf, first))
        return "its segments do not fit the core's mappings; " OTHER_FILE;

    // Without a build ID, the first page says little about the rest.
    struct stat status;
    bool is_newer = fstat(fd, &status) < 0 ||
                    timespec_to_ns(status.st_mtim) > code->core->image.written_unix_ns ||
                    text_ends_with(first->path, " (deleted)");
    if (!elf->build_id.size && is_newer && !is_vouched_for)
        return "it has no build ID, and has been written since the process loaded it; " OTHER_FILE;
    return NULL;
}

// Returns the address where the file's segments end.
static u64 map_segments(struct core_modules *code, const struct core_range *first,
                        const struct elf_file *elf, int fd)
{
    u64 end = first->end;
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->type != PT_LOAD)
            continue;
        u64 address = bias_of(elf, first) + segment->elf_addr;
        u64 lead = address % (u64)getpagesize();
        struct core_range range = {
            .start = address - lead,
            .end = address + segment->file_size,
            .file_offset = first->file_offset + segment->file_offset - lead,
            .path = first->path,
        };
        if (segment->flags & PF_X)
            map_code(code, &range, (struct verdict){ fd, NULL });
        if (!(segment->flags & PF_W))
            core_file_supply(code->core, address, elf_file_bytes_at(elf, segment->elf_addr));
        end = max_u64(end, range.end);
    }
    return end;
}

// Tries the file that starts at this mapping. Returns why it cannot be used, or else sets *end.
static const char *map_file(struct core_modules *code, const struct core_range *first,
                            struct zip_member member, u64 *end)
{
    u8 page[HEAD_BYTES];
    bool has_page = memory_read(&code->core->memory, first->start, page, HEAD_BYTES);
    if (has_page && memcmp(page, ELFMAG, SELFMAG) != 0)
        return "it is not an ELF file";
    if (code->files.count == FILE_LIMIT)
        return "the core names too many files";

    scoped(memory_free) char *path = procfs_plain_path(first->path);
    scoped(fd_close) int fd = root_open_file(code->process->root, path, 0);
    struct elf_file *elf = NULL;
    const char *problem = "it is missing or unreadable; " OTHER_FILE;
    if (fd >= 0) {
        error_free(member.size ? elf_file_open_part(fd, member.file_offset, member.size, &elf)
                               : elf_file_open(fd, &elf));
        problem = elf ? find_difference(code, first, has_page ? page : NULL, elf, fd)
                      : "it is not an " PROCESSOR_NAME " ELF file; " OTHER_FILE;
    }
    if (problem) {
        // It may be the interpreter, whose loss no frame would tell of.
        if (has_page && !(elf && first_load(elf) && starts_alike(elf, page)))
            dumper_warn(code->dumper, "%s: %s", path, problem);
        elf_file_close(elf);
        return problem;
    }
    if (!has_page)
        dumper_warn(code->dumper, "the core lacks the first pages of some files, so those under "
                                  "--sysroot were taken on trust");
    vector_push(&code->files,
                (struct core_module){ elf, bias_of(elf, first), member.size ? "" : first->path });
    *end = map_segments(code, first, elf, fd);
    return NULL;
}

// Where an ELF image may begin, for the first mapping that is left of it: at the start of a member
// of an archive, or in a copy of its first segment.
static bool find_start(struct core_modules *code, struct core_range *first,
                       struct zip_member *member)
{
    if (!first->file_offset)
        return true;
    scoped(memory_free) char *path = procfs_plain_path(first->path);
    scoped(fd_close) int fd = root_open_file(code->process->root, path, 0);
    scoped(memory_free) char *name = zip_member_find_elf(fd, first->file_offset, member);
    if (name)
        return member->file_offset == first->file_offset;
    *member = (struct zip_member){ 0 };

    const core_ranges *segments = &code->core->segments;
    const struct core_range *segment = core_ranges_find(segments, first->start);
    for (int i = 0; segment && segment != segments->items && i < COPY_DISTANCE_MAX; i++) {
        segment--;
        if (segment->data.size < SELFMAG || memcmp(segment->data.data, ELFMAG, SELFMAG) != 0)
            continue;
        *first = (struct core_range){ segment->start, segment->end, .path = first->path };
        return segment->is_executable && !core_ranges_find(&code->core->mappings, segment->start);
    }
    return false;
}

// The code and the metadata of an assembly. The core has nothing to compare the file with, so it
// must be older than the core.
static bool map_pe_part(struct core_modules *code, struct core_range range, bool may_be_code)
{
    scoped(fd_close) int fd = root_open_file(code->process->root, range.path, 0);
    scoped(buffer_free) struct buffer bytes = { 0 };
    struct stat status;
    if (fd < 0 || !file_read_at(fd, 0, 2, &bytes) || memcmp(bytes.items, "MZ", 2) != 0 ||
        fstat(fd, &status) < 0 || range.file_offset >= (u64)status.st_size ||
        (timespec_to_ns(status.st_mtim) > code->core->image.written_unix_ns &&
         !code->dumper->options->sysroot))
        return false;
    u64 size = min_u64(range.end - range.start, (u64)status.st_size - range.file_offset);
    bytes.count = 0;
    if (size > PE_CODE_LIMIT - code->pe_bytes || !file_read_at(fd, range.file_offset, size, &bytes))
        return false;
    core_file_supply(code->core, range.start, (struct bytes){ bytes.items, size });
    code->pe_bytes += size;
    vector_push(&code->pe_code, bytes);
    bytes = (struct buffer){ 0 };
    range.path = "//anon";
    if (may_be_code)
        map_code(code, &range, (struct verdict){ -1, NULL });
    return true;
}

// A part of a loaded file's code that is mapped a second time, as V8's builtins are. It counts as
// generated code, whose bytes the file supplies.
static void map_second_mapping(struct core_modules *code, struct core_range range)
{
    for (size_t i = 0; i < code->files.count; i++) {
        const struct elf_file *elf = code->files.items[i].elf;
        if (!text_equal(code->files.items[i].path, range.path))
            continue;
        for (size_t j = 0; j < elf->segments.count; j++) {
            const struct elf_segment *segment = &elf->segments.items[j];
            u64 offset = range.file_offset - segment->file_offset;
            if (segment->type != PT_LOAD || !(segment->flags & PF_X) ||
                offset >= segment->file_size)
                continue;
            struct bytes bytes = elf_file_bytes_at(elf, segment->elf_addr + offset);
            bytes.size = min_u64(bytes.size, range.end - range.start);
            core_file_supply(code->core, range.start, bytes);
            range.path = "//anon";
            map_code(code, &range, (struct verdict){ -1, NULL });
            return;
        }
    }
}

static void map_files(struct core_modules *code)
{
    const struct core_file *core = code->core;
    const char *problem = NULL, *done_path = "";
    u64 done_until = 0;
    scoped(vector_release) core_ranges left = { 0 };
    for (size_t i = 0; i < core->mappings.count; i++) {
        const struct core_range *mapping = &core->mappings.items[i];
        if (mapping->start < done_until && text_equal(mapping->path, done_path))
            continue;
        if (!i || !text_equal(mapping[-1].path, mapping->path))
            problem = "the process did not load it in the usual way";
        struct core_range first = *mapping;
        struct zip_member member = { 0 };
        if (find_start(code, &first, &member)) {
            const char *refusal = map_file(code, &first, member, &done_until);
            if (!refusal) {
                done_path = mapping->path;
                continue;
            }
            problem = refusal;
        }
        // gdb leaves out the segments that files hold, and with them their permissions.
        const struct core_range *segment = core_ranges_find(&core->segments, mapping->start);
        bool may_be_code = !segment || segment->is_executable;
        if (!map_pe_part(code, *mapping, may_be_code) && may_be_code) {
            map_other_code(code, *mapping, (struct verdict){ -1, problem });
            vector_push(&left, *mapping);
        }
    }
    // Its file may be loaded at a higher address.
    for (size_t i = 0; i < left.count; i++)
        map_second_mapping(code, left.items[i]);
}

// The core has its own, since that of another kernel would not do.
static void map_vdso(struct core_modules *code, struct core_range segment)
{
    scoped(fd_close) int fd = memfd_create("vdso", MFD_CLOEXEC);
    bool is_whole = segment.data.size == segment.end - segment.start &&
                    segment.data.size <= VDSO_LIMIT && fd >= 0 && file_write_all(fd, segment.data);
    segment.path = "[vdso]";
    map_code(code, &segment, (struct verdict){ fd, is_whole ? NULL : "the core lacks it" });
}

void core_modules_map(struct core_modules *code)
{
    const struct core_file *core = code->core;
    map_files(code);
    for (size_t i = 0; i < core->segments.count; i++) {
        struct core_range segment = core->segments.items[i];
        if (segment.start == core->vdso_address) {
            map_vdso(code, segment);
        } else if (segment.is_executable && core->mappings.count &&
                   !core_ranges_find(&core->mappings, segment.start)) {
            segment.path = "//anon";
            map_other_code(code, segment, (struct verdict){ -1, NULL });
        }
    }
}

void core_modules_free(struct core_modules *code)
{
    for (size_t i = 0; i < code->files.count; i++)
        elf_file_close(code->files.items[i].elf);
    vector_free(&code->files);
    for (size_t i = 0; i < code->pe_code.count; i++)
        buffer_free(&code->pe_code.items[i]);
    vector_free(&code->pe_code);
}
