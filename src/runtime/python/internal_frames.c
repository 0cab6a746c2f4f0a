// Which of the interpreter's functions only get from one frame of the program to the next.
#include "runtime/api/plumbing.h"
#include "runtime/python/internal.h"

// Matched without any leading underscore, or a compiler's suffix like .cold.
// clang-format off
static const char *const patterns[] = {
    // The eval loop and its frames.
    "PyEval_Eval*", "PyEval_Vector", "PyEval_Frame*", "PyEvalFrame*", "PyEval_Call*", "TAIL_CALL_*",
    "PyFrame_*", "PyThreadState_P*Frame", "frame_alloc", "frame_dealloc", "clear_*_frame",
    "initialize_locals", "py_trampoline_evaluator", "Py_HandlePending", "eval_frame_handle_pending",
    "handle_eval_breaker", "Py_RunGC", "Py_*StackRef*", "Py_*Call*Instruction*",
    // Calls.
    "*[vV]ectorcall*", "*VectorCall*", "*FastCall*", "*fastcall*", "PyObject_Call*",
    "PyObject_MakeTpCall", "PyCFunction_Call", "cfunction_call*", "call_function*", "fast_function",
    "do_call_core", "trace_call_function", "function_call", "method_call", "methoddescr_call",
    "wrapper_call", "wrapperdescr_*call", "object_vacall", "callmethod", "call_method", "call_maybe",
    "call_unbound*", "call_attribute", "type_call", "slot_*", "Py_slot_*", "partial_call",
    "property_descr_?et", "Py_CheckFunctionResult", "do_call", "ext_do_call", "instancemethod_call",
    "instance_call", "PyInstance_New",
    // Generators and coroutines.
    "gen_send*", "gen_iternext", "gen_throw", "PyGen_Send", "PyGen_am_send", "PyIter_Send",
    "coro_wrapper_*", "async_gen_asend_*send", "async_gen_asend_iternext",
    // Starting a program, a module, a class body or a thread.
    "Py_Main", "Py_BytesMain", "Py_UnixMain", "Py_RunMain", "pymain_main", "pymain_run_*", "PyRun_*",
    "pyrun_*", "run_mod", "run_file", "run_eval_code_obj", "run_pyc_file", "builtin_exec*",
    "builtin_eval*", "builtin___build_class__", "t_bootstrap", "thread_run", "pythread_wrapper",
    "context_run", "exec_statement", "RunModule", "RunMainFromImporter",
    // The collector has a frame of its own.
    "collect", "collect_with_callback", "collect_generations", "gc_collect_main",
    "gc_collect_with_callback", "gc_collect_generations", "PyGC_Collect",
};
// clang-format on

bool python_is_plumbing(const struct runtime_file *file, const char *name)
{
    return plumbing_matches(patterns, array_count(patterns), name ? name + (name[0] == '_') : NULL);
}
