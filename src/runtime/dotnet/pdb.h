// A portable PDB, which leads from a method's IL to its source.
#pragma once

#include "runtime/dotnet/boundaries.h"
#include "runtime/dotnet/pe_image.h"

enum { PDB_SIZE_LIMIT = 64 << 20 };

struct pdb;

// Each takes what is in `bytes`. NULL unless it is the PDB with that id.
struct pdb *pdb_open(struct buffer *bytes, const u8 id[METADATA_PDB_ID_BYTES]);
struct pdb *pdb_open_embedded(struct buffer *bytes, const u8 id[METADATA_PDB_ID_BYTES]);

size_t pdb_size(const struct pdb *pdb);
void pdb_free(struct pdb *pdb);

// Appends spans from offsets in the method's IL to lines, and its file's path. A method has one
// file, so code from another gets the line 0.
bool pdb_read_method(struct pdb *pdb, u32 row, dotnet_spans *lines, struct buffer *path);
