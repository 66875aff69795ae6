/* The collector's side of the sampler's lanes (walk/sampler.h). */
#pragma once

#include "agent/sources/wall.h"

/* `agct` is NULL for our own walker. Call lanes_destroy also after a failure. */
bool lanes_create(struct sampler *sampler, const struct sampling_options *options,
                  const struct walker *walker, const struct agct *agct);
void lanes_destroy(struct sampler *sampler);

/* Gives `sink` every sample recorded so far. With a `cache`, later walks use that one. */
void lanes_drain(struct sampler *sampler, sample_sink sink, void *state, struct site_cache *cache);
