// A file of `perf record`. If it is imported at all, then to an intact recording.
#include <stdio.h>
#include <sys/mman.h>

#include "base/scope.h"
#include "engine/perf_data/import.h"
#include "fuzz.h"
#include "recording/recording.h"

void fuzz_one(struct bytes input)
{
    scoped(fd_close) int out_fd = memfd_create("recording", MFD_CLOEXEC);
    fuzz_confine();
    struct import_options options = { 0 };
    if (!fuzz_succeeded(import_perf_data(fuzz_file_of(input).fd, out_fd, "output", &options)))
        return;

    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", out_fd);
    scoped(recording_release) struct recording *recording = NULL;
    fuzz_check(fuzz_succeeded(recording_open((const char *[]){ path }, 1, &recording)));
    fuzz_check(recording->files.items[0].finished && !recording->files.items[0].damaged_chunks);
}
