#include "agent/sources/source.h"

bool source_always(const struct sampling_options *options)
{
    (void)options;
    return true;
}
