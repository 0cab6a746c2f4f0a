// The goroutines that are on no thread: parked, or waiting for their turn. Each has its registers
// in its `g`, and the function table says how large each frame is.
#include <inttypes.h>

#include "arch/abi.h"
#include "arch/go_frames.h"
#include "arch/go_threads.h"
#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/task_reader.h"
#include "runtime/go/internal.h"
#include "runtime/go/walk/step.h"
#include "target/memory/walk_port.h"

enum { MAX_PLACES = 1 << 16, MAX_LABEL_STEPS = 4096 };
enum { G_RUNNABLE = 1, G_WAITING = 4, G_PREEMPTED = 9, G_LEAKED = 10, G_BEING_SCANNED = 0x1000 };

// How a `g` starts.
struct goroutine {
    u64 stack_low, stack_high, guards[2], panic, defer, m;
    u64 sp, pc, self;
};

struct code_place {
    s32 depth; // Of the frame, without the return address. Negative outside Go's code.
    bool is_entry;
    bool is_root;
    bool is_injected; // Its caller was interrupted, and did not call it.
    bool is_runtime;  // A goroutine that starts there is the runtime's own.
};

struct look {
    struct task_reader reader;
    struct go *go;
    struct map labels; // Their address -> struct task_annotations.
};

// The goroutine's id follows it. Go 1.23 added a field before it, and 1.25 took one away.
static u64 status_offset(const struct go_file *file)
{
    return file->minor == 23 || file->minor == 24 ? 152 : 144;
}

static struct code_place place_at(struct go_file *file, u64 elf_addr)
{
    if (file->places.count > MAX_PLACES)
        map_free(&file->places);
    bool added;
    struct code_place *place = map_insert(&file->places, &elf_addr, &added);
    struct go_function function;
    if (!added)
        return *place;
    place->depth = -1;
    if (!go_table_find(file->table, elf_addr, elf_addr + 1, &function))
        return *place;
    for (struct go_steps steps = go_table_stack_depths(file->table, &function);
         steps.end <= elf_addr && go_steps_next(&steps);)
        place->depth = elf_addr < steps.end ? steps.value : -1;
    place->is_entry = elf_addr == function.start;
    place->is_root = text_equal(function.name, "runtime.goexit");
    place->is_injected =
        text_is_any(function.name, TEXTS("runtime.asyncPreempt", "runtime.sigpanic"));
    place->is_runtime =
        text_starts_with(function.name, "runtime.") && !text_equal(function.name, "runtime.main");
    return *place;
}

static bool is_off_thread(const struct go_file *file, struct memory *memory, u64 address)
{
    u32 status = 0;
    memory_read(memory, address + status_offset(file), &status, sizeof(status));
    status &= ~(u32)G_BEING_SCANNED;
    return status == G_RUNNABLE || status == G_WAITING || status == G_PREEMPTED ||
           (status == G_LEAKED && file->minor >= 26);
}

static enum task_reading read_goroutine(struct task_reader *reader, struct memory *memory,
                                        struct task *task)
{
    struct go *go = ((struct look *)reader)->go;
    struct goroutine g;
    if (!is_off_thread(go->file, memory, task->address) ||
        !memory_read(memory, task->address, &g, sizeof(g)))
        return READING_NONE;
    u32 labels_offset = go->file->config.g_labels;
    if (g.self != task->address ||
        (labels_offset && !memory_read(memory, task->address + labels_offset, &reader->detail, 8)))
        return READING_BROKEN;

