#pragma once

#include "arch/rule.h"
#include "walk/types.h"
