#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "itt_nvtx/ranges.h"

enum { MESSAGE_ASCII = 1, MESSAGE_WIDE, MESSAGE_REGISTERED };
enum { PAYLOAD_U64 = 1, PAYLOAD_S64, PAYLOAD_DOUBLE, PAYLOAD_U32, PAYLOAD_S32, PAYLOAD_FLOAT };
enum { COLOR_ARGB = 1, TABLE_OF_CALLBACKS = 1, MODULE_CORE = 1, MODULE_DOMAINS = 5 };

// nvtxEventAttributes_t
struct attributes {
    uint16_t version, size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    int32_t payload_type, reserved;
    union {
        uint64_t u64;
        int64_t s64;
        double f64;
        uint32_t u32;
        int32_t s32;
        float f32;
    } payload;
    int32_t message_type;
    const void *message;
};
_Static_assert(sizeof(struct attributes) == 48, "NVTX's layout");

struct callbacks {
    size_t size;
    int (*get_table)(int module, void ****table, unsigned *count);
};

// With room for the character that the library will cut off.
struct utf8 {
    char text[STACKLINE_MAX_NAME + 8];
};

// wcstombs would depend on the program's locale.
static const char *utf8_from_wide(struct utf8 *out, const wchar_t *wide)
{
    size_t size = 0;
    for (; wide && *wide && size + 4 < sizeof(out->text); wide++) {
        uint32_t code = (uint32_t)*wide;
        if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
            code = 0xfffd;
        int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        out->text[size++] = (char)((more ? 0xff80 >> more : 0) | code >> 6 * more);
        while (more--)
            out->text[size++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    out->text[size] = 0;
    return out->text;
}

// What a call says about a range or a mark.
struct description {
    struct stackline_event *event;
    char payload[32];
};

static void payload_print(const struct attributes *from, char *text, size_t size)
{
    int type = from->payload_type;
    if (type == PAYLOAD_U64 || type == PAYLOAD_U32)
        snprintf(text, size, "%" PRIu64,
                 type == PAYLOAD_U64 ? from->payload.u64 : from->payload.u32);
    else if (type == PAYLOAD_S64 || type == PAYLOAD_S32)
        snprintf(text, size, "%" PRId64,
                 type == PAYLOAD_S64 ? from->payload.s64 : from->payload.s32);
    else if (type == PAYLOAD_DOUBLE)
        snprintf(text, size, "%.15g", from->payload.f64);
    else if (type == PAYLOAD_FLOAT)
        snprintf(text, size, "%.7g", from->payload.f32);
}

static struct description describe(const struct handle *domain, const struct attributes *from)
{
    struct description result = { 0 };
    struct utf8 buffer;
    const char *name = NULL;
    uint32_t color = 0;
    // Programs often forget to set `size`, so only one that is set can be too small.
    if (from && (!from->size || from->size >= sizeof(*from))) {
        if (from->message_type == MESSAGE_ASCII)
            name = from->message;
        else if (from->message_type == MESSAGE_WIDE)
            name = utf8_from_wide(&buffer, from->message);
        else if (from->message_type == MESSAGE_REGISTERED && from->message)
            name = ((const struct handle *)from->message)->name;
        color = from->color_type == COLOR_ARGB ? from->color & 0xffffff : 0;
        payload_print(from, result.payload, sizeof(result.payload));
    }
    result.event = range_event(domain && *domain->name ? domain->name : "nvtx", name, color);
    return result;
}

static void domain_mark(const struct handle *domain, const struct attributes *attributes)
{
    struct description mark = describe(domain, attributes);
    stackline_mark(mark.event, *mark.payload ? mark.payload : NULL);
}

static int domain_push(const struct handle *domain, const struct attributes *attributes)
{
    struct description range = describe(domain, attributes);
    int level = range_push(domain, range.event, 0);
    if (*range.payload)
        range_text(domain, 0, range.payload, strlen(range.payload));
    return level;
}

static uint64_t domain_start(const struct handle *domain, const struct attributes *attributes)
{
    static uint64_t last_id;
    uint64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    struct description range = describe(domain, attributes);
    range_start((struct range_key){ .id = { id } }, range.event,
                *range.payload ? range.payload : NULL);
    return id;
}

static void end(uint64_t id)
{
    range_end((struct range_key){ .id = { id } });
}

static void domain_end(const struct handle *domain, uint64_t id)
{
    end(id);
}

static int pop(void)
{
    return range_pop(NULL);
}

static void mark(const struct attributes *attributes)
{
    domain_mark(NULL, attributes);
}

static int push(const struct attributes *attributes)
{
    return domain_push(NULL, attributes);
}

static uint64_t start(const struct attributes *attributes)
{
    return domain_start(NULL, attributes);
}

#define MESSAGE(type, text) (&(struct attributes){ .message_type = (type), .message = (text) })

static void mark_ascii(const char *text)
{
    mark(MESSAGE(MESSAGE_ASCII, text));
}

static void mark_wide(const wchar_t *text)
{
    mark(MESSAGE(MESSAGE_WIDE, text));
}

static int push_ascii(const char *text)
{
    return push(MESSAGE(MESSAGE_ASCII, text));
}

static int push_wide(const wchar_t *text)
{
    return push(MESSAGE(MESSAGE_WIDE, text));
}

static uint64_t start_ascii(const char *text)
{
    return start(MESSAGE(MESSAGE_ASCII, text));
}

static uint64_t start_wide(const wchar_t *text)
{
    return start(MESSAGE(MESSAGE_WIDE, text));
}

// For domains and registered strings alike.
static struct handle *name_ascii(const char *text)
{
    return handle_intern(HANDLE_NVTX, 0, text, NULL, NULL);
}

static struct handle *name_wide(const wchar_t *text)
{
    struct utf8 buffer;
    return name_ascii(utf8_from_wide(&buffer, text));
}

static struct handle *register_ascii(const struct handle *domain, const char *text)
{
    return name_ascii(text);
}

static struct handle *register_wide(const struct handle *domain, const wchar_t *text)
{
    return name_wide(text);
}

// By NVTX's callback ids. It turns those that are left out into no-ops.
static void *const core_hooks[] = {
    [1] = mark,        [2] = mark_ascii, [3] = mark_wide, [4] = start,
    [5] = start_ascii, [6] = start_wide, [7] = end,       [8] = push,
    [9] = push_ascii,  [10] = push_wide, [11] = pop,
};
static void *const domain_hooks[] = {
    [1] = domain_mark,    [2] = domain_start, [3] = domain_end,
    [4] = domain_push,    [5] = range_pop,    [10] = register_ascii,
    [11] = register_wide, [12] = name_ascii,  [13] = name_wide,
};

static bool hooks_install(const struct callbacks *callbacks, int module, void *const *hooks,
                          size_t hook_count)
{
    void ***table = NULL;
    unsigned count = 0;
    if (!callbacks->get_table(module, &table, &count) || !table)
        return false;
    for (size_t id = 1; id < hook_count && id < count; id++) {
        if (hooks[id] && table[id])
            *table[id] = hooks[id];
    }
    return true;
}

EXPORTED int InitializeInjectionNvtx2(const void *(*get_export)(uint32_t id));

// Each program or library that includes NVTX's headers calls this once.
int InitializeInjectionNvtx2(const void *(*get_export)(uint32_t id))
{
    const struct callbacks *callbacks = get_export(TABLE_OF_CALLBACKS);
    if (!callbacks || callbacks->size < sizeof(*callbacks) ||
        !hooks_install(callbacks, MODULE_CORE, core_hooks, sizeof(core_hooks) / sizeof(void *)))
        return 0;
    hooks_install(callbacks, MODULE_DOMAINS, domain_hooks, sizeof(domain_hooks) / sizeof(void *));
    return 1;
}
