#include "engine/bpf/known_bad_kernels.h"

#include <string.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/scope.h"

#define VERSION(major, minor, patch) ((u64)(major) << 40 | (u64)(minor) << 20 | (patch))

static u64 parse_version(const char *text)
{
    u64 parts[3] = { 0 };
    char *at = (char *)text;
    for (size_t i = 0; i < array_count(parts); i++, at++) {
        parts[i] = strtoul(at, &at, 10) & 0xfffff;
        if (*at != '.')
            break;
    }
    return VERSION(parts[0], parts[1], parts[2]);
}

// Debian and Ubuntu give a patch level of 0 in the release, and the true one elsewhere.
static u64 upstream_version(const char *release, const char *version, const char *signature)
{
    u64 stated = parse_version(release);
    const char *debian = strstr(version, " Debian ");
    const char *ubuntu = strrchr(signature, ' ');
    u64 hidden = debian ? parse_version(debian + strlen(" Debian ")) : 0;
    if (ubuntu)
        hidden = parse_version(ubuntu + 1);
    return hidden >> 20 == stated >> 20 ? max_u64(stated, hidden) : stated;
}

// The fault came with 5.19. Its fix is upstream commit d319f344561d, "mm: Fix
// copy_from_user_nofault()", which 6.1.36 and 6.3.10 have too.
// `release` and `version` are uname's. `signature` is Ubuntu's /proc/version_signature, or "".
static struct error *kernel_check_version(const char *release, const char *version,
                                          const char *signature)
{
    u64 upstream = upstream_version(release, version, signature);
    if (upstream < VERSION(5, 19, 0) || upstream >= VERSION(6, 3, 10) ||
        (upstream >= VERSION(6, 1, 36) && upstream < VERSION(6, 2, 0)))
        return NULL;
    return error_hint(error_new("Linux %lu.%lu.%lu has a bug by which the bpf engine could lock up "
                                "the machine",
                                upstream >> 40, upstream >> 20 & 0xfffff, upstream & 0xfffff),
                      "Update to 6.1.36 or a later 6.1, or to 6.3.10 or later.");
}

struct error *kernel_check(void)
{
    struct utsname system;
    if (uname(&system) < 0)
        return error_from_errno("uname");
    scoped(buffer_free) struct buffer signature = { 0 };
    file_read("/proc/version_signature", 256, &signature);
    return kernel_check_version(system.release, system.version, buffer_text(&signature));
}
