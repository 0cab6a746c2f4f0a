#pragma once

#include "arch/instruction.h"
