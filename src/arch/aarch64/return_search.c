// A path to a return is found first, and then the frame is followed back along it. Paths are tried
// in order of the calls that they pass, since each call is an assumption.
#include "arch/return_search.h"

#include "arch/aarch64/frame_state.h"
#include "base/map.h"
#include "base/scope.h"

enum { INSTRUCTION_LIMIT = 1 << 15, PROLOGUE_REACH = 4096, EXIT_TRIES = 16 };

struct visit {
    u64 address;
    u32 word;
    u32 previous; // Or NO_LINE.
};

typedef vector(struct visit) visits;

struct search {
    struct code_reader *reader;
    visits done, pending, after_calls;
    struct map seen;
};

static void search_free(struct search *search)
{
    vector_free(&search->done);
    vector_free(&search->pending);
    vector_free(&search->after_calls);
    map_free(&search->seen);
}

static struct search search_from(struct code_reader *reader, u64 address)
{
    struct search search = { .reader = reader, .seen = map_of(u64, bool) };
    vector_push(&search.pending, (struct visit){ address, 0, NO_LINE });
    return search;
}

static u32 read_word(struct code_reader *reader, u64 address)
{
    return word_at(reader->bytes_at(reader, address), 0);
}

// The index in `done` of the next instruction that the code can reach, or NO_LINE.
static u32 search_next(struct search *search)
{
    while (search->done.count < INSTRUCTION_LIMIT) {
        visits *from = search->pending.count ? &search->pending : &search->after_calls;
        if (!from->count)
            break;
        struct visit visit = from->items[--from->count];
        bool is_new;
        map_insert(&search->seen, &visit.address, &is_new);
        if (!is_new)
            continue;
        u32 index = (u32)search->done.count;
        visit.word = read_word(search->reader, visit.address);
        vector_push(&search->done, visit);
        struct instruction instruction = word_decode(visit.word, visit.address);
        if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_BRANCH)
            vector_push(&search->pending, (struct visit){ instruction.target, 0, index });
        if (instruction_goes_on(&instruction))
            vector_push(instruction.flow == FLOW_CALL ? &search->after_calls : &search->pending,
                        (struct visit){ visit.address + A64_BYTES, 0, index });
        return index;
    }
    return NO_LINE;
}

static void reverse(u64_vector *addresses)
{
    for (size_t i = 0, j = addresses->count; i + 1 < j; i++, j--) {
        u64 first = addresses->items[i];
        addresses->items[i] = addresses->items[j - 1];
        addresses->items[j - 1] = first;
    }
}

// False if the path makes no sense of the frame.
static bool follow_back(const struct search *search, u32 exit, struct return_search *out)
{
    const struct visit *done = search->done.items;
    struct frame_state state = frame_state_outside();
    size_t unchanged = 0;
    out->path.count = out->decisive.count = 0;
    for (u32 index = exit; index != NO_LINE; index = done[index].previous) {
        struct frame_state after = state;
        if (!frame_state_backward(&state, done[index].word, 0))
            return false;
        vector_push(&out->path, done[index].address);
        unchanged++;
        if (index == exit || memcmp(&after, &state, sizeof(state)) != 0) {
            vector_push(&out->decisive, done[index].address);
            unchanged = 1;
        }
    }
    reverse(&out->path);
    reverse(&out->decisive);
    // A jump through a register is a tail call only if the frame is taken down for it.
    bool returns = a64_is_ret(done[exit].word);
    out->exits[0] = (struct frame_exit){ .rule = frame_state_rule(&state), .is_sure = returns };
    out->same_count = returns ? unchanged : 1;
    return out->exits[0].rule.kind != RULE_NONE && (returns || state.link != IN_REGISTER);
}

void return_search_run(struct code_reader *reader, u64 pc, struct return_search *out)
{
    *out = (struct return_search){ .path = out->path, .decisive = out->decisive };
    scoped(search_free) struct search search = search_from(reader, pc);
    for (u32 index, tries = 0; tries < EXIT_TRIES && (index = search_next(&search)) != NO_LINE;) {
        u32 word = search.done.items[index].word;
        if (!a64_is_ret(word) && !a64_is_br(word))
            continue;
        tries++;
        if (follow_back(&search, index, out)) {
            out->exit_count = 1;
            return;
        }
    }
    *out = (struct return_search){ .path = out->path, .decisive = out->decisive, .same_count = 1 };
    out->path.count = out->decisive.count = 0;
    vector_push(&out->path, pc);
    vector_push(&out->decisive, pc);
}

bool prologue_search_run(struct code_reader *reader, u64 pc, u64 *start, u32 *height)
{
    for (*start = pc - 2 * A64_BYTES; read_word(reader, *start) != A64_PUSH_RECORD ||
                                      read_word(reader, *start + A64_BYTES) != A64_LINK_RECORD;
         *start -= A64_BYTES) {
        if (pc - *start >= PROLOGUE_REACH)
            return false;
    }
    scoped(search_free) struct search search = search_from(reader, *start);
    scoped(vector_release) vector(struct frame_state) states = { 0 };
    for (u32 index; (index = search_next(&search)) != NO_LINE;) {
        u32 previous = search.done.items[index].previous;
        struct frame_state state =
            previous == NO_LINE ? frame_state_outside() : states.items[previous];
        if (previous != NO_LINE &&
            !frame_state_forward(&state, search.done.items[previous].word, 0))
            state.sp_depth = state.fp_depth = DEPTH_UNKNOWN;
        vector_push(&states, state);
        if (search.done.items[index].address == pc) {
            *height = (u32)state.sp_depth - 16;
            return state.fp_depth == 16 && state.sp_depth >= 16;
        }
    }
    return false;
}
