/* The arithmetic of sampling by bytes. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Where each byte has one chance in `interval`, what a sample of `size` bytes stands for:
 * size / (1 - exp(-size / interval)). */
uint64_t unbiased_bytes(uint64_t size, uint64_t interval);
/* A random number from 0 to `bound`, which is not 0 and is left out. */
uint64_t chance_below(uint64_t bound);
/* True with the chance weight / threshold. */
bool chance_keeps(uint64_t weight, uint64_t threshold);
