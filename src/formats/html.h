/* The data that viewer/src/payload.ts declares, for the page and the SVG. */
#pragma once

#include "formats/format.h"

/* `opens` is "graph" or "tree". False when memory ran out. */
bool html_write_payload(struct sink *sink, const struct report *report, const char *opens);
