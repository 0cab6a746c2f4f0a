// The program's side of the memory that it shares with a recorder. The file is made at the first
// zone, whether or not a recorder is there, so that one can attach later.
#pragma once

#include "stackline/layout.h"

// The first three of these need the library's lock.
void zone_region_forbid(bool forbidden);
void zone_region_prepare(void);
void zone_region_forked(void);
const uint32_t *zone_region_gate(void); // It never moves. NULL if nothing can be recorded.

// The current session, or 0.
uint32_t zone_region_session(void);

// A blank page, or NULL if all are in use.
struct zone_page *zone_region_take_page(void);

void zone_region_count_lost(void);
