#include "heap/program.h"

#include <alloca.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "heap/processor.h"

// A crash handler runs a program from a small stack, so files are read in small pieces.
enum { LINE_BYTES = 256, NAME_BYTES = 64, SEGMENT_LIMIT = 16, ENTRY_BATCH = 16, SCRIPT_DEPTH = 5 };

// Linkers put a sanitizer's runtime first, since it must be.
enum { ENTRY_LIMIT = 1024, NEEDED_LIMIT = 4 };

struct program {
    int fd;
    Elf64_Phdr segments[SEGMENT_LIMIT];
    size_t segment_count;
};

static size_t read_at(int fd, void *out, size_t size, uint64_t offset)
{
    memset(out, 0, size);
    long count = raw_call(pread64, fd, out, size, offset);
    return count > 0 ? (size_t)count : 0;
}

bool heap_names_sanitizer(const char *names)
{
    static const char *const runtimes[] = { "libasan.", "libtsan.", "liblsan.", "libhwasan.",
                                            "libclang_rt." };
    for (size_t i = 0; i < sizeof(runtimes) / sizeof(*runtimes); i++) {
        if (strstr(names, runtimes[i]))
            return true;
    }
    return false;
}

static const Elf64_Phdr *find_segment(const struct program *program, uint32_t type)
{
    for (size_t i = 0; i < program->segment_count; i++) {
        if (program->segments[i].p_type == type)
            return &program->segments[i];
    }
    return NULL;
}

static bool names_sanitizer_at(const struct program *program, uint64_t elf_addr)
{
    char name[NAME_BYTES + 1] = "";
    for (size_t i = 0; i < program->segment_count; i++) {
        const Elf64_Phdr *segment = &program->segments[i];
        if (segment->p_type == PT_LOAD && elf_addr - segment->p_vaddr < segment->p_filesz)
            read_at(program->fd, name, NAME_BYTES, elf_addr - segment->p_vaddr + segment->p_offset);
    }
    return heap_names_sanitizer(name);
}

static bool needs_sanitizer(const struct program *program)
{
    const Elf64_Phdr *dynamic = find_segment(program, PT_DYNAMIC);
    uint64_t needed[NEEDED_LIMIT], names = 0;
    size_t count = 0;
    Elf64_Dyn entries[ENTRY_BATCH];
    for (size_t i = 0; dynamic && i < ENTRY_LIMIT; i++) {
        if (i % ENTRY_BATCH == 0)
            read_at(program->fd, entries, sizeof(entries),
                    dynamic->p_offset + i * sizeof(*entries));
        const Elf64_Dyn *entry = &entries[i % ENTRY_BATCH];
        if (entry->d_tag == DT_NULL)
            break;
        if (entry->d_tag == DT_STRTAB)
            names = entry->d_un.d_ptr;
        if (entry->d_tag == DT_NEEDED && count < NEEDED_LIMIT)
            needed[count++] = entry->d_un.d_val;
    }
    for (size_t i = 0; i < count; i++) {
        if (names_sanitizer_at(program, names + needed[i]))
            return true;
    }
    return false;
}

__attribute__((noinline)) static enum heap_program judge_elf(int fd, const char *start)
{
    Elf64_Ehdr header;
    memcpy(&header, start, sizeof(header));
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != HEAP_ELF_MACHINE)
        return HEAP_PROGRAM_OBJECTS;
    struct program program = { .fd = fd };
    size_t count = header.e_phnum < SEGMENT_LIMIT ? header.e_phnum : SEGMENT_LIMIT;
    program.segment_count =
        read_at(fd, program.segments, count * sizeof(Elf64_Phdr), header.e_phoff) /
        sizeof(Elf64_Phdr);
    if (!find_segment(&program, PT_INTERP))
        return HEAP_PROGRAM_IGNORES;
    return needs_sanitizer(&program) ? HEAP_PROGRAM_OBJECTS : HEAP_PROGRAM_LOADS;
}

// To open a device or a FIFO can have effects.
static bool is_regular(int folder_fd, const char *path, struct stat *status)
{
    return raw_call(newfstatat, folder_fd, path, status, AT_EMPTY_PATH) == 0 &&
           S_ISREG(status->st_mode);
}

static bool changes_user(const struct stat *status)
{
    return (status->st_mode & S_ISUID && status->st_uid != (uid_t)raw_call(getuid, 0)) ||
           (status->st_mode & S_ISGID && status->st_gid != (gid_t)raw_call(getgid, 0));
}

enum heap_program heap_program_at(int folder_fd, const char *path)
{
    char line[LINE_BYTES + 1] = "";
    for (int depth = 0; depth < SCRIPT_DEPTH; depth++) {
        struct stat status = { 0 };
        if (!is_regular(folder_fd, path, &status))
            break;
        bool opens = *path;
        int fd = opens ? (int)raw_call(openat, folder_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                       : folder_fd;
        bool is_read = read_at(fd, line, LINE_BYTES, 0);
        bool is_script = line[0] == '#' && line[1] == '!';
        // A shell takes any other file for a script of its own.
        enum heap_program kind = is_read ? HEAP_PROGRAM_LOADS : HEAP_PROGRAM_IGNORES;
        if (memcmp(line, ELFMAG, SELFMAG) == 0)
            kind = changes_user(&status) ? HEAP_PROGRAM_IGNORES : judge_elf(fd, line);
        if (opens && fd >= 0)
            raw_call(close, fd);
        if (!is_script)
            return kind;
        char *interpreter = line + 2 + strspn(line + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = 0;
        folder_fd = AT_FDCWD;
        path = interpreter;
    }
    return HEAP_PROGRAM_IGNORES;
}

// False if that folder has no such program.
__attribute__((noinline)) static bool judge_in(const char *folder, size_t size, const char *name,
                                               enum heap_program *out)
{
    if (size + strlen(name) >= PATH_MAX)
        return false;
    char *path = alloca(size + strlen(name) + 2);
    memcpy(path, folder, size);
    path[size] = '/';
    memcpy(path + size + (size > 0), name, strlen(name) + 1);
    struct stat status = { 0 };
    if (!is_regular(AT_FDCWD, path, &status) || raw_call(faccessat, AT_FDCWD, path, X_OK) < 0)
        return false;
    *out = heap_program_at(AT_FDCWD, path);
    return true;
}

enum heap_program heap_program_named(const char *name)
{
    if (strchr(name, '/'))
        return heap_program_at(AT_FDCWD, name);
    const char *folders = "/bin:/usr/bin";
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, "PATH=", 5) == 0) {
            folders = *entry + 5;
            break;
        }
    }
    enum heap_program kind = HEAP_PROGRAM_IGNORES;
    for (size_t size;; folders += size + 1) {
        size = strcspn(folders, ":");
        if (judge_in(folders, size, name, &kind) || !folders[size])
            return kind;
    }
}
