// Preloaded, it has uname() give FAKE_RELEASE and FAKE_VERSION.
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>

int uname(struct utsname *system)
{
    *system = (struct utsname){ .sysname = "Linux" };
    snprintf(system->release, sizeof(system->release), "%s", getenv("FAKE_RELEASE"));
    snprintf(system->version, sizeof(system->version), "%s", getenv("FAKE_VERSION"));
    return 0;
}
