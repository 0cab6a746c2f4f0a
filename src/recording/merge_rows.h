// A process or thread that is in several of an agent's recordings has one row when they are merged.
// The row belongs to the file that first had it; other files only widen its lifetime.
#pragma once

#include "recording/recording.h"

// The id of the row that an earlier file has for the same process or thread, or else 0, and then
// `next_id` is noted as its id. A thread's row has its process's merged id.
process_id merge_rows_find_process(struct recording *recording, const struct process_row *row,
                                   process_id next_id);
thread_id merge_rows_find_thread(struct recording *recording, const struct thread_row *row,
                                 thread_id next_id);

// Stores a row of `file` under its merged id.
void merge_rows_set_process(struct recording *recording, struct recording_file *file, process_id id,
                            struct process_row row);
void merge_rows_set_thread(struct recording *recording, struct recording_file *file, thread_id id,
                           struct thread_row row);

// Notes what a file that has been loaded says of the lifetimes.
void merge_rows_end_file(struct recording *recording, struct recording_file *file);

// Widens the lifetimes, once all rows and files are on the common time axis.
void merge_rows_apply(struct recording *recording);
