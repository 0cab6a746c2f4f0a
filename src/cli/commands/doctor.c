// stackline doctor
#include <sys/utsname.h>

#include "base/scope.h"
#include "base/text.h"
#include "cli/options/command.h"
#include "engine/privileges.h"
#include "export/encode/json.h"
#include "record/doctor_probe.h"
#include "record/recorder.h"

enum { PARANOID_KERNEL_FRAMES = 1 };

struct findings {
    u32 pid;
    bool as_json;
    struct utsname system;
    struct privileges ours;
    struct error *obstacles[ENGINE_COUNT];
    enum engine best;                 // ENGINE_AUTO if none works.
    struct diagnosed_process process; // Its pid is 0 if there is none, or it may not be read.
};

static void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < ENGINE_COUNT; i++)
        error_free(findings->obstacles[i]);
    diagnosed_process_free(&findings->process);
}

#define OPTION_VALUES struct findings
static const struct option_row option_table[] = {
    { "pid", 'p', "PID", "try them on that process, and say what is in it", SETS_PID(pid) },
    { "json", 0, NULL, "write JSON, for scripts", SETS_FLAG(as_json) },
    { 0 },
};
#undef OPTION_VALUES

static struct error *find(struct findings *findings)
{
    uname(&findings->system);
    findings->ours = privileges_read();
    if (findings->pid && recorder_process_has_ended(findings->pid))
        return recorder_check_process(&findings->pid);
    for (enum engine engine = ENGINE_COUNT - 1; engine > ENGINE_AUTO; engine--) {
        struct error *err = findings->pid ? recorder_check_process(&findings->pid) : NULL;
        findings->obstacles[engine] = err ? err : diagnosis_try_engine(engine, findings->pid);
        if (!findings->obstacles[engine])
            findings->best = engine;
        if (findings->pid && !err && !findings->process.pid)
            diagnosis_examine(findings->pid, &findings->process);
    }
    return NULL;
}

// What an engine that works gives here.
static const char *abilities(const struct findings *findings, enum engine engine)
{
    const struct privileges *ours = &findings->ours;
    if (engine == ENGINE_BPF)
        return "kernel, native and interpreted frames";
    if (engine == ENGINE_PTRACE && findings->obstacles[ENGINE_PERF])
        return "interpreted frames; without perf events, native frames need --pause";
    bool has_kernel = ours->perf_paranoid <= PARANOID_KERNEL_FRAMES ||
                      (ours->has_perfmon && !ours->in_user_namespace);
    if (engine == ENGINE_PTRACE)
        return has_kernel ? "kernel, native and interpreted frames"
                          : "native and interpreted frames";
    return has_kernel ? "kernel and native frames"
                      : "native frames; stacks in the kernel need perf_event_paranoid 1";
}

static const char *auto_choice(const struct findings *findings)
{
    if (findings->best == ENGINE_PERF && !findings->obstacles[ENGINE_PTRACE])
        return "perf+ptrace";
    return findings->best ? engine_name(findings->best) : NULL;
}

static void add_capabilities(const struct privileges *ours, struct buffer *out)
{
    buffer_printf(out, "%s%s%s%s", ours->has_admin ? " SYS_ADMIN" : "", ours->has_bpf ? " BPF" : "",
                  ours->has_perfmon ? " PERFMON" : "", ours->has_ptrace ? " SYS_PTRACE" : "");
    if (!ours->has_bpf && !ours->has_perfmon && !ours->has_ptrace)
        buffer_add_text(out, " none that matter");
    else if (ours->in_user_namespace)
        buffer_add_text(out, ", but only in a user namespace");
}

static void add_field(struct buffer *out, const char *title, const char *text)
{
    buffer_printf(out, "  %-21s", title);
    text_add_printable(out, text);
    buffer_add_byte(out, '\n');
}

static void add_setting(struct buffer *out, const char *title, long value)
{
    scoped(memory_free) char *text = text_format("%ld", value);
    add_field(out, title, value == PRIVILEGE_NO_SETTING ? "not in this kernel" : text);
}

