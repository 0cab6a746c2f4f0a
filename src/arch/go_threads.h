// Where Go keeps a thread's goroutine and a goroutine's labels, as its own code gives them away.
#pragma once

#include "base/types.h"

struct go_thread_layout {
    // From the thread pointer to the pointer to the current `g`. In a shared library it is not
    // known until load time, and `tls_slot_addr` is then that of the word which holds it. Both are
    // 0 where only REGISTER_GOROUTINE has it.
    s32 tls_offset;
    u64 tls_slot_addr;
    u32 g_m, m_curg;
};

// From the code of runtime.systemstack. False if it is not as expected.
bool go_read_thread_layout(struct bytes code, u64 elf_addr, struct go_thread_layout *out);

// From that of runtime_setProfLabel, the offset of `g.labels`, or 0.
u32 go_read_labels_offset(struct bytes code);

// From that of runtime.allgadd, the address of the slice of all goroutines, or 0.
u64 go_read_goroutine_list(struct bytes code, u64 elf_addr);
