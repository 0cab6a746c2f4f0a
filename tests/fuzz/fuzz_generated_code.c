// Generated code, in which the way to a return and from a prologue is sought.
#include "arch/return_search.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "fuzz.h"

enum { START = 0x10000, CODE_LIMIT = 1024, STRIDE = 61 };

struct input_code {
    struct code_reader reader;
    struct bytes bytes;
};

static struct bytes bytes_at(struct code_reader *reader, u64 address)
{
    struct cursor in = cursor_at(((struct input_code *)reader)->bytes, address - START);
    return cursor_bytes(&in, cursor_left(&in));
}

void fuzz_one(struct bytes input)
{
    struct input_code code = { { bytes_at }, { input.data, min_u64(input.size, CODE_LIMIT) } };
    scoped(return_search_free) struct return_search search = { 0 };
    for (u64 pc = START; pc <= START + code.bytes.size; pc += STRIDE) {
        return_search_run(&code.reader, pc, &search);
        fuzz_check(search.same_count >= 1 && search.same_count <= search.path.count);
        fuzz_check(search.path.items[0] == pc && search.exit_count <= FRAME_EXIT_LIMIT);
        for (u32 i = 0; i < search.exit_count; i++) {
            fuzz_check(!search.exits[i].is_sure || search.exit_count == 1);
            fuzz_check(search.exits[i].rule.cfa_register < REGISTER_COUNT);
        }
    }
    u64 end = START + code.bytes.size, prologue;
    u32 height;
    if (prologue_search_run(&code.reader, end, &prologue, &height))
        fuzz_check(prologue >= START && prologue < end);
}

void fuzz_seeds(void)
{
    // A frame pointer around a loop and a call; a stack pointer that is kept in a slot.
    fuzz_add_text_seed("\x55\x48\x89\xe5\x48\x83\xec\x30\x48\xff\xce\x75\xfb\xff\xd7\xc9\xc3");
    fuzz_add_text_seed("\x48\x89\xe0\x48\x83\xe4\xc0\x50\x53\xff\xd7\x5b\x5c\xc2\x08\x01");
}
