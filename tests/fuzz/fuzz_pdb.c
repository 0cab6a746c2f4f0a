// A portable PDB, after the id that its assembly expects.
#include "base/scope.h"
#include "fuzz.h"
#include "runtime/dotnet/pdb.h"

enum { METHOD_COUNT = 128 };

void fuzz_one(struct bytes input)
{
    if (input.size < METADATA_PDB_ID_BYTES)
        return;
    struct buffer bytes = { 0 };
    buffer_add(&bytes, input.data + METADATA_PDB_ID_BYTES, input.size - METADATA_PDB_ID_BYTES);
    struct pdb *pdb = pdb_open(&bytes, input.data);
    for (u32 row = 0; pdb && row < METHOD_COUNT; row++) {
        scoped(vector_release) dotnet_spans lines = { 0 };
        scoped(buffer_free) struct buffer path = { 0 };
        if (pdb_read_method(pdb, row, &lines, &path))
            fuzz_use_text(buffer_text(&path));
    }
    pdb_free(pdb);
}
