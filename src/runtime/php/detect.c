// Recognises PHP by what a file holds, and settles which offsets apply to it.
#include <stdlib.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/exports.h"
#include "runtime/api/function_parts.h"
#include "runtime/php/internal.h"
#include "target/proc/libc_threads.h"

enum { VERSION_SIZE = 24, EVAL_SIZE_LIMIT = 4 << 20 };

static const char *const export_names[PHP_EXPORT_COUNT] = {
    [PHP_EXECUTE_EX] = "execute_ex",
    [PHP_GLOBALS] = "executor_globals",
    [PHP_GLOBALS_OFFSET] = "executor_globals_offset",
    [PHP_REQUEST_GLOBALS] = "sapi_globals",
    [PHP_REQUEST_GLOBALS_OFFSET] = "sapi_globals_offset",
    [PHP_EXECUTE] = "zend_execute",
    [PHP_CALL_FUNCTION] = "zend_call_function",
    [PHP_RESUME_GENERATOR] = "zend_generator_resume",
    [PHP_SWITCH_FIBER] = "zend_fiber_switch_context",
    [PHP_COLLECT_CYCLES] = "zend_gc_collect_cycles",
};

// No symbol has it before 8.3, but every build has the header that it would send.
static void read_version(struct elf_file *elf, char out[static VERSION_SIZE])
{
    static const char header[] = "X-Powered-By: PHP/";
    struct bytes constants = elf_file_section(elf, ".rodata").data;
    const u8 *found =
        constants.size ? memmem(constants.data, constants.size, header, strlen(header)) : NULL;
    memset(out, 0, VERSION_SIZE);
    if (!found)
        return;
    found += strlen(header);
    memcpy(out, found, min_u64((u64)(constants.data + constants.size - found), VERSION_SIZE - 1));
    out[strspn(out, "0123456789.")] = 0;
}

// NULL, or why the frames cannot be walked.
static char *choose_offsets(struct php_file *file, const char *version)
{
    char *rest;
    u64 major = strtoull(version, &rest, 10);
    if (*rest != '.')
        return text_copy("its version cannot be told");
    u64 minor = strtoull(rest + 1, NULL, 10);
    const struct php_row *last = &php_rows[php_row_count - 1];
    for (const struct php_row *row = php_rows; row <= last; row++) {
        if (row->major == major && row->minor == minor) {
            file->config.layout = row->layout;
            return file->config.globals ? NULL : text_copy("it does not export executor_globals");
        }
    }
    return text_format("stackline knows PHP %u.%u to %u.%u, and not %s", php_rows->major,
                       php_rows->minor, last->major, last->minor, version);
}

// Most of execute_ex() is its body, which has one rule.
static u64 find_eval_body(struct unwind_table *unwind, const struct elf_symbol *eval)
{
    scoped(vector_release) unwind_rows rows = { 0 };
    u64 end = eval->elf_addr + min_u64(eval->size, EVAL_SIZE_LIMIT), body = 0, most = 0;
    if (end > eval->elf_addr)
        unwind_table_rows(unwind, eval->elf_addr, end, &rows);
    for (size_t i = rows.count; i--; end = rows.items[i].elf_addr) {
        if (end - rows.items[i].elf_addr > most) {
            body = rows.items[i].elf_addr;
            most = end - body;
        }
    }
    return body;
}

struct runtime_file *php_probe(struct elf_file *elf, struct unwind_table *unwind)
{
    if (!exports_mention(elf, export_names[PHP_EXECUTE]))
        return NULL;
    struct elf_symbol exports[PHP_EXPORT_COUNT];
    exports_find(elf, export_names, PHP_EXPORT_COUNT, exports);
    const struct elf_symbol *eval = &exports[PHP_EXECUTE_EX];
    if (!eval->size || !exports[PHP_EXECUTE].size)
        return NULL;

    struct php_file *file = alloc_new(struct php_file);
    memcpy(file->exports, exports, sizeof(exports));
    bool is_thread_safe = exports[PHP_GLOBALS_OFFSET].elf_addr;
    file->config.is_thread_safe = is_thread_safe;
    file->config.is_musl = pthread_is_musl(elf);
    file->config.globals =
        exports_variable(elf, &exports[is_thread_safe ? PHP_GLOBALS_OFFSET : PHP_GLOBALS]);
    // Apache gives a subrequest the time of its parent.
    if (!exports_mention(elf, "ap_hook_handler"))
        file->config.request_globals = exports_variable(
            elf, &exports[is_thread_safe ? PHP_REQUEST_GLOBALS_OFFSET : PHP_REQUEST_GLOBALS]);
    char version[VERSION_SIZE];
    read_version(elf, version);
    file->base.title =
        text_format("php%s%s%s", *version ? " " : "", version, is_thread_safe ? " ZTS" : "");
    file->base.problem = choose_offsets(file, version);
    function_parts_add(&file->eval, eval->elf_addr, eval->elf_addr + eval->size);
    function_parts_complete(elf, unwind, &file->eval);
    file->eval_body = find_eval_body(unwind, eval);
    php_find_unlinked(file, elf);
    return &file->base;
}
