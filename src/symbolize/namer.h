// Names the addresses of a recording's modules, from the files that can be found now.
#pragma once

#include "collect/stack/symbolizer.h"
#include "recording/recording.h"

// What came of one module that had frames without a name or a line.
struct module_outcome {
    struct module *module; // NULL if no file of its build was found.
    char *problem;         // Why not, or what was wrong with one; may be NULL.
    bool was_sought;
    bool has_gained;
    bool has_unnamed; // Still.
};

struct namer {
    const struct tables *tables;
    struct root *root;
    struct modules modules;
    struct module_outcome *outcomes; // By module id.
    pthread_mutex_t lock;
    struct symbolizer symbolizer;
    symbol_frames symbols;
};

// The recording must outlive it.
void namer_init(struct namer *namer, const struct recording *recording, const char *const *folders,
                size_t folder_count);
void namer_free(struct namer *namer);

// Its rows go there from now on.
void namer_set_writer(struct namer *namer, struct writer *writer);

// Reads the function at an address from a file of the module's build. Free `out` after a failure
// too.
must_use bool namer_read_code(struct namer *namer, module_id module, u64 elf_addr,
                              struct machine_code *out);

// Gives the code its sites and callees anew, if its module has gained names or lines.
void namer_describe_code(struct namer *namer, struct machine_code *code);

// A native frame without a line.
struct lineless_frame {
    function_id function;
    u64 elf_addr; // 0 where only its function's name tells where it is.
    bool is_sample_address;
};

// Puts what is now known of the frame on the stack. 0 if that is no more than before.
stack_id namer_add_frame(struct namer *namer, stack_id stack, struct lineless_frame frame);
