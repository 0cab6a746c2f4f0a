// What the files of this folder share.
#pragma once

#include "analysis/own/origins.h"

// What a function's own path and name say of it.
struct placement {
    enum origin origin;
    struct bytes package; // Empty for none.
};

// packages.c

// The installed package that a file is in, by the folders of that language's package managers.
// `language` is "" for native code. Empty if it is in none.
struct bytes package_in_path(const char *path, const char *language);

// Whether it is a well-known framework, server or library, and so never the program.
bool package_is_known(const char *name);

struct placement place_managed(const struct tables *tables, struct function_row function);

// native_code.c

// `source` is "" where unknown.
struct placement place_native_function(const char *name, const char *source);
struct placement place_module(const struct recording *recording, const char *path);

// installed_program.c

// Makes own the packages that are the program, and takes that from the scripts that only start it.
void origins_find_installed_program(struct origins *origins, const struct recording *recording);
