/* Names that two runs of one program share, for a diff. */
#pragma once

#include "base/buffer.h"

/* Takes addresses, serial numbers and thread ids out of a frame's name. It works on the spelled name, since
 * collapsed stacks and pages have no other. */
void name_stabilise(struct buffer *name);
