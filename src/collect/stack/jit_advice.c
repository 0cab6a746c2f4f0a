#include "collect/stack/jit_advice.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/jit/known_jits.h"
#include "target/proc/procfs.h"

static bool is_variable_of(const struct known_jit *jit, const char *entry)
{
    for (const char *const *name = jit->variables; *name; name++) {
        if (text_starts_with(entry, *name) && entry[strlen(*name)] == '=')
            return true;
    }
    return false;
}

char *jit_advice_read_variables(u32 pid)
{
    scoped(buffer_free) struct buffer all = { 0 };
    scoped(buffer_free) struct buffer kept = { 0 };
    procfs_read(pid, "environ", &all);
    for (size_t at = 0; at < all.count; at += strlen((const char *)all.items + at) + 1) {
        const char *entry = (const char *)all.items + at;
        const struct known_jit *jit = known_jits;
        while (jit->subject && !is_variable_of(jit, entry))
            jit++;
        if (jit->subject)
            buffer_printf(&kept, "%s\n", entry);
    }
    return text_copy(buffer_text(&kept));
}

// An '_' matches a '-', since V8 takes either in its flags.
static bool contains(const char *text, size_t size, const char *spelling)
{
    for (size_t start = 0; start < size; start++) {
        size_t i = 0;
        while (spelling[i] && start + i < size &&
               (text[start + i] == spelling[i] || (text[start + i] == '_' && spelling[i] == '-')))
            i++;
        if (!spelling[i])
            return true;
    }
    return false;
}

struct advisor {
    struct writer *writer;
    const struct process *process;
    struct jit_findings findings;
};

static bool is_set(const struct advisor *advisor, const struct known_jit *jit,
                   const struct jit_setting *setting)
{
    const char *command = advisor->process->command ?: "";
    for (const char *const *spelling = setting->spellings; *spelling; spelling++) {
        if (contains(command, strlen(command), *spelling))
            return true;
        for (const char *at = advisor->findings.variables; *at; at += strcspn(at, "\n") + 1) {
            if (is_variable_of(jit, at) && contains(at, strcspn(at, "\n"), *spelling))
                return true;
        }
    }
    return false;
}

static bool section_has(const struct module *module, const char *section, const char *text,
                        size_t size)
{
    struct bytes data = elf_file_section(module->elf, section).data;
    return data.size && memmem(data.data, data.size, text, size);
}

static bool holds(const struct module *module, const struct known_jit *jit)
{
    bool exports = jit->symbol && module->is_program &&
                   section_has(module, ".dynstr", jit->symbol, strlen(jit->symbol) + 1);
    if (!exports && !known_jit_has_file(jit, module->path))
        return false;
    return !jit->text ||
           (module->elf && section_has(module, ".rodata", jit->text, strlen(jit->text)));
}

static bool runs(const struct process *process, const struct known_jit *jit)
{
    for (size_t i = 0; i < process->space.current.count; i++) {
        const struct module *module = process->space.current.items[i].module;
        if (module && holds(module, jit))
            return true;
    }
    return false;
}

static bool is_walked(const struct process *process, const char *language)
{
    const struct runtime_set *set = process->had_managed_walk ? process->runtimes : NULL;
    for (u32 i = 0; set && language && i < set->configs.count; i++) {
        if (text_equal(set->items[i]->ops->name, language))
            return true;
    }
    return false;
}

static void advise_on_names(const struct advisor *advisor, const struct known_jit *jit)
{
    const struct process *process = advisor->process;
    const char *setting = is_set(advisor, jit, &jit->names) ? NULL : jit->names.advice;
    // What needs no restart is better. A running JVM may also have its flags in a file.
    if (jit->on_demand && process_live_pid(process))
        setting = NULL;
    scoped(buffer_free) struct buffer note = { 0 };
    buffer_printf(&note, "%s have no names: %s%s%s", jit->subject, setting ?: "",
                  setting && jit->on_demand ? ", or " : "", jit->on_demand ?: "");
    if (!setting && !jit->on_demand)
        buffer_printf(&note, "the setting for perf is on, but no perf map or jitdump was found");
    writer_note(advisor->writer, buffer_text(&note));
}

static bool has_subject(const struct known_jit *const *jits, size_t count, const char *subject)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(jits[i]->subject, subject))
            return true;
    }
    return false;
}

void jit_advice_give(struct writer *writer, const struct process *process,
                     struct jit_findings findings)
{
    enum { JITS_MAX = 4 };

    struct advisor advisor = { writer, process, findings };
    bool is_stale = findings.lacks_names && jit_names_were_stale(process->jit);
    bool has_file = jit_names_present(process->jit);
    if (is_stale)
        writer_note(writer, "a perf map may be older than the code that ran, and did not name it");
    if (!has_file && !findings.lacks_names)
        return;

    bool wants_file = !has_file || (is_stale && jit_names_are_snapshots(process->jit));
    const struct known_jit *found[JITS_MAX];
    size_t count = 0;
    for (const struct known_jit *jit = known_jits; jit->subject && count < JITS_MAX; jit++) {
        if ((!wants_file && !jit->partial.advice) || has_subject(found, count, jit->subject) ||
            !runs(process, jit))
            continue;
        found[count++] = jit;
        if (is_walked(process, jit->language))
            continue;
        if (wants_file && (!has_file || jit->on_demand))
            advise_on_names(&advisor, jit);
        if (jit->partial.advice && !is_set(&advisor, jit, &jit->partial))
            writer_note(writer, jit->partial.advice);
    }
    if (!has_file && !count &&
        !(process->had_managed_walk && runtime_set_has_frames(process->runtimes)))
        writer_note(writer,
                    "generated code has no names: make its runtime write a perf map or a jitdump");
}
