// A program as the first release's header compiled it. Nothing here may ever change.
// With WITH_HEADERS, the compiler also compares this with today's header, and with the memory that
// a statically linked library shares with the recorder.
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef WITH_HEADERS
#include <stackline.h>

#include "stackline/layout.h"

#define AT(type, field, offset) static_assert(offsetof(struct type, field) == (offset), #field)
AT(zone_header, version, 8);
AT(zone_header, clock, 12);
AT(zone_header, pid, 16);
AT(zone_header, session, 20);
AT(zone_header, last_session, 24);
AT(zone_header, is_offered, 28);
AT(zone_header, made_ticks, 32);
AT(zone_header, address, 64);
AT(zone_header, lost, 128);
AT(zone_header, taken, 256);
AT(zone_page, used, 4);
AT(zone_page, session, 8);
AT(zone_page, tid, 12);
AT(zone_page, stream, 16);
AT(zone_page, sequence, 24);
AT(zone_page, taken_ticks, 32);
AT(zone_page, words, 64);
static_assert(ZONE_MAGIC == 0x53454e4f5a4c53 && ZONE_LAYOUT_VERSION == 1, "identity");
static_assert(ZONE_HEADER_SIZE == 65536 && ZONE_PAGE_SIZE == 16384, "sizes");
static_assert(ZONE_BEACON_OFFSET(3) == 0x80030000, "beacon");
static_assert(ZONE_CLOCK_TSC == 1 && ZONE_PAGE_OPEN == 1 && ZONE_PAGE_LAST == 3, "choices");
static_assert(CODE_SUSPEND == 0x3fffc0 && CODE_RESUME == 0x3fffc2 && CODE_NAMES == 0x3fffc9,
              "codes");
#else
struct stackline_event;
struct stackline_task;

struct stackline_block {
    uint64_t token;
};

struct stackline_span {
    uint64_t words[8];
};

enum stackline_counts_format { STACKLINE_COUNTS_TABLE, STACKLINE_COUNTS_CSV };
#endif

static_assert(sizeof(struct stackline_block) == 8 && sizeof(struct stackline_span) == 64, "sizes");
static_assert(STACKLINE_COUNTS_CSV == 1, "formats");

struct stackline_event *stackline_event_create(const char *subsystem, const char *name,
                                               const char *function, const char *file,
                                               uint32_t line, uint32_t color);
struct stackline_event *stackline_event_find(const char *subsystem, const char *name);
void stackline_subsystem_enable(const char *subsystem, bool on);
bool stackline_subsystem_is_enabled(const char *subsystem);
void stackline_block_text(const struct stackline_block *block, const char *text, size_t size);
void stackline_block_printf(const struct stackline_block *block, const char *format, ...);
void stackline_mark(struct stackline_event *event, const char *text);
void stackline_counter(struct stackline_event *event, double value);
void stackline_span_begin(struct stackline_span *span, struct stackline_event *event,
                          const char *text);
void stackline_span_end(struct stackline_span *span);
void stackline_label_set(const char *key, const char *value);
const char *stackline_label_get(const char *key);
void stackline_labels_replace(const char *const *pairs, size_t count);
struct stackline_task *stackline_task_create(void);
void stackline_task_destroy(struct stackline_task *task);
void stackline_task_switch(struct stackline_task *task);
void stackline_task_enter(struct stackline_task *task);
void stackline_task_leave(struct stackline_task *task);
bool stackline_backend_enable(const char *name);
bool stackline_counts_write(int fd, enum stackline_counts_format format);
const char *stackline_version(void);
uint64_t stackline_open_(struct stackline_event *event);
void stackline_close_(uint64_t token);

static struct stackline_event *event(const char *name)
{
    return stackline_event_create("old", name, "main", "old.c", 7, 0);
}

// An event begins with a pointer to a word that is zero while it is off.
static bool is_on(const struct stackline_event *made)
{
    return **(const volatile uint32_t *const volatile *)made;
}

int main(void)
{
    assert(stackline_backend_enable("counts") && *stackline_version());
    struct stackline_event *zone = event("zone");
    assert(stackline_event_find("old", "zone") == zone && is_on(zone));
    stackline_subsystem_enable("old", false);
    assert(!stackline_subsystem_is_enabled("old") && !is_on(zone));
    stackline_subsystem_enable("old", true);

    stackline_labels_replace((const char *[]){ "tenant", "a" }, 1);
    stackline_label_set("route", "/cart");
    assert(strcmp(stackline_label_get("tenant"), "a") == 0);

    struct stackline_block block = { stackline_open_(zone) };
    stackline_block_text(&block, "some text", 4);
    stackline_block_printf(&block, "number %d", 5);
    stackline_mark(event("mark"), NULL);
    stackline_counter(event("counter"), 2.5);
    stackline_close_(block.token);

    struct stackline_span spans[2] = { 0 };
    stackline_span_begin(&spans[0], event("span"), NULL);
    stackline_span_end(&spans[0]);
    assert(memcmp(&spans[1], &(struct stackline_span){ 0 }, sizeof(spans[1])) == 0);

    struct stackline_task *task = stackline_task_create();
    stackline_task_enter(task);
    block.token = stackline_open_(event("in task"));
    stackline_task_leave(task);
    stackline_task_switch(task);
    stackline_close_(block.token);
    stackline_task_switch(NULL);
    stackline_task_destroy(task);
    assert(stackline_counts_write(1, STACKLINE_COUNTS_CSV));
}
