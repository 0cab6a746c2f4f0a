#pragma once

#include "binary/unwind/unwind.h"
