// The processor's numbers for registers, against the kernel, its headers and the assembler.
#include <asm/perf_regs.h>
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "arch/code.h"
#include "arch/step.h"
#include "arch/system_calls.h"
#include "arch/thread.h"
#include "support/unit.h"
#include "target/memory/walk_port.h"
#include "walk/native.h"

#ifdef __x86_64__
// In the psABI's order for DWARF: the names in the assembler and ptrace, in perf, and in a signal.
// clang-format off
#define EACH_NAME(X)                                                    \
    X(rax, AX, RAX) X(rdx, DX, RDX) X(rcx, CX, RCX) X(rbx, BX, RBX)     \
    X(rsi, SI, RSI) X(rdi, DI, RDI) X(rbp, BP, RBP) X(rsp, SP, RSP)     \
    X(r8, R8, R8) X(r9, R9, R9) X(r10, R10, R10) X(r11, R11, R11)       \
    X(r12, R12, R12) X(r13, R13, R13) X(r14, R14, R14) X(r15, R15, R15)
// clang-format on
#define OFFSETS(name, perf, signal)                                 \
    { offsetof(struct user_regs_struct, name), PERF_REG_X86_##perf, \
      offsetof(ucontext_t, uc_mcontext.gregs[REG_##signal]) },
#define PC_OFFSETS OFFSETS(rip, IP, RIP)
#define WRITE(name, perf, signal) "pop %" #name "\n"
#else
// clang-format off
#define EACH_NAME(X)                                                                              \
    X(x0, 0) X(x1, 1) X(x2, 2) X(x3, 3) X(x4, 4) X(x5, 5) X(x6, 6) X(x7, 7) X(x8, 8) X(x9, 9)     \
    X(x10, 10) X(x11, 11) X(x12, 12) X(x13, 13) X(x14, 14) X(x15, 15) X(x16, 16) X(x17, 17)       \
    X(x18, 18) X(x19, 19) X(x20, 20) X(x21, 21) X(x22, 22) X(x23, 23) X(x24, 24) X(x25, 25)       \
    X(x26, 26) X(x27, 27) X(x28, 28) X(x29, 29) X(x30, 30)
// clang-format on
#define NAMED(member, perf) \
    { offsetof(struct user_regs_struct, member), perf, offsetof(ucontext_t, uc_mcontext.member) },
#define OFFSETS(name, number) NAMED(regs[number], PERF_REG_ARM64_X0 + (number))
#define PC_OFFSETS NAMED(sp, PERF_REG_ARM64_SP) NAMED(pc, PERF_REG_ARM64_PC)
#define WRITE(name, number) "add " #name ", x0, #1\n"
#endif

// By DWARF number, and then the pc.
static const struct {
    size_t in_core, perf_bit, in_signal;
} truth[REGISTER_COUNT + 1] = { EACH_NAME(OFFSETS) PC_OFFSETS };

__attribute__((visibility("hidden"))) extern const u8 writes[], writes_end[];
__asm__(".pushsection .rodata\n.balign 4\nwrites:\n" EACH_NAME(WRITE) "writes_end:\n.popsection");

static void assert_each_holds_its_number(const struct registers *registers)
{
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        assert_int_equal(registers->general[i], i + 1);
    assert_int_equal(registers->pc, REGISTER_COUNT + 1);
}

static void test_the_order_in_a_core(void **state)
{
    u64 set[sizeof(struct user_regs_struct) / sizeof(u64)] = { 0 };
    for (size_t i = 0; i < array_count(truth); i++)
        set[truth[i].in_core / sizeof(u64)] = i + 1;
    struct thread_registers thread = { 0 };
    thread_registers_add_set(&thread, NT_PRSTATUS, (struct bytes){ (u8 *)set, sizeof(set) });
    assert_each_holds_its_number(&thread.registers);
}

static void test_the_order_in_a_perf_sample(void **state)
{
    u64 mask = 0, words[array_count(truth)];
    for (size_t i = 0; i < array_count(truth); i++)
        mask |= 1ULL << truth[i].perf_bit;
    assert_int_equal(perf_registers_mask(), mask);

    for (size_t i = 0; i < array_count(truth); i++)
        words[__builtin_popcountll(mask & ((1ULL << truth[i].perf_bit) - 1))] = i + 1;
    struct cursor in = cursor_at((struct bytes){ (u8 *)words, sizeof(words) }, 0);
    struct registers registers = { 0 };
    assert_int_equal(perf_registers_read(&in, mask, &registers), ALL_REGISTERS);
    assert_each_holds_its_number(&registers);
}

static void test_the_order_in_a_signal_frame(void **state)
{
    size_t first = SIGNAL_CONTEXT_OFFSET - SIGNAL_STACK_OFFSET + offsetof(ucontext_t, uc_stack);
    for (u32 i = 0; i < REGISTER_COUNT; i++)
        assert_int_equal(first + sizeof(u64) * signal_context_index(i), truth[i].in_signal);
    assert_int_equal(first + sizeof(u64) * REGISTER_COUNT, truth[REGISTER_COUNT].in_signal);
}

static void test_the_numbers_in_machine_code(void **state)
{
    struct code_segment code = { .bytes = { writes, (uintptr_t)writes_end - (uintptr_t)writes } };
    u64 at = 0;
    for (u32 i = 0; i < REGISTER_COUNT - HAS_LINK_REGISTER; i++) {
        struct instruction write = code_instruction_at(&code, at);
        assert_int_equal(write.effect, BY_PROCESSOR(EFFECT_POP, EFFECT_COPY));
        assert_int_equal(write.operand, i);
        at += write.size;
    }
    assert_int_equal(at, code.bytes.size);
}

static void test_the_trap_byte(void **state)
{
    u8 code[INSTRUCTION_MAX_SIZE];
    memset(code, TRAP_BYTE, sizeof(code));
    assert_int_equal(instruction_decode((struct bytes){ code, sizeof(code) }, 0).flow, FLOW_TRAP);
}

static void test_a_thread_in_a_system_call(void **state)
{
    pid_t child = fork();
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0 && raise(SIGSTOP) == 0)
            syscall(SYS_getppid, 10L, 11L, 12L, 13L, 14L, 15L);
        _exit(0);
    }
    assert_true(child > 0);
    struct thread_registers thread = { 0 };
    while (waitpid(child, NULL, 0) == child && thread_registers_read((u32)child, &thread) &&
           thread.system_call != SYS_getppid)
        ptrace(PTRACE_SYSCALL, child, NULL, NULL);
    if (thread.system_call == SYS_getppid) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }

    assert_int_equal(thread.system_call, SYS_getppid);
    for (size_t i = 0; i < 6; i++)
        assert_int_equal(thread.registers.general[system_call_register(i)], 10 + i);
    assert_int_equal(thread.thread_register, (uintptr_t)__builtin_thread_pointer());
    assert_false(thread.is_32_bit);
}

