// The memory that a program shares with the recorder. The input is what the program does to it:
//
//     (PAGE STATE STREAM SEQUENCE OFFSET SIZE BYTES)...
//
// Each step sets a page's header and puts bytes anywhere in the page. High bits of STATE make the
// recorder read, or begin another recording. What it writes must be a whole recording.
#include "annotate/zones/pool.h"
#include "base/scope.h"
#include "fuzz.h"
#include "stackline/layout.h"

enum { PAGES = 4, SESSION = 1, STATE_MASK = 0x0f, FORGETS = 0x20, CUTS = 0x40, READS = 0x80 };

static struct {
    struct zone_header header;
    u8 rest_of_header[ZONE_HEADER_SIZE - sizeof(struct zone_header)];
    struct zone_page pages[PAGES];
} shared;

static thread_id find_thread(void *context, u32 tid, u64 time_ns)
{
    return tid % 3;
}

// Returns the step's STATE.
static u8 apply_step(struct cursor *in)
{
    u8 index = cursor_u8(in), state = cursor_u8(in);
    struct zone_page *page = &shared.pages[index % PAGES];
    page->state = state & STATE_MASK;
    page->session = SESSION;
    page->stream = cursor_u8(in);
    page->tid = (u32)page->stream;
    page->sequence = cursor_u8(in);
    size_t offset = cursor_u16(in) % sizeof(*page), size = cursor_u16(in);
    struct bytes bytes = cursor_bytes(in, min_u64(size, cursor_left(in)));
    page->used = (u32)((offset + bytes.size - offsetof(struct zone_page, words)) / sizeof(u64));
    if (bytes.size)
        memcpy((u8 *)page + offset, bytes.data, min_u64(bytes.size, sizeof(*page) - offset));
    shared.header.taken[0] |= 1ULL << index % 64;
    shared.header.lost += page->unused[0];
    return state;
}

void fuzz_one(struct bytes input)
{
    memset(&shared, 0, sizeof(shared));
    shared.header.magic = ZONE_MAGIC;
    shared.header.version = ZONE_LAYOUT_VERSION;
    struct fuzz_file file = fuzz_file_of((struct bytes){ 0 });
    struct writer *writer = writer_new(file.fd, "zones", &(struct session){ .rate_hz = 1000 });
    process_id process = writer_process(writer, 0, &(struct process_row){ .pid = 1 });
    for (u32 tid = 1; tid <= 2; tid++)
        writer_thread(writer, 0, &(struct thread_row){ .process = process, .tid = tid });

    struct zone_pool *pool = zone_pool_new(&shared, sizeof(shared), SESSION);
    struct zone_sink sink = { writer, { NS_PER_MS, NS_PER_MS, 1ULL << 32 }, find_thread, NULL };
    for (struct cursor in = cursor_over(input); cursor_left(&in);) {
        u8 state = apply_step(&in);
        if (state & READS || !cursor_left(&in)) {
            zone_pool_scan(pool);
            zone_pool_read(pool, &sink);
        }
        if (state & CUTS)
            zone_pool_cut(pool, writer, sink.now.time_ns);
        if (state & FORGETS)
            zone_pool_forget_rows(pool);
    }
    zone_pool_free(pool);
    fuzz_check(fuzz_succeeded(writer_flush(writer, NS_PER_MS, (struct losses){ 0 }, true)));
    writer_free(writer);
    fuzz_check(fuzz_command((const char *[]){ "info", file.path, NULL }) == 0);
    fuzz_command((const char *[]){ "report", "--by=zone", file.path, NULL });
}

static void add_step(struct buffer *seed, u8 page, u8 state, u8 stream, const u64 *words,
                     size_t count)
{
    u8 head[] = { page, state, stream, 0 };
    u16 place[] = { offsetof(struct zone_page, words), (u16)(count * sizeof(u64)) };
    buffer_add(seed, head, sizeof(head));
    buffer_add(seed, place, sizeof(place));
    buffer_add(seed, words, count * sizeof(u64));
}

#define AT(ticks, code) ((u64)(ticks) << ZONE_CODE_BITS | (code))
#define LONG(ticks, code, value) AT(ticks, code), 8ULL << 32 | EVENT, value, TEXTS

void fuzz_seeds(void)
{
    enum { EVENT = 2 };
    const u64 TEXTS = 0x0064006300620061; // "a", "b", "c" and "d".
    const u64 names[] = { LONG(1, CODE_NAMES, 12) };
    const u64 first[] = {
        LONG(100, CODE_LABELS, 0),
        AT(200, EVENT),
        LONG(300, CODE_TEXT, 0),
        LONG(400, CODE_MARK, 0),
        AT(500, EVENT),
        AT(600, CODE_SUSPEND),
        LONG(700, CODE_SPAN_BEGIN, 7),
        AT(800, CODE_LABELS_LOST),
    };
    const u64 second[] = { LONG(900, CODE_RESUME, AT(500, EVENT)), LONG(1000, CODE_COUNTER, 0),
                           LONG(1100, CODE_SPAN_END, 7), AT(1200, CODE_END) };
    scoped(buffer_free) struct buffer seed = { 0 };
    add_step(&seed, 0, ZONE_PAGE_OPEN, ZONE_NAMES_STREAM, names, array_count(names));
    add_step(&seed, 1, ZONE_PAGE_FULL | READS | FORGETS, 1, first, array_count(first));
    add_step(&seed, 2, ZONE_PAGE_LAST | CUTS, 2, second, array_count(second));
    fuzz_add_seed(buffer_bytes(&seed));
}
