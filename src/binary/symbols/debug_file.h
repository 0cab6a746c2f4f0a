// Finds the files that hold what was stripped from a program. Each is checked to belong to it.
#pragma once

#include "binary/symbols/symbols.h"

struct debug_places {
    struct symbol_search *search;
    const struct root *root;
    struct lazy_image *image; // Of the file that is mapped, if it has one.
};

// Any of them may be NULL.
struct debug_files {
    struct elf_file *separate;       // With DWARF, a symbol table or both.
    struct elf_file *supplement;     // What dwz moved out of the DWARF.
    struct elf_file *mini;           // MiniDebugInfo: symbols that .dynsym lacks.
    char *problem;                   // Why a file that was found, or wanted, is not among them.
    vector(struct elf_file *) split; // The .dwo files and the package that have been found.

    // Where to look for those.
    struct debug_places places;
    char *path; // Of the program.
    char *separate_path;
};

// The arguments are those of symbols_new().
void debug_files_find(struct debug_files *out, struct elf_file *file, const char *path,
                      const struct root *root, struct symbol_search *search);
void debug_files_free(struct debug_files *files);

enum build_part { BUILD_CODE, BUILD_SYMBOLS };

// For a program that ran earlier or elsewhere, at `path`: a file with its build ID and that part of
// it, or NULL. Sets *problem, which the caller frees, if only files of other builds were found.
struct elf_file *debug_files_find_build(struct debug_places places, const char *path,
                                        struct bytes build_id, enum build_part part,
                                        char **problem);

// Says which file is wanted. It may keep pointers into one that it accepts.
struct debug_wish {
    bool (*accept)(void *context, struct elf_file *candidate);
    void *context;
};

// For split_dwarf.h. The result lives as long as `files`, or is NULL. A .dwo file that is missing
// is a problem, and a package is not.
struct elf_file *debug_files_find_package(struct debug_files *files, struct debug_wish wish);
struct elf_file *debug_files_find_dwo(struct debug_files *files, const char *folder,
                                      const char *name, struct debug_wish wish);

// Whether any of the DWARF of `file` may have read as zeros: see lazy_image.h. Ask after reading.
bool debug_files_have_losses(const struct debug_files *files, const struct elf_file *file);
