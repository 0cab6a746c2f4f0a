// A jitdump or a perf map, which is read once when half of it has been written and again when
// whole.
#include "base/clock.h"
#include "fuzz.h"
#include "runtime/jit/jitdump.h"
#include "runtime/jit/perf_map.h"

static void look_up(const struct jit_table *table, u64 address, u64 time_ns)
{
    struct jit_symbol symbol;
    enum jit_answer answer = jit_table_find(table, address, time_ns, &symbol);
    if (answer == JIT_NAMED || answer == JIT_LATER) {
        fuzz_use_text(symbol.name);
        fuzz_use_text(symbol.file);
    }
}

void fuzz_one(struct bytes input)
{
    struct jit_table table;
    jit_table_init(&table);
    int fd = fuzz_file_of((struct bytes){ input.data, input.size / 2 }).fd;
    struct perf_map map = { 0 };
    struct jitdump dump;
    jitdump_init(&dump);
    for (int pass = 0; pass < 2; pass++) {
        jitdump_read(&dump, fd, clock_now_ns(), &table);
        perf_map_read(&map, fd, clock_now_ns(), &table);
        fuzz_file_of(input);
    }
    for (size_t i = 0; i < min_u64(table.codes.count, 32); i++) {
        const struct jit_code *code = &table.codes.items[i];
        fuzz_check(code->size > 0 && code->size <= JIT_CODE_MAX_SIZE);
        look_up(&table, code->start, 0);
        look_up(&table, code->start + code->size / 2, code->by_ns - 1);
        look_up(&table, code->start + code->size - 1, code->by_ns);
    }
    jitdump_free(&dump);
    jit_table_free(&table);
}

void fuzz_seeds(void)
{
    fuzz_add_text_seed("1000 20 first\n0x1020 0x400 JS:*second /a.js:1:2\r\n\n1000 10 again\n");
}