static bool read_zeros(struct memory *memory, u64 address, void *out, size_t size)
{
    memset(out, 0, size);
    return true;
}

static enum native_status step_over_zeros(u64 sp, u64 fp)
{
    struct native_walk walk = { .registers.pc = 4096, .known = ALL_REGISTERS };
    walk.registers.general[REGISTER_SP] = sp;
    walk.registers.general[REGISTER_FP] = fp;
    struct unwind_rule rule = { .kind = RULE_OFFSET,
                                .cfa_register = REGISTER_SP,
                                .flags = RULE_FP_SAVED,
                                .cfa_offset = 32,
                                .return_offset = -24,
                                .fp_offset = -32 };
    return native_walk_step(&walk, &(struct walk_port){ .memory = &(struct memory){ read_zeros } },
                            &rule);
}

// The kernel sets the registers for a handler one by one, and a sample can come between two.
static void test_zeros_end_a_stack_only_in_the_chain_of_frames(void **state)
{
    assert_int_equal(step_over_zeros(0x8000, 0x8000), BY_PROCESSOR(NATIVE_BAD_FRAME, NATIVE_ROOT));
    assert_int_equal(step_over_zeros(0x8000, 0x9250), NATIVE_BAD_FRAME);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_order_in_a_core),
        cmocka_unit_test(test_the_order_in_a_perf_sample),
        cmocka_unit_test(test_the_order_in_a_signal_frame),
        cmocka_unit_test(test_the_numbers_in_machine_code),
        cmocka_unit_test(test_the_trap_byte),
        cmocka_unit_test(test_a_thread_in_a_system_call),
        cmocka_unit_test(test_zeros_end_a_stack_only_in_the_chain_of_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
