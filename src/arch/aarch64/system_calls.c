#include "arch/system_calls.h"

s64 system_call_generic(s64 number)
{
    return number;
}

u32 system_call_register(size_t argument)
{
    return (u32)argument;
}
