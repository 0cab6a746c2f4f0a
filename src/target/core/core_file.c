#include "target/core/core_file.h"

#include <signal.h>
#include <sys/procfs.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/scope.h"

enum { THREAD_LIMIT = 1 << 16, PATH_LIMIT = 4096 };

const struct core_range *core_ranges_find(const core_ranges *ranges, u64 address)
{
    for (size_t low = 0, high = ranges->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct core_range *range = &ranges->items[middle];
        if (address < range->start)
            high = middle;
        else if (address >= range->end)
            low = middle + 1;
        else
            return range;
    }
    return NULL;
}

static int compare_ranges(const void *a, const void *b)
{
    return compare_u64(((const struct core_range *)a)->start,
                       ((const struct core_range *)b)->start);
}

static void add_in_order(core_ranges *ranges, struct core_range range)
{
    if (range.start < range.end && (!ranges->count || vector_last(ranges).end <= range.start))
        vector_push(ranges, range);
}

static void put_in_order(core_ranges *ranges)
{
    scoped(vector_release) core_ranges all = *ranges;
    *ranges = (core_ranges){ 0 };
    vector_sort(&all, compare_ranges);
    for (size_t i = 0; i < all.count; i++)
        add_in_order(ranges, all.items[i]);
}

void core_file_supply(struct core_file *core, u64 address, struct bytes bytes)
{
    core_ranges *ranges = &core->supplied;
    struct core_range range = { .start = address, .end = address + bytes.size, .data = bytes };
    size_t at = ranges->count;
    while (at && ranges->items[at - 1].start >= range.end)
        at--;
    if (range.start >= range.end || (at && ranges->items[at - 1].end > range.start))
        return;
    vector_push(ranges, range);
    memmove(&ranges->items[at + 1], &ranges->items[at], (ranges->count - 1 - at) * sizeof(range));
    ranges->items[at] = range;
}

static struct bytes bytes_from(const core_ranges *ranges, u64 address)
{
    const struct core_range *range = core_ranges_find(ranges, address);
    if (!range)
        return (struct bytes){ 0 };
    struct cursor in = cursor_at(range->data, address - range->start);
    return cursor_bytes(&in, cursor_left(&in));
}

static bool core_read(struct memory *memory, u64 address, void *out, size_t size)
{
    const struct core_file *core = (const struct core_file *)memory;
    for (size_t done = 0; done < size;) {
        struct bytes found = bytes_from(&core->segments, address + done);
        if (!found.size)
            found = bytes_from(&core->supplied, address + done);
        if (!found.size)
            return false;
        size_t part = min_u64(found.size, size - done);
        memcpy((u8 *)out + done, found.data, part);
        done += part;
    }
    return true;
}

static bool copy_note(struct bytes note, void *out, size_t size)
{
    if (note.size >= size)
        memcpy(out, note.data, size);
    return note.size >= size;
}

// gdb also writes down the signal by which it stopped a process that lives on.
static bool dumps_core(int signal)
{
    return signal == SIGQUIT || signal == SIGILL || signal == SIGTRAP || signal == SIGABRT ||
           signal == SIGBUS || signal == SIGFPE || signal == SIGSEGV || signal == SIGXCPU ||
           signal == SIGXFSZ || signal == SIGSYS;
}

// The thread that took the signal comes first.
static void read_thread(struct core_file *core, struct bytes note, struct map *tids)
{
    struct elf_prstatus status;
    core->threads_left_out += core->threads.count == THREAD_LIMIT;
    if (!copy_note(note, &status, sizeof(status)) || core->threads_left_out)
        return;
    u32 tid = (u32)status.pr_pid;
    bool is_new;
    map_insert(tids, &tid, &is_new);
    if (!is_new)
        return;
    if (!core->threads.count && dumps_core(status.pr_cursig))
        core->signal = (struct core_signal){ .number = status.pr_cursig, .tid = tid };
    struct core_thread thread = { .tid = tid };
    thread_registers_add_set(&thread.registers, NT_PRSTATUS,
                             (struct bytes){ (const u8 *)status.pr_reg, sizeof(status.pr_reg) });
    vector_push(&core->threads, thread);
}

static void read_signal(struct core_file *core, struct bytes note)
{
    siginfo_t info;
    struct core_signal *signal = &core->signal;
    if (core->threads.count != 1 || !copy_note(note, &info, sizeof(info)) || !signal->number ||
        info.si_signo != signal->number)
        return;
    bool is_access = info.si_signo == SIGSEGV || info.si_signo == SIGBUS;
    signal->is_fault =
        info.si_code > 0 && (is_access || info.si_signo == SIGILL || info.si_signo == SIGFPE);
    if (info.si_code == SI_USER || info.si_code == SI_TKILL || info.si_code == SI_QUEUE) {
        signal->sender_pid = (u32)info.si_pid;
    } else if (is_access && info.si_code > 0 && info.si_code != SI_KERNEL) {
        signal->has_address = true;
        signal->address = (u64)info.si_addr;
    }
}

