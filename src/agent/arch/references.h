/* Where machine code names a variable. */
#pragma once

#include <stdint.h>

/* The first place in the readable code from `from` to `end` that seems to load `variable` or its address, or
 * 0. It is within the instruction; other bytes may look alike by chance. */
uintptr_t references_next(uintptr_t from, uintptr_t end, uintptr_t variable);
