/* How old the live objects of each site are. A leak has objects of every age; a cache, of a few. */
#pragma once

#include "profile/view.h"

/* Appends a line for each of the heaviest sites; none where no ages were recorded. */
void ages_describe(struct buffer *lines, const struct view *view);
