// The searches that are the same on all processors.
#include "arch/code_search.h"

bool code_ends_in_indirect_call(struct bytes code)
{
    for (size_t size = CALL_SIZE_MIN; size <= min_u64(code.size, CALL_SIZE_MAX); size++) {
        struct bytes last = { code.data + code.size - size, size };
        // From this address no direct call reaches 0, which stands for an indirect one.
        struct instruction call = instruction_decode(last, 1ULL << 32);
        if (call.flow == FLOW_CALL && call.size == size && !call.target)
            return true;
    }
    return false;
}

u64 code_last_callee(struct bytes code, u64 elf_addr)
{
    struct code_segment function = { elf_addr, code };
    for (u64 callee = 0;;) {
        struct instruction at = code_instruction_at(&function, elf_addr);
        if (at.flow == FLOW_JUMP && at.target - function.elf_addr >= code.size)
            return at.target;
        if (at.flow == FLOW_CALL)
            callee = at.target;
        if (at.flow == FLOW_RETURN)
            return callee;
        if (at.flow == FLOW_TRAP)
            return 0;
        elf_addr += at.size;
    }
}
