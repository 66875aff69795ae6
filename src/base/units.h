/* Numbers and times as users write them, whatever the locale. Each parser takes the whole text or fails. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal digits, and no sign. */
bool units_parse_count(const char *text, uint64_t *count);
/* "12", "0.5" or ".5". */
bool units_parse_decimal(const char *text, double *value);
/* A decimal and one of ns, us, ms, s, m, h and d. A bare number counts `bare_unit_ns`. */
bool units_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns);

/* A decimal and one of k, m and g, which may be followed by b. A bare number counts bytes. */
bool units_parse_size(const char *text, uint64_t *bytes);

struct units_text {
    char text[24];
};

/* Exact, in the largest unit that divides it: "90s", "250us", "512k". The parsers read it back. */
struct units_text units_format_time(uint64_t ns);
struct units_text units_format_size(uint64_t bytes);