    // One that has not started is at the entry of its function, and any other after a call.
    bool is_exact = place_at(go->file, g.pc - go->bias).is_entry, is_runtime = false;
    task->state = is_exact ? TASK_NOT_STARTED : TASK_SUSPENDED;
    for (u32 count = 0; count < FRAME_LIMIT; count++) {
        u64 address = g.pc - !is_exact;
        struct code_place place = place_at(go->file, address - go->bias);
        vector_push(&reader->out->frames, (struct managed_frame){ .id = address });
        if (place.is_root)
            return is_runtime ? READING_NONE : READING_WHOLE;
        // With a link register, a frame has its return address at the bottom, or is none at all.
        if (HAS_LINK_REGISTER && !count && place.is_entry)
            return place.is_runtime ? READING_NONE : READING_WHOLE;
        u64 slot = !HAS_LINK_REGISTER ? g.sp + (u64)place.depth
                   : place.depth      ? g.sp
                   : is_exact         ? g.sp - GO_INJECTED_CALL_BYTES
                                      : g.stack_high;
        if (place.depth < 0 || g.sp < g.stack_low || slot >= g.stack_high ||
            !memory_read(memory, slot, &g.pc, sizeof(g.pc)))
            break;
        g.sp +=
            (u64)place.depth + CALL_PUSH_SIZE + (place.is_injected ? GO_INJECTED_CALL_BYTES : 0);
        is_exact = place.is_injected;
        is_runtime = place.is_runtime;
    }
    return READING_BROKEN;
}

// A page of the cache may be older than the labels in it.
static struct task_annotations read_labels(struct look *look, u64 address)
{
    bool added;
    struct task_annotations *scope = map_insert(&look->labels, &address, &added);
    if (!added)
        return *scope;
    const struct go_config *config = &look->go->file->config;
    struct task_list *out = look->reader.out;
    struct walk_port port = { .memory = task_reader_fresh(&look->reader) };
    struct go_walk walk = { 0 };
    go_walk_labels(&walk, &port, config, address);
    scope->first_piece = (u32)out->label_pieces.count;
    enum managed_step step = STEP_AGAIN;
    for (u32 steps = 0; step != STEP_DONE && steps < MAX_LABEL_STEPS; steps++) {
        struct managed_frame piece;
        step = go_walk_step(&walk, &port, config, &piece);
        if (step == STEP_FRAME)
            vector_push(&out->label_pieces, piece);
    }
    if (step == STEP_DONE && walk.common.outcome.end == MANAGED_END_ROOT)
        scope->piece_count = (u32)out->label_pieces.count - scope->first_piece;
    return *scope;
}

static void find_list(struct go_file *file)
{
    file->places = map_of(u64, struct code_place);
    file->table = go_table_new(file->elf);
    struct go_function adder;
    if (file->table && file->minor && file->minor <= GO_NEWEST_MINOR &&
        go_table_find_named(file->table, "runtime.allgadd", 0, &adder))
        file->list_addr = go_read_goroutine_list(go_code_of(file->elf, &adder), adder.start);
}

static void look_at_goroutines(struct runtime *runtime, const struct task_source *source,
                               struct task_list *out)
{
    struct go *go = (struct go *)runtime;
    struct look look = { { source, out, &go->trusted, "Goroutine", .read = read_goroutine },
                         go,
                         map_of(u64, struct task_annotations) };
    if (!go->file->places.key_size)
        find_list(go->file);
    if (!go->file->list_addr) {
        out->problem =
            "its parked goroutines cannot be seen, since its Go is not one of 1.18 to 1.26";
        return;
    }
    // The list only grows, and gets its new array before its new length.
    u64 list = go->file->list_addr + go->bias, array, count;
    if (!memory_read(source->memory, list + sizeof(array), &count, sizeof(count)) ||
        !memory_read(source->memory, list, &array, sizeof(array)))
        return;
    out->loop_is_running = out->frames_are_native = true;
    count = min_u64(count, TASK_LIMIT);
    for (u64 i = task_reader_begin(&look.reader, count), g; i < count; i += look.reader.stride) {
        if (!memory_read(source->cached, array + i * sizeof(g), &g, sizeof(g)))
            break;
        struct task *task = task_reader_add(&look.reader, g);
        if (task && task->frame_count && look.reader.detail && source->wants_scopes)
            task->scope = read_labels(&look, look.reader.detail);
    }
    map_free(&look.labels);
    task_reader_end(&look.reader);
}

static void name_goroutine(struct runtime *runtime, const struct task_source *source,
                           const struct task *task, struct buffer *out)
{
    u64 id;
    out->count = 0;
    if (memory_read(source->cached, task->address + status_offset(((struct go *)runtime)->file) + 8,
                    &id, sizeof(id)))
        buffer_printf(out, "%" PRIu64, id);
}

const struct task_ops goroutine_tasks = { .look = look_at_goroutines, .name = name_goroutine };
