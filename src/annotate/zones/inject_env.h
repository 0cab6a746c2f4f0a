// Offers the collector library (lib/itt_nvtx) to a command, so that its ITT and NVTX ranges become
// zones. A program that uses neither never loads it.
#pragma once

// In the child, once it has its user: names the library in each variable that is not set already.
void annotations_offer_collector(void);
