// An agent's folder. The name of each recording in it says what time it covers, so that neither a
// reader nor the agent has to open one to know: 20261225T031200.000000Z-10000ms.sl
//
// The interval that is under way has the name for a length of 0, followed by FOLDER_PARTIAL_ENDING.
// Its agent holds a lock on it, so it is a member only once that agent has been killed.
#pragma once

#include "base/error.h"
#include "base/vector.h"

// On the wall clock. The end is exclusive.
struct time_span {
    u64 start_unix_ns, end_unix_ns;
};

#define ALL_TIME ((struct time_span){ 0, UINT64_MAX })

#define FOLDER_PARTIAL_ENDING ".partial"

enum { FOLDER_NAME_SIZE = 64 };

// The name covers at least the span, and gives the same name again when it is parsed.
void folder_name_format(struct time_span span, char name[FOLDER_NAME_SIZE]);

struct folder_member {
    char *name;
    struct time_span span; // ALL_TIME if its name does not tell.
};

typedef vector(struct folder_member) folder_members;

// The .sl files in order of name, which for an agent's is that of time.
must_use struct error *folder_list(const char *path, folder_members *out);
// The same with the .sl.gz files, which an agent neither writes nor deletes.
must_use struct error *folder_list_readable(const char *path, folder_members *out);
void folder_members_free(folder_members *members);

// What the names in a folder cover. False unless it has recordings and all have an agent's names.
bool folder_span(const char *path, struct time_span *out);

static inline bool time_spans_overlap(struct time_span a, struct time_span b)
{
    return a.start_unix_ns < b.end_unix_ns && b.start_unix_ns < a.end_unix_ns;
}
