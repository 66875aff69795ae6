/* A view's names and tree as the text that viewer/src/tree.ts decodes; docs/output.md has the encoding. */
#pragma once

#include "formats/format.h"

#define HTML_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* Adds up, by frame type, the stacks through the node that `first` opens at `depth`. Gives the heaviest. */
unsigned html_weigh_types(const struct view *view, const struct view_stack *first, uint32_t depth,
                          uint64_t values[1 << VIEW_TYPE_BITS]);
/* A value of the baseline as pictures show it; 0 only if it was. */
uint64_t html_scale_base(const struct view *view, uint64_t value);
/* Appends the JSON members that hold the names and the tree. False when memory ran out. */
bool html_write_tree(struct sink *sink, const struct view *view);
