// Names the code of one ELF file. An address gets a name only from something whose range holds it.
#pragma once

#include "base/fs/target_root.h"
#include "binary/elf/elf_file.h"

// Where separate debug files are looked for, beyond the standard places. Shared by all files.
struct symbol_search;

struct symbol_search *symbol_search_new(const char *const *folders, size_t count);
void symbol_search_free(struct symbol_search *search);

// What tells a function from others of its name. The texts are NULL where unknown.
struct symbol_identity {
    const char *source;    // The file that defines it; without DWARF, the one that was compiled.
    const char *signature; // C++ parameters; Rust's generic arguments, or else its hash.
    u32 variant;           // Orders those that are alike in all else. 0 where not needed.
    bool is_global;        // No other function of the ELF file has its name and signature.
    bool is_part;          // A clone or an inlined copy, of which no more than this is known.
};

// One level of an address's inline chain. Its own texts are never NULL. All are valid until the
// next call on the same `struct symbols`.
struct symbol_frame {
    const char *name; // Demangled.
    const char *file; // Of the line; "" if unknown.
    u32 line;         // For all but the innermost, the line of the inlined call. 0 if unknown.
    u32 first_line;   // Of the function; 0 if unknown.
    struct symbol_identity identity;
};

typedef vector(struct symbol_frame) symbol_frames;

// gcc splits a function in two, and describes the second half as a call from its first line.
bool symbol_frame_is_split_off(const struct symbol_frame *outer, const struct symbol_frame *inner);

struct symbols;

// Cheap: nothing is read before the first look-up. `path` is the file's path as its process sees
// it, and `root` that process's view of the files. `file`, `search` and `root`
// must outlive the result.
struct symbols *symbols_new(struct elf_file *file, const char *path, const struct root *root,
                            struct symbol_search *search);
void symbols_free(struct symbols *symbols);

// elf_file_drop_pages() for its file, and for those debug files that are mapped.
void symbols_drop_pages(const struct symbols *symbols);

// Spares the time that DWARF takes, and so gives no lines and no inlined functions. It has an
// effect only before the first look-up.
void symbols_omit_lines(struct symbols *symbols);

// Replaces the contents of `out`: the function that holds the address, then each one inlined into
// it. Empty if nothing names the address.
void symbols_lookup(struct symbols *symbols, u64 elf_addr, symbol_frames *out);

// The name of the function that holds the address, without a look at DWARF; or "".
const char *symbols_name(struct symbols *symbols, u64 elf_addr);

// False if no look-up of this address, or of one in its function, can give a line.
bool symbols_have_lines(struct symbols *symbols, u64 elf_addr);

// The bounds of the function that holds the address, or of the split-off part of it. False if
// nothing records them.
bool symbols_extent(struct symbols *symbols, u64 elf_addr, u64 *start, u64 *end);

// What was found corrupt or unusable so far, like "its symbol table is corrupt", or NULL.
const char *symbols_problem(const struct symbols *symbols);
