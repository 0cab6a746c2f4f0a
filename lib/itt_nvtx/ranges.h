// The collector library, which ITT and NVTX load into a program when the environment names it. It
// turns their ranges into zones. This part is what the two have in common.
//
// It is built without their headers: the few layouts that it needs are frozen by their ABIs, and
// the tests hold them against the real ones.
#pragma once

#include <stackline.h>

#define EXPORTED __attribute__((visibility("default")))

struct stackline_event *range_event(const char *subsystem, const char *name, uint32_t color);

// Ranges that nest on a thread. Each domain has a stack of its own, so two domains may cross. Both
// calls return the range's depth in its domain, from 0, or one of these.
enum { RANGE_UNBALANCED = -1, RANGE_TOO_DEEP = -2 };
// A NULL event only holds a place. `tag` is for range_text.
int range_push(const void *domain, struct stackline_event *event, uint64_t tag);
int range_pop(const void *domain);

// Adds to the thread's innermost range, if that is of the domain, and has the tag or `tag` is 0.
void range_text(const void *domain, uint64_t tag, const char *text, size_t size);

// Ranges that overlap freely, and end on any thread. A key that is in use ends its earlier range.
struct range_key {
    const void *domain;
    uint64_t id[3];
};
void range_start(struct range_key key, struct stackline_event *event, const char *text);
void range_end(struct range_key key);

// What stands for a name in calls. It has a zeroed body for its maker's use, and is never freed.
enum handle_kind { HANDLE_DOMAIN, HANDLE_STRING, HANDLE_COUNTER, HANDLE_EVENT, HANDLE_NVTX };
struct handle {
    uint64_t body[8]; // First, so that a pointer to it is one to the handle.
    enum handle_kind kind;
    int variant;
    const char *name, *scope;
};

// The one handle for these arguments, which `fill` completes before anyone else sees it. Beyond a
// million they are all named "[too many names]". NULL only without memory.
struct handle *handle_intern(enum handle_kind kind, int variant, const char *name,
                             const char *scope, void (*fill)(struct handle *handle));
