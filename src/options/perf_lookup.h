/* What a perf event's description means to this kernel, by the files in which the kernel describes itself. */
#pragma once

#include "options/perf_spec.h"

#include <linux/perf_event.h>

#define PERF_SYSFS "/sys"

/* Sets the attributes that say what to count, for any form but a breakpoint. A probe's point into `spec`. */
bool perf_lookup(const struct perf_spec *spec, const char *sysfs, struct perf_event_attr *attributes,
                 struct error *error);
bool perf_has_pmu(const char *sysfs, const char *name);
/* Where under `sysfs` the tracepoints can be read, or NULL. */
const char *perf_tracepoints(const char *sysfs);
