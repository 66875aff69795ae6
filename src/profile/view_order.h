/* The last step of view_build. */
#pragma once

#include "profile/view.h"

/* From the stores, and the weights in `stacks`, to sorted `names` and `stacks`. False when memory ran out. */
bool view_order(struct view *view, struct view_style style);
/* Rounds to whole grains. What is left over goes to the next stack, a near relative, so callers keep their
 * weights. Collapsed stacks then count grains; other formats state a unit, and keep it. */
struct view_weight view_coarsen(const struct view *view, bool counts_grains, struct view_weight weight,
                                double *rest);