static void add_machine(const struct findings *findings, struct buffer *out)
{
    const struct privileges *ours = &findings->ours;
    buffer_add_text(out, "This machine\n");
    add_field(out, "kernel", findings->system.release);
    buffer_printf(out, "  %-20s", "capabilities");
    add_capabilities(ours, out);
    buffer_add_byte(out, '\n');
    add_setting(out, "perf_event_paranoid", ours->perf_paranoid);
    add_setting(out, "Yama's ptrace_scope", ours->ptrace_scope);
    add_field(out, "seccomp filter", ours->has_seccomp ? "yes" : "no");
    scoped(memory_free) char *locked = text_format("%lu KB", ours->locked_bytes >> 10);
    add_field(out, "locked memory", ours->locked_bytes == UINT64_MAX ? "no limit" : locked);
}

static void add_engines(const struct findings *findings, struct buffer *out)
{
    buffer_add_text(out, "\nEngines\n");
    for (enum engine engine = ENGINE_BPF; engine < ENGINE_COUNT; engine++) {
        const struct error *obstacle = findings->obstacles[engine];
        buffer_printf(out, "  %-7s %-6s ", engine_name(engine), obstacle ? "no" : "works");
        text_add_printable(out, obstacle ? obstacle->message : abilities(findings, engine));
        if (obstacle && obstacle->hint)
            buffer_printf(out, "\n%17s%s", "", obstacle->hint);
        buffer_add_byte(out, '\n');
    }
    const char *choice = auto_choice(findings);
    if (!choice)
        buffer_add_text(out, "\nNo engine works.\n");
    else if (text_equal(choice, "perf+ptrace"))
        buffer_add_text(out, "\n--engine auto takes perf, and ptrace for interpreters.\n");
    else
        buffer_printf(out, "\n--engine auto takes %s.\n", choice);
}

static const char *shortcoming(const struct diagnosed_file *file)
{
    if (file->problem)
        return file->problem;
    if (!file->has_unwind_data)
        return "no unwind data, so its machine code is analysed";
    return file->has_symbols ? NULL : "stripped; a debug file would name all its functions";
}

static void add_process(const struct diagnosed_process *process, struct buffer *out)
{
    buffer_printf(out, "\nProcess %u", process->pid);
    if (process->inner_pid != process->pid)
        buffer_printf(out, ", which is %u in its own namespace", process->inner_pid);
    buffer_add_byte(out, '\n');
    add_field(out, "command", process->command);
    add_field(out, "executable", process->exe);
    add_field(out, "runtime", process->runtime);
    if (process->runtime_problem)
        add_field(out, "native frames only", process->runtime_problem);
    if (process->has_generated_code)
        add_field(out, "generated code",
                  process->has_walked_runtime ? "yes; any that is not the runtime's own needs a "
                                                "perf map or a jitdump for its names"
                                              : "yes; its names need a perf map or a jitdump");
    add_setting(out, "threads", process->thread_count);
    add_setting(out, "files of code", (long)process->files.count);
    for (size_t i = 0; i < process->files.count; i++) {
        const struct diagnosed_file *file = &process->files.items[i];
        if (!shortcoming(file))
            continue;
        buffer_add_text(out, "    ");
        text_add_printable(out, file->path);
        buffer_add_text(out, ": ");
        text_add_printable(out, shortcoming(file));
        buffer_add_byte(out, '\n');
    }
}

static void put_number_or_null(struct json *json, const char *key, s64 value, bool exists)
{
    json_key(json, key);
    if (exists)
        json_int(json, value);
    else
        json_null(json);
}

