/* The counters that the JVM keeps for jstat, read in place. -XX:-UsePerfData leaves it none. */
#pragma once

#include "agent/hotspot/vmstructs.h"

/* The address of an int64_t, which holds for the JVM's life; or 0. */
__attribute__((format(printf, 2, 3))) uintptr_t counters_number(const struct vmstructs *tables,
                                                                const char *name_format, ...);
/* The same for a text that never changes; or "". */
__attribute__((format(printf, 2, 3))) const char *counters_text(const struct vmstructs *tables,
                                                                const char *name_format, ...);
