// Moved.
#include "collect/stack/raw_sample.h"
