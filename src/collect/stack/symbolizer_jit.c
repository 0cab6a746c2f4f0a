#include "collect/stack/symbolizer_jit.h"

#include <string.h>

#include "base/scope.h"
#include "collect/stack/jit_advice.h"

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
    bool is_compiled, has_code;
    u8 code[16];
};

// Of one process.
struct jit_state {
    struct map drafts; // Address -> struct draft.
    u64 unnamed, rounds;
    char *variables; // See jit_advice.h. They are read early, since the process may end.
};

// The notes are then written again.
static void clear_state(void *context)
{
    struct jit_state *state = context;
    map_free(&state->drafts);
    free(state->variables);
    *state = (struct jit_state){ 0 };
}

static const struct slot_type jit_slot = { sizeof(struct jit_state), clear_state, clear_state };

static struct jit_state *state_of(struct process *process)
{
    struct jit_state *state = slots_get(&process->slots, &jit_slot);
    if (!state->variables)
        state->variables = jit_advice_read_variables(process_live_pid(process));
    return state;
}

static struct frame_row frame_of(struct writer *writer, const struct jit_symbol *symbol,
                                 bool is_compiled)
{
    const char *unnamed = is_compiled ? "[compiled code]" : "[jit code]";
    struct function_row function = {
        .kind = FUNCTION_JIT,
        .flags = symbol ? 0 : FUNCTION_UNNAMED | (is_compiled ? FUNCTION_PLUMBING : 0),
        .name = writer_string(writer, symbol ? symbol->name : unnamed),
        .module = writer_module(writer, (struct module_row){ writer_string(writer, "[jit]"), 0 }),
    };
    return (struct frame_row){ .function = writer_function(writer, function),
                               .file = symbol ? writer_string(writer, symbol->file) : 0,
                               .line = symbol ? symbol->line : 0 };
}

static struct frame_row frame_at(struct writer *writer, struct jit_names *jit, u64 address,
                                 u64 time_ns, bool is_compiled, bool *named)
{
    struct jit_symbol symbol;
    *named = jit_names_lookup(jit, address, time_ns, &symbol);
    return frame_of(writer, *named ? &symbol : NULL, is_compiled);
}

// False while it is worth waiting.
static bool settle_draft(struct writer *writer, struct process *process, u64 address,
                         const struct draft *draft, bool last_chance)
{
    struct jit_names *jit = process->jit;
    if (!last_chance && !jit_names_cover(jit, draft->last_ns))
        return false;
    bool named, is_compiled = draft->is_compiled;
    frame_id first =
        writer_frame(writer, frame_at(writer, jit, address, draft->first_ns, is_compiled, &named));
    frame_id last =
        writer_frame(writer, frame_at(writer, jit, address, draft->last_ns, is_compiled, &named));
    if (!named && !last_chance)
        return false;
    if (first != last)
        last = writer_frame(writer, frame_of(writer, NULL, is_compiled));
    if (last != draft->guess)
        writer_replace_frame(writer, draft->frame, last);
    state_of(process)->unnamed += named || is_compiled ? 0 : draft->count;
    return true;
}

frame_id symbolizer_jit_frame(struct writer *writer, struct process *process, u64 address,
                              u64 time_ns, bool is_compiled)
{
    struct jit_names *jit = process_jit(process);
    bool named;
    struct frame_row row = frame_at(writer, jit, address, time_ns, is_compiled, &named);
    frame_id guess = writer_frame(writer, row);
    if (named && jit_names_cover(jit, time_ns))
        return guess;

    struct map *drafts = &state_of(process)->drafts;
    if (!drafts->key_size)
        *drafts = map_of(u64, struct draft);
    if (drafts->count >= DRAFTS_MAX && !map_find(drafts, &address))
        return guess;
    struct draft *draft = map_insert(drafts, &address, NULL);
    // The code may have changed, and one draft can have only one name.
    if (!draft->frame ||
        (draft->guess != guess && settle_draft(writer, process, address, draft, false)))
        *draft = (struct draft){ .frame = writer_draft_frame(writer, row),
                                 .guess = guess,
                                 .first_ns = time_ns,
                                 .is_compiled = is_compiled };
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

static void settle_drafts(struct process_table *table, struct process *process, bool last_chance)
{
    struct jit_state *state = state_of(process);
    bool watch_code = jit_names_are_snapshots(process->jit) && process_live_pid(process);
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

static void settle_process(struct process_table *table, struct process *process, bool last_chance)
{
    struct jit_names *jit = process_jit(process);
    jit_names_refresh(jit);
    if (last_chance && process->end_ns)
        jit_names_end(jit);
    settle_drafts(table, process, last_chance);
    for (const char *problem; (problem = jit_names_next_problem(jit));)
        writer_note(table->writer, problem);
    const struct jit_state *state = state_of(process);
    if (last_chance)
        jit_advice_give(
            table->writer, process,
            (struct jit_findings){ state->variables, state->unnamed >= UNNAMED_WORTH_A_NOTE });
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
