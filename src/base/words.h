/* Numbers as people read them. None of this uses %f, which follows the locale. */
#pragma once

#include <stdint.h>

struct words {
    char text[40];
};

/* With up to `decimals` of them, at most 9, and no zeroes at the end. Valid in JSON too. */
struct words words_decimal(double number, unsigned decimals);
/* Of a share from 0 to 1: "38%", "4.2%", "0.03%". */
struct words words_percent(double share);
/* "12.5 ms", "3 min". */
struct words words_time(uint64_t ns);
/* "512 KiB". */
struct words words_bytes(uint64_t bytes);
/* "12,345". */
struct words words_count(uint64_t count);
