/* Daemons and shells close or reuse descriptors that they did not open. If one were kiln's, the recording
 * would go on in a file of the program's. */
#pragma once

#include "agent/native/hooks.h"

extern const struct hook_set descriptor_hooks;

struct low_descriptors {
    int count, all[100];
};

/* What kiln opens between these two has a high number, and the program gets those that it would have. */
void descriptors_fill_low(struct low_descriptors *low);
void descriptors_free_low(const struct low_descriptors *low);
