#include "target/proc/service.h"

#include <dirent.h>
#include <string.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "target/proc/procfs.h"

enum { NAME_LIMIT = 255, DOCKER_CONFIG_LIMIT = 1 << 20 };

// From inside a container of our own, the machine's files are under its first process.
static const char *const roots[] = { "", "/proc/1/root" };

static void replace(char **name, const char *text, size_t size)
{
    free(*name);
    *name = size ? text_format("%.*s", (int)min_u64(size, NAME_LIMIT), text) : NULL;
}

static const char *value_of(const struct buffer *environment, const char *prefix)
{
    for (size_t at = 0; at < environment->count;) {
        const char *entry = (const char *)environment->items + at;
        if (text_starts_with(entry, prefix) && entry[strlen(prefix)])
            return entry + strlen(prefix);
        at += strlen(entry) + 1;
    }
    return NULL;
}

void service_read_environment(struct service *service, u32 id)
{
    scoped(buffer_free) struct buffer all = { 0 };
    if (!procfs_read(id, "environ", &all) || !all.count)
        return;
    const char *name = value_of(&all, "OTEL_SERVICE_NAME=") ?: value_of(&all, "DD_SERVICE=") ?: "";
    replace(&service->declared, name, strlen(name));
}

// The innermost service counts. A user's manager is none, and what it starts has its own.
bool service_set_unit(struct service *service, const char *cgroups)
{
    static const char ending[] = ".service";
    scoped(memory_free) char *before = take(service->unit);
    for (const char *at = cgroups; *at;) {
        size_t size = strcspn(at, "/\n"), stem = size - strlen(ending);
        if (size > strlen(ending) && !strncmp(at + stem, ending, strlen(ending)))
            replace(&service->unit, at,
                    text_starts_with(at, "user@") ? 0 : min_u64(stem, strcspn(at, "@")));
        at += size + !!at[size];
    }
    return !text_equal(before ?: "", service->unit ?: "");
}

// The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log.
static bool read_kubelet_link(struct service *service, const char *root, const char *container_id)
{
    scoped(memory_free) char *path = text_format("%s/var/log/containers", root);
    scoped(memory_free) char *ending = text_format("-%s.log", container_id);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (struct dirent *entry; !service->container_name && (entry = readdir(folder));) {
        const char *pod = entry->d_name, *space = strchr(pod, '_');
        const char *name = space ? strchr(space + 1, '_') : NULL;
        if (!name || !text_ends_with(name, ending))
            continue;
        replace(&service->pod, pod, (size_t)(space - pod));
        replace(&service->pod_namespace, space + 1, (size_t)(name - space - 1));
        replace(&service->container_name, name + 1, strlen(name + 1) - strlen(ending));
    }
    closedir(folder);
    return service->container_name;
}

// No name of a container needs an escape, and no other "Name" there starts with a slash.
static bool read_docker_config(struct service *service, const char *root, const char *container_id)
{
    static const char key[] = ",\"Name\":\"/";
    scoped(memory_free) char *path =
        text_format("%s/var/lib/docker/containers/%s/config.v2.json", root, container_id);
    scoped(buffer_free) struct buffer config = { 0 };
    const char *name =
        file_read(path, DOCKER_CONFIG_LIMIT, &config) ? strstr(buffer_text(&config), key) : NULL;
    if (name)
        replace(&service->container_name, name + strlen(key), strcspn(name + strlen(key), "\""));
    return service->container_name;
}

void service_name_container(struct service *service, const char *container_id)
{
    for (size_t i = 0; i < array_count(roots) && !service->container_name; i++) {
        if (!read_kubelet_link(service, roots[i], container_id))
            read_docker_config(service, roots[i], container_id);
    }
}

void service_forget_container(struct service *service)
{
    free(take(service->container_name));
    free(take(service->pod));
    free(take(service->pod_namespace));
}

static char *copy_or_null(const char *text)
{
    return text ? text_copy(text) : NULL;
}

struct service service_copy(const struct service *service)
{
    return (struct service){ copy_or_null(service->declared), copy_or_null(service->unit),
                             copy_or_null(service->container_name), copy_or_null(service->pod),
                             copy_or_null(service->pod_namespace) };
}

void service_free(struct service *service)
{
    free(take(service->declared));
    free(take(service->unit));
    service_forget_container(service);
}
