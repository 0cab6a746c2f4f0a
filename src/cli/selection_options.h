#pragma once

#include "cli/common/input.h"
#include "cli/options/status.h"
