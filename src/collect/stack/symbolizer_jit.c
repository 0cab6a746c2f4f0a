#include "collect/stack/symbolizer_jit.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/jit_compiler.h"

enum {
    DRAFTS_MAX = 1 << 18,
    CODE_CHECKS_PER_ROUND = 2048,
    UNNAMED_WORTH_A_NOTE = 10,
};

// The frames at one address since `first_ns`.
struct draft {
    frame_id frame;
    frame_id guess; // What it looks like until it is replaced.
    u64 first_ns, last_ns;
    u64 count;
    bool has_code;
    u8 code[16];
};

// Of one process.
struct jit_state {
    struct map drafts; // Address -> struct draft.
    u64 unnamed, rounds;
};

// The notes are then written again.
static void clear_state(void *context)
{
    struct jit_state *state = context;
    map_free(&state->drafts);
    *state = (struct jit_state){ 0 };
}

static const struct slot_type jit_slot = { sizeof(struct jit_state), clear_state, clear_state };

static struct jit_state *state_of(struct process *process)
{
    return slots_get(&process->slots, &jit_slot);
}

#define NODE_REMEDY                                                                             \
    "JavaScript functions have no names: run node with --perf-basic-prof (or --perf-prof) and " \
    "--interpreted-frames-native-stack"

// By the start of the name of a file that the process maps.
static const struct {
    const char *file;
    const char *remedy;
} runtimes[] = {
    { "libjulia", "Julia functions have no names: set ENABLE_JITPROFILING=1" },
    { "node", NODE_REMEDY },
    { "libnode.so", NODE_REMEDY },
};

static struct frame_row frame_of(struct writer *writer, const struct jit_symbol *symbol)
{
    struct function_row function = {
        .kind = FUNCTION_JIT,
        .flags = symbol ? 0 : FUNCTION_UNNAMED,
        .name = writer_string(writer, symbol ? symbol->name : "[jit code]"),
        .module = writer_module(writer, (struct module_row){ writer_string(writer, "[jit]"), 0 }),
    };
    return (struct frame_row){ .function = writer_function(writer, function),
                               .file = symbol ? writer_string(writer, symbol->file) : 0,
                               .line = symbol ? symbol->line : 0 };
}

static struct frame_row frame_at(struct writer *writer, struct jit_names *jit, u64 address,
                                 u64 time_ns, bool *named)
{
    struct jit_symbol symbol;
    *named = jit_names_lookup(jit, address, time_ns, &symbol);
    return frame_of(writer, *named ? &symbol : NULL);
}

frame_id symbolizer_jit_frame(struct writer *writer, struct process *process, u64 address,
                              u64 time_ns)
{
    struct jit_names *jit = process_jit(process);
    bool named;
    struct frame_row row = frame_at(writer, jit, address, time_ns, &named);
    frame_id guess = writer_frame(writer, row);
    if (named && jit_names_cover(jit, time_ns))
        return guess;

    struct map *drafts = &state_of(process)->drafts;
    if (!drafts->key_size)
        *drafts = map_of(u64, struct draft);
    if (drafts->count >= DRAFTS_MAX && !map_find(drafts, &address))
        return guess;
    struct draft *draft = map_insert(drafts, &address, NULL);
    if (!draft->frame)
        *draft = (struct draft){ .frame = writer_draft_frame(writer, row),
                                 .guess = guess,
                                 .first_ns = time_ns };
    draft->first_ns = min_u64(draft->first_ns, time_ns);
    draft->last_ns = max_u64(draft->last_ns, time_ns);
    draft->count++;
    return draft->frame;
}

// The JVM's map says only what is at an address in the end. It patches calls in place, so only
// code of which most has changed counts as replaced.
static bool code_was_replaced(const struct process *process, u64 address, struct draft *draft)
{
    struct live_memory live = live_memory_of(process->pid);
    u8 code[sizeof(draft->code)];
    if (!memory_read(&live.memory, address, code, sizeof(code)))
        return false;
    size_t changed = 0;
    for (size_t i = 0; draft->has_code && i < sizeof(code); i++)
        changed += code[i] != draft->code[i];
    memcpy(draft->code, code, sizeof(code));
    draft->has_code = true;
    return changed > sizeof(code) / 2;
}

