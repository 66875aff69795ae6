/* The gaps between samples, where each unit has the same chance of being one. Signal-safe, and needs no libm.
 */
#pragma once

#include <stdint.h>

/* From 64 random bits, a gap of at least 1 with about this mean. */
static inline uint64_t exponential_gap(uint64_t random, uint64_t mean)
{
    /* The bits are a fraction m / 2^n with m in [1, 2), and ln m = 2 atanh((m - 1) / (m + 1)). */
    int zeros = __builtin_clzll(random | 1);
    double m = (double)((random | 1) << zeros >> 11) * 0x1p-52, z = (m - 1) / (m + 1), square = z * z,
           sum = 0;
    for (int odd = 11; odd > 0; odd -= 2)
        sum = sum * square + 1.0 / odd;
    double gap = ((zeros + 1) * 0.6931471805599453 - 2 * z * sum) * (double)mean;
    return gap < 0x1p62 ? (uint64_t)gap + 1 : UINT64_C(1) << 62;
}
