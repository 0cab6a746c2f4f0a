// The names by which a fleet knows a process.
#pragma once

#include "base/types.h"

// Each is NULL while unknown. All zeros is an empty one.
struct service {
    char *declared; // By the process's own environment.
    char *unit;     // systemd's, without its ending and its instance.
    char *container_name, *pod, *pod_namespace;
};

// Keeps nothing of the environment but OTEL_SERVICE_NAME, or else DD_SERVICE. Changes nothing if
// the process has gone.
void service_read_environment(struct service *service, u32 id);

// From the text of /proc/ID/cgroup, or from the name of one cgroup. True if the unit has changed.
bool service_set_unit(struct service *service, const char *cgroups);

// From what the kubelet or Docker keeps on this machine, which may come a moment after the start.
void service_name_container(struct service *service, const char *container_id);
void service_forget_container(struct service *service);

struct service service_copy(const struct service *service);
void service_free(struct service *service);
