#include "analysis/own/standard_library.h"

#include <string.h>

#include "base/text.h"

bool standard_library_has_module(const char *name)
{
    return text_starts_with_any(name, TEXTS("libc.so", "libc-2.", "ld-linux", "ld-musl",
                                            "libpthread", "libstdc++.", "libc++.", "libc++abi",
                                            "libgcc_s.", "libstd-"));
}

bool standard_library_has_function(const char *name, const char *source)
{
    const char *const *prefixes =
        TEXTS("operator new", "std::", "__gnu_cxx::", "alloc::", "core::", "hashbrown::", "<std::",
              "<alloc::", "<core::", "<hashbrown::", "__rust_", "__rdl_", "__rg_", "__rustc::");
    if (text_starts_with_any(name, prefixes) || text_equal(name, "_start"))
        return true;
    // Like `<T as alloc::string::ToString>::to_string`. A program's own type has a path.
    const char *trait = *name == '<' ? strstr(name, " as ") : NULL;
    if (trait && !memchr(name, ':', (size_t)(trait - name)) &&
        text_starts_with_any(trait + strlen(" as "), prefixes))
        return true;
    // An inlined function may lack its namespace.
    return text_holds_any(source,
                          TEXTS("/include/c++/", "/rustc/", "/rust/deps/", "/library/alloc/src/",
                                "/library/core/src/", "/library/std/src/"));
}
