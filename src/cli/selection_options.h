#pragma once

#include "cli/common/input.h"