static void read_process(struct core_file *core, struct bytes note)
{
    struct elf_prpsinfo info;
    if (!copy_note(note, &info, sizeof(info)))
        return;
    core->pid = (u32)info.pr_pid;
    core->ppid = (u32)info.pr_ppid;
    core->uid = info.pr_uid;
    size_t size = strnlen(info.pr_psargs, sizeof(info.pr_psargs));
    while (size && info.pr_psargs[size - 1] == ' ')
        size--;
    core->command = arena_text(&core->texts, info.pr_psargs, size);
}

static void read_auxiliary_vector(struct core_file *core, struct bytes note)
{
    struct cursor in = cursor_over(note);
    for (u64 type; (type = cursor_u64(&in)) != AT_NULL;) {
        u64 value = cursor_u64(&in);
        if (type == AT_ENTRY)
            core->entry_address = value;
        if (type == AT_SYSINFO_EHDR)
            core->vdso_address = value;
    }
}

static void read_mappings(struct core_file *core, struct bytes note)
{
    struct cursor paths = cursor_over(note);
    u64 count = min_u64(cursor_u64(&paths), note.size);
    u64 page_size = cursor_u64(&paths);
    struct cursor ranges = cursor_over(cursor_bytes(&paths, count * 3 * sizeof(u64)));
    while (cursor_left(&ranges)) {
        struct core_range mapping = { .start = cursor_u64(&ranges) };
        mapping.end = cursor_u64(&ranges);
        mapping.file_offset = cursor_u64(&ranges) * page_size;
        const char *path = cursor_text(&paths);
        if (paths.failed)
            return;
        mapping.path = arena_text(&core->texts, path, strnlen(path, PATH_LIMIT));
        vector_push(&core->mappings, mapping);
    }
}

static void read_notes(struct core_file *core, struct bytes notes)
{
    scoped(map_free) struct map tids = map_of(u32, u8);
    for (struct cursor in = cursor_over(notes); cursor_left(&in);) {
        u64 name_size = cursor_u32(&in);
        u64 size = cursor_u32(&in);
        u32 type = cursor_u32(&in);
        struct bytes name = cursor_bytes(&in, (name_size + 3) & ~3ULL);
        struct bytes note = cursor_bytes(&in, size);
        bool is_ours = !in.failed && name_size == 5 && memcmp(name.data, "CORE", 5) == 0;
        cursor_skip(&in, -size & 3);
        if (is_ours && type == NT_PRSTATUS)
            read_thread(core, note, &tids);
        else if (is_ours && type == NT_SIGINFO)
            read_signal(core, note);
        else if (is_ours && type == NT_PRPSINFO)
            read_process(core, note);
        else if (is_ours && type == NT_AUXV)
            read_auxiliary_vector(core, note);
        else if (is_ours && type == NT_FILE)
            read_mappings(core, note);
        else if (!in.failed && type != NT_PRSTATUS && core->threads.count &&
                 !core->threads_left_out)
            thread_registers_add_set(&vector_last(&core->threads).registers, type, note);
    }
}

static void read_segments(struct core_file *core)
{
    bool has_notes = false;
    for (size_t i = 0; i < core->image.headers.count; i++) {
        const Elf64_Phdr *header = &core->image.headers.items[i];
        struct cursor in = cursor_at(core->image.bytes, header->p_offset);
        struct bytes data = cursor_bytes(&in, min_u64(header->p_filesz, cursor_left(&in)));
        if (header->p_type == PT_NOTE && !has_notes) {
            has_notes = true;
            read_notes(core, data);
        } else if (header->p_type == PT_LOAD) {
            data.size = min_u64(data.size, header->p_memsz);
            vector_push(&core->segments, (struct core_range){
                                             .start = header->p_vaddr,
                                             .end = header->p_vaddr + header->p_memsz,
                                             .data = data,
                                             .is_executable = header->p_flags & PF_X,
                                         });
        }
    }
    put_in_order(&core->segments);
    put_in_order(&core->mappings);
}

struct error *core_file_open(struct core_file *core, const char *path)
{
    *core = (struct core_file){ .memory.read = core_read, .command = "" };
    struct error *err = core_image_open(&core->image, path);
    if (err)
        return err;
    read_segments(core);
    if (core->threads.count)
        return NULL;
    if (core->image.whole_size <= core->image.bytes.size)
        return error_new("it lists no threads");
    return error_new("it is truncated, to %zu of %lu bytes, and its threads' registers were in "
                     "the part that is missing",
                     core->image.bytes.size, core->image.whole_size);
}

void core_file_close(struct core_file *core)
{
    core_image_close(&core->image);
    vector_free(&core->threads);
    vector_free(&core->segments);
    vector_free(&core->mappings);
    vector_free(&core->supplied);
    arena_free(&core->texts);
}