// False while it is worth waiting.
static bool settle_draft(struct writer *writer, struct process *process, u64 address,
                         const struct draft *draft, bool last_chance)
{
    struct jit_names *jit = process->jit;
    if (!last_chance && !jit_names_cover(jit, draft->last_ns))
        return false;
    bool named;
    frame_id first = writer_frame(writer, frame_at(writer, jit, address, draft->first_ns, &named));
    frame_id last = writer_frame(writer, frame_at(writer, jit, address, draft->last_ns, &named));
    if (!named && !last_chance)
        return false;
    if (first != last)
        last = writer_frame(writer, frame_of(writer, NULL));
    if (last != draft->guess)
        writer_replace_frame(writer, draft->frame, last);
    state_of(process)->unnamed += named ? 0 : draft->count;
    return true;
}

static void settle_drafts(struct process_table *table, struct process *process, bool last_chance)
{
    struct jit_state *state = state_of(process);
    bool watch_code = process->jit_compiler && !process->end_ns && !table->replay;
    // Each round checks the new drafts, and a share of the others.
    size_t shares = state->drafts.count / CODE_CHECKS_PER_ROUND + 1;
    size_t turn = state->rounds++;
    scoped(vector_release) u64_vector done = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&state->drafts, &entry);) {
        u64 address = *(const u64 *)entry.key;
        struct draft *draft = entry.value;
        bool due = watch_code && (!draft->has_code || turn++ % shares == 0);
        if ((due && code_was_replaced(process, address, draft)) ||
            settle_draft(table->writer, process, address, draft, last_chance))
            vector_push(&done, address);
    }
    for (size_t i = 0; i < done.count; i++)
        map_remove(&state->drafts, &done.items[i]);
}

static const char *remedy_for(const struct process *process)
{
    if (process->jit_compiler)
        return process->jit_compiler->perf_map_advice;
    for (size_t i = 0; i < array_count(runtimes); i++) {
        for (size_t j = 0; j < process->space.current.count; j++) {
            const struct module *module = process->space.current.items[j].module;
            if (module && text_starts_with(text_base_name(module->path), runtimes[i].file))
                return runtimes[i].remedy;
        }
    }
    return "generated code has no names: make its runtime write a perf map or a jitdump";
}

static void advise(struct writer *writer, struct process *process)
{
    const char *remedy = remedy_for(process);
    if (!jit_names_present(process->jit)) {
        if (state_of(process)->unnamed >= UNNAMED_WORTH_A_NOTE)
            writer_note(writer, remedy);
    } else if (text_equal(remedy, NODE_REMEDY) && !strstr(process->command ?: "", "native-stack")) {
        writer_note(writer, "JavaScript shows as Builtins_InterpreterEntryTrampoline until it is "
                            "compiled, unless node runs with --interpreted-frames-native-stack");
    }
}

static void settle_process(struct process_table *table, struct process *process, bool last_chance)
{
    struct jit_names *jit = process_jit(process);
    jit_names_refresh(jit);
    if (last_chance && process->end_ns)
        jit_names_end(jit);
    settle_drafts(table, process, last_chance);
    for (const char *problem; (problem = jit_names_next_problem(jit));)
        writer_note(table->writer, problem);
    if (last_chance)
        advise(table->writer, process);
}

void symbolizer_jit_settle(struct process_table *table, u64 ended_before_ns, bool finished)
{
    for (struct map_entry entry = { 0 }; map_next(&table->by_pid, &entry);) {
        for (struct process *at = *(struct process **)entry.value; at; at = at->earlier) {
            if (at->jit)
                settle_process(table, at, finished || (at->end_ns && at->end_ns < ended_before_ns));
        }
    }
}
