#include "itt_nvtx/itt.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct itt_function {
    const char *name;
    void **pointer;
    void *first_call;
    void *when_absent;
    int groups;
};

// The start of __itt_global.
struct itt_static_part {
    unsigned char magic[8];
    unsigned long version[3];
    long state[3];
    pthread_mutex_t mutex;
    void *library, *error_handler, *library_paths;
    const struct itt_function *functions;
};

enum { MAX_EVENTS = 1 << 16 };

// The events of ITT's Event API, which knows them by number.
static struct handle *events[MAX_EVENTS];
static int event_count;

static void domain_fill(struct handle *handle)
{
    memcpy(handle->body, &(struct itt_domain){ 1, handle->name }, sizeof(struct itt_domain));
}

static void string_fill(struct handle *handle)
{
    memcpy(handle->body, &(struct itt_string){ handle->name }, sizeof(struct itt_string));
}

static void *domain_create(const char *name)
{
    return name ? handle_intern(HANDLE_DOMAIN, 0, name, NULL, domain_fill) : NULL;
}

static void *string_create(const char *text)
{
    return text ? handle_intern(HANDLE_STRING, 0, text, NULL, string_fill) : NULL;
}

// One name may have several domains: the collector's, and those of static parts.
static const void *domain_key(const struct itt_domain *domain)
{
    return itt_event(domain, NULL);
}

static uint64_t id_tag(struct itt_id id)
{
    return id.words[0] * 31 * 31 + id.words[1] * 31 + id.words[2];
}

static void task_begin(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                       const struct itt_string *name)
{
    range_push(domain_key(domain), itt_event(domain, name), id_tag(id));
}

static void task_begin_function(const struct itt_domain *domain, struct itt_id id,
                                struct itt_id parent, void *function)
{
    // dladdr would give a name, but it takes the loader's lock and reads a whole symbol table.
    char address[24];
    snprintf(address, sizeof(address), "%p", function);
    task_begin(domain, id, parent, &(struct itt_string){ address });
}

// A task with a time stamp of the program's own is left out, but its end must not close another.
static void task_skip(const struct itt_domain *domain)
{
    range_push(domain_key(domain), NULL, 0);
}

static void task_end(const struct itt_domain *domain)
{
    range_pop(domain_key(domain));
}

static void text_add(const struct itt_domain *domain, struct itt_id id,
                     const struct itt_string *key, const char *text, size_t size)
{
    if (!text)
        return;
    char line[STACKLINE_MAX_TEXT + 8]; // The library cuts it between characters.
    bool has_key = key && key->text;
    int length = (int)strnlen(text, size && size < sizeof(line) ? size : sizeof(line));
    snprintf(line, sizeof(line), "%s%s%.*s", has_key ? key->text : "", has_key ? ": " : "", length,
             text);
    range_text(domain_key(domain), id_tag(id), line, strlen(line));
}

static void marker(const struct itt_domain *domain, struct itt_id id, const struct itt_string *name)
{
    stackline_mark(itt_event(domain, name), NULL);
}

// Tasks, regions and frames each have ids of their own.
enum id_space { IDS_OF_TASKS, IDS_OF_REGIONS, IDS_OF_FRAMES };

static struct range_key key_of(const struct itt_domain *domain, enum id_space space,
                               struct itt_id id)
{
    return (struct range_key){ (const char *)domain_key(domain) + space,
                               { id.words[0], id.words[1], id.words[2] } };
}

static void overlapped_begin(const struct itt_domain *domain, struct itt_id id,
                             struct itt_id parent, const struct itt_string *name)
{
    range_start(key_of(domain, IDS_OF_TASKS, id), itt_event(domain, name), NULL);
}

static void overlapped_end(const struct itt_domain *domain, struct itt_id id)
{
    range_end(key_of(domain, IDS_OF_TASKS, id));
}

static void region_begin(const struct itt_domain *domain, struct itt_id id, struct itt_id parent,
                         const struct itt_string *name)
{
    range_start(key_of(domain, IDS_OF_REGIONS, id), itt_event(domain, name), NULL);
}

