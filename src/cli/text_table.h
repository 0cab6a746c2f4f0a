#pragma once

#include "cli/common/text_table.h"
