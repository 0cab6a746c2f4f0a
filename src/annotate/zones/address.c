#include "annotate/zones/address.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

// Recorders in other PID namespaces may share our network's.
void zone_address_of(u32 recorder_pid, char address[static ZONE_ADDRESS_SIZE])
{
    struct stat space = { 0 };
    stat("/proc/self/ns/pid", &space);
    snprintf(address, ZONE_ADDRESS_SIZE, "stackline-%lx-%u", (unsigned long)space.st_ino,
             recorder_pid);
}

void zone_address_advertise(u32 recorder_pid)
{
    char address[ZONE_ADDRESS_SIZE];
    zone_address_of(recorder_pid, address);
    setenv(ZONE_ADDRESS_VARIABLE, address, 1);
}
