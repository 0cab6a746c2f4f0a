"""Caps on a program's memory and time. Time is that on the CPU, so load changes nothing."""

import resource

from support import sanitized


def capped(megabytes=512, cpu_seconds=20):
    """For `preexec_fn`. AddressSanitizer reserves terabytes, so under it only time is capped."""

    def apply():
        seconds = cpu_seconds * (10 if sanitized.IN_USE else 1)
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if not sanitized.IN_USE:
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))

    return apply
