/* Between two samples the application pushes the walker's tables out of the processor's caches, and a walk learns
 * each address only from the load before, so it waits for memory twice a frame. Looking over the stack for what may
 * be return addresses lets all those loads go side by side. */
#pragma once

#include "agent/walk/sites.h"

enum { PREFETCH_KEYS = 256 };

/* Signal-safe. For a walk of the calling thread from `sp`. Changes nothing but `scratch`. */
void walk_prefetch(const struct walker *walker, uintptr_t sp, uint64_t scratch[PREFETCH_KEYS]);