static void put_machine(struct json *json, const struct findings *findings)
{
    const struct privileges *ours = &findings->ours;
    json_put_text(json, "kernel", findings->system.release);
    json_key(json, "capabilities");
    json_begin_object(json);
    json_put_bool(json, "sys_admin", ours->has_admin);
    json_put_bool(json, "bpf", ours->has_bpf);
    json_put_bool(json, "perfmon", ours->has_perfmon);
    json_put_bool(json, "sys_ptrace", ours->has_ptrace);
    json_end_object(json);
    json_put_bool(json, "user_namespace", ours->in_user_namespace);
    json_put_bool(json, "seccomp", ours->has_seccomp);
    put_number_or_null(json, "perf_event_paranoid", ours->perf_paranoid,
                       ours->perf_paranoid != PRIVILEGE_NO_SETTING);
    put_number_or_null(json, "ptrace_scope", ours->ptrace_scope,
                       ours->ptrace_scope != PRIVILEGE_NO_SETTING);
    put_number_or_null(json, "locked_memory_bytes", (s64)ours->locked_bytes,
                       ours->locked_bytes != UINT64_MAX);
}

static void put_engines(struct json *json, const struct findings *findings)
{
    json_put_text_or_null(json, "auto", auto_choice(findings));
    json_key(json, "engines");
    json_begin_object(json);
    for (enum engine engine = ENGINE_BPF; engine < ENGINE_COUNT; engine++) {
        const struct error *obstacle = findings->obstacles[engine];
        json_key(json, engine_name(engine));
        json_begin_object(json);
        json_put_bool(json, "works", !obstacle);
        json_put_text_or_null(json, "gives", obstacle ? NULL : abilities(findings, engine));
        json_put_text_or_null(json, "obstacle", obstacle ? obstacle->message : NULL);
        json_put_text_or_null(json, "remedy", obstacle ? obstacle->hint : NULL);
        json_end_object(json);
    }
    json_end_object(json);
}

static void put_process(struct json *json, const struct diagnosed_process *process)
{
    json_key(json, "process");
    json_begin_object(json);
    json_put_uint(json, "pid", process->pid);
    json_put_uint(json, "inner_pid", process->inner_pid);
    json_put_uint(json, "uid", process->uid);
    json_put_text(json, "exe", process->exe);
    json_put_text(json, "command", process->command);
    json_put_text(json, "runtime", process->runtime);
    json_put_text_or_null(json, "runtime_problem", process->runtime_problem);
    json_put_uint(json, "threads", process->thread_count);
    json_put_bool(json, "generated_code", process->has_generated_code);
    json_key(json, "files");
    json_begin_array(json);
    for (size_t i = 0; i < process->files.count; i++) {
        const struct diagnosed_file *file = &process->files.items[i];
        json_begin_object(json);
        json_put_text(json, "path", file->path);
        json_put_text_or_null(json, "problem", file->problem);
        json_put_bool(json, "unwind_data", file->has_unwind_data);
        json_put_bool(json, "symbols", file->has_symbols);
        json_put_bool(json, "lines", file->has_lines);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static struct error *print(const struct findings *findings)
{
    scoped(output_close) struct output out = { 0 };
    struct error *err = output_open(&out, "-", false);
    if (err)
        return err;
    if (findings->as_json) {
        struct json json = { .out = &out };
        json_begin_object(&json);
        put_machine(&json, findings);
        put_engines(&json, findings);
        if (findings->process.pid)
            put_process(&json, &findings->process);
        json_end_object(&json);
        buffer_add_byte(&out.buffer, '\n');
    } else {
        add_machine(findings, &out.buffer);
        add_engines(findings, &out.buffer);
        if (findings->process.pid)
            add_process(&findings->process, &out.buffer);
    }
    return output_finish(&out);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    scoped(findings_free) struct findings findings = { 0 };
    struct operands operands;
    int status;
    if (!command_parse(command, argc, argv, &findings, &operands, &status))
        return status;
    if (operands.count)
        return command_fail_usage(command, error_new("doctor takes no operand; use -p PID"));

    struct error *err = find(&findings);
    status = cli_finish(err ? err : print(&findings));
    return findings.best ? status : STATUS_FAILURE;
}

const struct command doctor_command = {
    .name = "doctor",
    .summary = "say which engines work here, and what stands in the way",
    .usage = "[-p PID] [--json]",
    .description = "Tries each engine, and says what stands in the way of those that fail. The "
                   "status is 1 if none works.",
    .options = option_table,
    .examples = "stackline doctor\n"
                "stackline doctor -p 4242",
    .run = run_command,
};
