/* The last step of view_build. */
#pragma once

#include "profile/view.h"

/* From the stores, and the weights in `stacks`, to sorted `names` and `stacks`. False when memory ran out. */
bool view_order(struct view *view, struct view_style style);
