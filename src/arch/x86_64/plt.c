#include "arch/plt.h"

#include "base/cursor.h"

enum { SHORT_STUB_SIZE = 8, STUB_SIZE = 16 };

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define BND_PREFIX "\xf2"
#define JUMP_THROUGH_SLOT "\xff\x25"
#define PUSH_NUMBER "\x68"
#define MOVE_TO_R11 "\x41\xbb"
#define TWO_BYTE_NOP "\x66\x90"
#define EMPTY_FRAME "\x55\x48\x89\xe5\x5d"
#define NEAR_JUMP "\xe9"
#define SHORT_JUMP "\xeb"

static bool accept_code(struct cursor *in, const char *code)
{
    size_t size = strlen(code);
    bool found = cursor_left(in) >= size && memcmp(in->at, code, size) == 0;
    cursor_skip(in, found ? size : 0);
    return found;
}

bool plt_read_stub(struct bytes table, u64 table_addr, u64 offset, struct plt_stub *out)
{
    struct cursor in = cursor_at(table, offset - offset % SHORT_STUB_SIZE);
    bool is_short =
        accept_code(&in, JUMP_THROUGH_SLOT) && cursor_u32(&in) && accept_code(&in, TWO_BYTE_NOP);
    in = cursor_at(table, offset - offset % (is_short ? SHORT_STUB_SIZE : STUB_SIZE));
    accept_code(&in, ENDBR64);
    if (accept_code(&in, PUSH_NUMBER)) {
        *out = (struct plt_stub){ .index = cursor_u32(&in) };
        return !in.failed;
    }
    if (accept_code(&in, MOVE_TO_R11))
        cursor_u32(&in);
    accept_code(&in, BND_PREFIX);
    if (!accept_code(&in, JUMP_THROUGH_SLOT))
        return false;
    s32 distance = (s32)cursor_u32(&in);
    *out = (struct plt_stub){ .slot = table_addr + (u64)(in.at - table.data + distance) };
    return !in.failed && out->slot;
}

u64 plt_jump_target(struct bytes function, u64 elf_addr)
{
    struct cursor in = cursor_over(function);
    accept_code(&in, ENDBR64);
    accept_code(&in, EMPTY_FRAME);
    s64 distance = accept_code(&in, NEAR_JUMP)    ? (s32)cursor_u32(&in)
                   : accept_code(&in, SHORT_JUMP) ? (s8)cursor_u8(&in)
                                                  : 0;
    return distance && !in.failed && !cursor_left(&in) ? elf_addr + function.size + (u64)distance
                                                       : 0;
}
