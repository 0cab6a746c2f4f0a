// A collector of ITT that prints its calls. It has no __itt_api_init, so ITT itself finds each
// function by name, and the compiler holds each against ITT's own declaration.
#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE
#include <ittnotify.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOG(format, ...) dprintf(STDOUT_FILENO, format "\n", __VA_ARGS__)

const char *__itt_api_version(void)
{
    return "logger";
}

__itt_domain *__itt_domain_create(const char *name)
{
    __itt_domain *domain = malloc(sizeof(*domain));
    *domain = (__itt_domain){ .flags = 1, .nameA = strdup(name) };
    return domain;
}

__itt_string_handle *__itt_string_handle_create(const char *name)
{
    __itt_string_handle *handle = malloc(sizeof(*handle));
    *handle = (__itt_string_handle){ .strA = strdup(name) };
    return handle;
}

void __itt_task_begin(const __itt_domain *domain, __itt_id id, __itt_id parent,
                      __itt_string_handle *name)
{
    LOG("begin %s %s", domain->nameA, name->strA);
}

void __itt_task_end(const __itt_domain *domain)
{
    LOG("end %s", domain->nameA);
}

void __itt_metadata_str_add(const __itt_domain *domain, __itt_id id, __itt_string_handle *key,
                            const char *text, size_t size)
{
    LOG("%s %.*s", key->strA, (int)size, text);
}

void __itt_marker(const __itt_domain *domain, __itt_id id, __itt_string_handle *name,
                  __itt_scope scope)
{
    LOG("marker %s %s", domain->nameA, name->strA);
}

__itt_counter __itt_counter_create_typed(const char *name, const char *domain,
                                         __itt_metadata_type type)
{
    return type == __itt_metadata_double ? (__itt_counter)strdup(name) : NULL;
}

void __itt_counter_set_value(__itt_counter counter, void *value)
{
    LOG("counter %s %g", (const char *)counter, *(double *)value);
}

static __itt_id open_id;

void __itt_task_begin_overlapped(const __itt_domain *domain, __itt_id id, __itt_id parent,
                                 __itt_string_handle *name)
{
    open_id = id;
    LOG("begin overlapped %s %s", domain->nameA, name->strA);
}

void __itt_task_end_overlapped(const __itt_domain *domain, __itt_id id)
{
    LOG("end overlapped %s", memcmp(&id, &open_id, sizeof(id)) ? "another" : "the same");
}
