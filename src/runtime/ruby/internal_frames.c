// Which of the interpreter's functions only get from one frame of the program to the next.
#include "runtime/api/plumbing.h"
#include "runtime/ruby/internal.h"

// Matched without a compiler's suffix like .cold.
// clang-format off
static const char *const patterns[] = {
    // The VM and its frames.
    "vm_*", "rb_vm_*", "rb_ec_exec_node", "rb_iseq_eval*", "mjit_exec*", "jit_exec*", "invoke_*",
    "rb_threadptr_execute_interrupts",
    // Calls and blocks.
    "*call_cfunc_*", "rb_call*", "rb_funcall*", "rb_check_funcall*", "rb_block_call*",
    "rb_lambda_call", "rb_iterate*", "iterate_method", "rb_yield*", "yield_under", "rb_proc_call*",
    "rb_method_call*", "rb_obj_call_init*", "rb_class_new_instance*", "rb_sym_proc_call",
    "send_internal*", "rb_ec_yield", "rb_optimized_call",
    // Catching.
    "rb_ensure", "rb_protect", "rb_rescue*", "rb_vrescue2", "rb_catch*", "rb_exec_recursive*",
    "exec_recursive*", "rb_ec_ensure",
    // Starting a program, a thread or a fiber.
    "ruby_run_node", "ruby_exec_node", "thread_start_func_?", "thread_do_start*", "fiber_entry",
    "rb_fiber_start", "nt_start", "co_start", "call_thread_start_func_2",
    // The collector has a frame of its own.
    "gc_*", "garbage_collect*", "rb_gc_mark*", "rb_mark_*",
};
// clang-format on

bool ruby_is_plumbing(const struct runtime_file *file, const char *symbol)
{
    return plumbing_matches(patterns, array_count(patterns), symbol);
}
