// Puts the lines of the recorded programs' marker files into the recording.
#pragma once

#include "collect/collector.h"

// It observes the collector from here on, and goes with it.
void marker_reader_start(struct collector *collector);
