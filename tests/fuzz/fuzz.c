#include "fuzz.h"

#include <fcntl.h>
#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "cli/commands.h"
#include "surroundings.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static const char *seed_folder;

void fuzz_fail(const char *file, int line, const char *condition)
{
    scoped(memory_free) char *text = text_format("%s:%d: %s is false", file, line, condition);
    __sanitizer_report_error_summary(text); // Standard error may be closed.
    abort();
}

__attribute__((weak)) void fuzz_seeds(void)
{
}

void fuzz_add_seed(struct bytes seed)
{
    static unsigned count;
    scoped(memory_free) char *path = text_format("%s/own-%u", seed_folder, count++);
    scoped(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    fuzz_check(file_write_all(fd, seed));
}

void fuzz_add_text_seed(const char *seed)
{
    fuzz_add_seed((struct bytes){ (const u8 *)seed, strlen(seed) });
}

void fuzz_use_text(const char *text)
{
    volatile size_t size = strlen(text);
    (void)size;
}

bool fuzz_succeeded(struct error *err)
{
    if (!err)
        return true;
    fuzz_check(strlen(err->message) > 0);
    error_free(err);
    return false;
}

struct fuzz_file fuzz_file_of(struct bytes content)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    }
    fuzz_check(ftruncate(fd, (off_t)content.size) == 0);
    fuzz_check(!content.size || pwrite(fd, content.data, content.size, 0) == (ssize_t)content.size);
    lseek(fd, 0, SEEK_SET);
    return (struct fuzz_file){ fd, path };
}

int fuzz_command(const char *const *words)
{
    char *argv[32] = { "stackline" };
    int argc = 1;
    for (; *words; words++) {
        fuzz_check(argc + 1 < (int)array_count(argv));
        argv[argc++] = (char *)*words;
    }
    return commands_run(argc, argv);
}

// libFuzzer leaves alone what starts with two hyphens.
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    unsetenv("DEBUGINFOD_URLS");
    if (*argc == 3 && text_equal((*argv)[1], "--write-seeds")) {
        seed_folder = (*argv)[2];
        surroundings_enter();
        fuzz_seeds();
        exit(0);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    surroundings_enter();
    fuzz_one((struct bytes){ data, size });
    surroundings_leave();
    return 0;
}
