// Merges the tables of one file into a recording. Private to this folder.
#pragma once

#include "recording/recording.h"

// What is remembered from one chunk of a file to the next.
struct loader;

// With `in_parts`, equal frames are not merged, so that a draft can be replaced where it stands,
// and zones and provisional samples are left out.
struct loader *loader_new(struct recording *recording, struct recording_file *file, bool in_parts);
void loader_close(struct loader *loader);

// A chunk of samples is only added to the file's list. False if the chunk cannot be decoded.
must_use bool loader_add_chunk(struct loader *loader, const struct chunk *chunk);

// `file` has what its volume says of it. Its processes and threads are appended with times that
// count from its own start.
must_use struct error *recording_load_file(struct recording *recording,
                                           struct recording_file *file);