static void region_end(const struct itt_domain *domain, struct itt_id id)
{
    range_end(key_of(domain, IDS_OF_REGIONS, id));
}

static void frame_begin(const struct itt_domain *domain, const struct itt_id *id)
{
    range_start(key_of(domain, IDS_OF_FRAMES, id ? *id : (struct itt_id){ 0 }),
                range_event("itt", domain ? domain->name : NULL, 0), NULL);
}

static void frame_end(const struct itt_domain *domain, const struct itt_id *id)
{
    range_end(key_of(domain, IDS_OF_FRAMES, id ? *id : (struct itt_id){ 0 }));
}

static void event_fill(struct handle *handle)
{
    if (event_count < MAX_EVENTS - 1) {
        handle->body[0] = ++event_count;
        __atomic_store_n(&events[event_count], handle, __ATOMIC_RELEASE);
    }
}

static int event_create(const char *name, int length)
{
    char copy[STACKLINE_MAX_NAME + 8];
    snprintf(copy, sizeof(copy), "%.*s", length > 0 ? length : -1, name ? name : "");
    const struct handle *handle = handle_intern(HANDLE_EVENT, 0, copy, NULL, event_fill);
    return handle ? (int)handle->body[0] : 0;
}

static struct range_key event_key(int number)
{
    return (struct range_key){ events, { (uint64_t)number, (uint64_t)pthread_self() } };
}

static int event_start(int number)
{
    const struct handle *handle = NULL;
    if (number > 0 && number < MAX_EVENTS)
        handle = __atomic_load_n(&events[number], __ATOMIC_ACQUIRE);
    if (handle)
        range_start(event_key(number), range_event("itt", handle->name, 0), NULL);
    return 0;
}

static int event_end(int number)
{
    range_end(event_key(number));
    return 0;
}

static const char *api_version(void)
{
    return "stackline " STACKLINE_VERSION;
}

// OpenMP runtimes and TBB test ITT's pointers, and do more work at every barrier, lock and loop
// when the calls for synchronisation, stacks, numeric metadata or submitted frames are there. So
// those are not offered.
static const struct itt_hook hooks[] = {
    { "__itt_api_version", api_version },
    { "__itt_domain_create", domain_create },
    { "__itt_string_handle_create", string_create },
    { "__itt_task_begin", task_begin },
    { "__itt_task_begin_fn", task_begin_function },
    { "__itt_task_begin_ex", task_skip },
    { "__itt_task_begin_fn_ex", task_skip },
    { "__itt_task_end", task_end },
    { "__itt_task_end_ex", task_end },
    { "__itt_task_begin_overlapped", overlapped_begin },
    { "__itt_task_end_overlapped", overlapped_end },
    { "__itt_metadata_str_add", text_add },
    { "__itt_marker", marker },
    { "__itt_region_begin", region_begin },
    { "__itt_region_end", region_end },
    { "__itt_frame_begin_v3", frame_begin },
    { "__itt_frame_end_v3", frame_end },
    { "__itt_event_create", event_create },
    { "__itt_event_start", event_start },
    { "__itt_event_end", event_end },
    { 0 },
};

static void *hook_find(const struct itt_hook *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->function;
}

EXPORTED void __itt_api_init(const struct itt_static_part *part, int groups);

void __itt_api_init(const struct itt_static_part *part, int groups)
{
    static const unsigned char magic[] = { 0xed, 0xab, 0xab, 0xec, 0x0d, 0xee, 0xda, 0x30 };
    // Up to this build, an entry of the table had another layout.
    enum { OLD_TABLE_BUILD = 20101001 };
    if (!part || memcmp(part->magic, magic, sizeof(magic)) != 0 ||
        part->version[2] <= OLD_TABLE_BUILD)
        return;
    for (const struct itt_function *entry = part->functions; entry->name; entry++) {
        void *function = hook_find(hooks, entry->name);
        if (!function)
            function = hook_find(itt_counter_hooks, entry->name);
        *entry->pointer = function && (entry->groups & groups) ? function : entry->when_absent;
    }
}
