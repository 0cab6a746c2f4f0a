#include "runtime/jit/code_watch.h"

#include <string.h>

#include "base/clock.h"

enum {
    WORD_BYTES = 8,
    WINDOW_WORDS = 8,
    WINDOWS_MAX = 1 << 18,
    PRINTS_MAX = 16 << 20,
    CODE_WORDS_MAX = 1 << 17,
};

// The last samples of a process are named when it has gone.
#define LAST_LOOK_HOLDS_NS (2 * NS_PER_S)

struct window_key {
    u32 index;
    u32 first_word;
};

struct window {
    u8 prints[WINDOW_WORDS];
    bool has_prints;
    u64 same_until_ns;
    u64 changed_by_ns; // 0 while it has not.
};

void code_watch_init(struct code_watch *watch)
{
    *watch = (struct code_watch){ .windows = map_of(struct window_key, struct window),
                                  .first_prints = map_of(u32, u32) };
}

void code_watch_free(struct code_watch *watch)
{
    map_free(&watch->windows);
    map_free(&watch->first_prints);
    vector_free(&watch->prints);
}

static u32 words_of(const struct jit_code *code)
{
    return (code->size + WORD_BYTES - 1) / WORD_BYTES;
}

static bool read_prints(struct memory *memory, const struct jit_code *code, u32 first, u32 count,
                        u8 *out)
{
    enum { WORDS_PER_READ = 512 };
    for (u32 done = 0; done < count; done += WORDS_PER_READ) {
        u64 words[WORDS_PER_READ];
        u64 offset = (u64)(first + done) * WORD_BYTES;
        size_t wanted = min_u64(count - done, WORDS_PER_READ);
        words[wanted - 1] = 0;
        if (!memory || !memory_read(memory, code->start + offset, words,
                                    min_u64(wanted * WORD_BYTES, code->size - offset)))
            return false;
        for (size_t i = 0; i < wanted; i++)
            out[done + i] = (u8)(words[i] * 0x9e3779b97f4a7c15 >> 56);
    }
    return true;
}

void code_watch_remember(struct code_watch *watch, const struct jit_table *table, u32 first_index,
                         struct memory *memory)
{
    if (watch->prints.count > PRINTS_MAX / 2) {
        map_free(&watch->first_prints);
        watch->prints.count = 0;
    }
    for (u32 i = first_index; i < table->codes.count; i++) {
        const struct jit_code *code = &table->codes.items[i];
        size_t first = watch->prints.count, count = words_of(code);
        if (count > CODE_WORDS_MAX || first + count > PRINTS_MAX)
            continue;
        vector_reserve(&watch->prints, first + count);
        if (!read_prints(memory, code, 0, (u32)count, watch->prints.items + first))
            continue;
        watch->prints.count += count;
        *(u32 *)map_insert(&watch->first_prints, &i, NULL) = (u32)first;
    }
}

// Compilers patch calls in place, so only code of which nearly all has changed counts as replaced.
static void look(struct window *window, const u8 *prints, u32 count)
{
    u32 same = 0;
    for (u32 i = 0; i < count; i++)
        same += window->prints[i] == prints[i];
    if (window->has_prints && 4 * same < count) {
        window->changed_by_ns = clock_now_ns();
        return;
    }
    memcpy(window->prints, prints, count);
    window->has_prints = true;
    window->same_until_ns = clock_now_ns();
}

enum code_fate code_watch_judge(struct code_watch *watch, const struct jit_table *table,
                                struct watched_sample sample, struct memory *memory)
{
    const struct jit_code *code = &table->codes.items[sample.index];
    u32 count = (u32)min_u64(words_of(code), WINDOW_WORDS);
    u64 word = (sample.address - code->start) / WORD_BYTES;
    struct window_key key = { sample.index,
                              (u32)min_u64(word - word % WINDOW_WORDS, words_of(code) - count) };
    if (watch->windows.count >= WINDOWS_MAX)
        map_free(&watch->windows);
    bool is_new;
    struct window *window = map_insert(&watch->windows, &key, &is_new);
    const u32 *first_print = is_new ? map_find(&watch->first_prints, &sample.index) : NULL;
    if (first_print) {
        *window = (struct window){ .has_prints = true, .same_until_ns = code->by_ns };
        memcpy(window->prints, watch->prints.items + *first_print + key.first_word, count);
    }
    if (!window->has_prints && !sample.is_logged)
        return CODE_IS_STALE;

    u8 prints[WINDOW_WORDS];
    if (sample.time_ns > window->same_until_ns && !window->changed_by_ns) {
        if (read_prints(memory, code, key.first_word, count, prints))
            look(window, prints, count);
        else if (sample.is_logged || sample.time_ns - window->same_until_ns < LAST_LOOK_HOLDS_NS)
            return CODE_HOLDS;
        else
            return CODE_IN_DOUBT;
    }
    if (!window->changed_by_ns || sample.time_ns <= window->same_until_ns)
        return CODE_HOLDS;
    return sample.time_ns < window->changed_by_ns ? CODE_IN_DOUBT : CODE_IS_STALE;
}
