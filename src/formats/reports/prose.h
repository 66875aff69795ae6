/* Text for a terminal, or Markdown, from the same calls. What is passed in always stays text. */
#pragma once

#include "base/buffer.h"

struct prose {
    struct buffer *out;
    bool markdown;
    struct buffer line; /* what the next of the calls below writes, and empties */
};

void prose_heading(struct prose *prose, unsigned level);
void prose_paragraph(struct prose *prose, unsigned indent);
void prose_item(struct prose *prose, unsigned indent);
/* Each of `lines` as an item. */
void prose_items(struct prose *prose, unsigned indent, const char *prefix, const struct buffer *lines);
/* Lines, which are never wrapped. */
void prose_code(struct prose *prose, unsigned indent);
void prose_end(struct prose *prose);

#define PROSE(kind, prose, number, ...) \
    (buffer_printf(&(prose)->line, __VA_ARGS__), prose_##kind(prose, number))
