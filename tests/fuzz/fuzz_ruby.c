// The memory of a Ruby process, as ruby_image.h lays it out: threads, frames, classes, and iseqs
// with their line tables. An input that is too short for that is code, in which landmarks are
// sought.
#include "arch/code_search.h"
#include "base/scope.h"
#include "fuzz.h"
#include "memory_image.h"
#include "ruby_image.h"

enum { CODE_SIZE_LIMIT = 512, CODE_ADDR = 0x1000 };

static bool is_round(void *context, u64 elf_addr)
{
    return elf_addr % 64 == 0;
}

static void read_as_code(struct bytes code)
{
    fuzz_check(code_read_getter(code, CODE_ADDR).load_count <= GETTER_LOAD_LIMIT);
    code_last_callee(code, CODE_ADDR);
    struct code_segment segment = { CODE_ADDR, code };
    fuzz_check(is_round(NULL, code_find_variable(&segment, CODE_ADDR, is_round, NULL)));
    scoped(map_free) struct map pushing = ruby_find_pushes(&segment, &ruby_rows[0].layout);
    fuzz_check(pushing.count <= code.size);
}

void fuzz_one(struct bytes input)
{
    if (input.size <= CODE_SIZE_LIMIT) {
        read_as_code(input);
        return;
    }
    struct ruby_image_header header;
    memcpy(&header, input.data, sizeof(header));
    scoped(image_memory_free) struct image_memory image =
        image_memory_of((struct bytes){ input.data + sizeof(header), input.size - sizeof(header) });
    fuzz_confine();
    ruby_image_explore(&header, &image.memory);
}

// A getter of a bit, and the push of a frame.
void fuzz_seeds(void)
{
    fuzz_add_text_seed(
        "\x48\x8b\x05\x39\x01\x01\x01\x48\x8b\x40\x18\x0f\xb6\x40\x10\xc0\xe8\x05\xc3");
    fuzz_add_text_seed("\x4c\x8d\x5e\xc8\x4c\x89\x58\x10\x85\xff\x7e\x04\x4c\x89\x6e\xc8\xc3");
}
