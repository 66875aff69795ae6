/* A view's names and tree as the text that viewer/src/tree.ts decodes; docs/output.md has the encoding. */
#pragma once

#include "formats/format.h"

/* Appends the JSON members "scale", "names", "tree" and "nodes". False when memory ran out. */
bool html_write_tree(struct sink *sink, const struct view *view);
