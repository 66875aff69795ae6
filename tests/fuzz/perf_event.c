/* A perf event's description, and its lookup among this machine's PMUs. No event is opened. */
#include "base/buffer.h"
#include "options/perf_lookup.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer copy = {0};
    struct perf_spec spec;
    struct perf_event_attr attributes;
    struct error error = {""};
    buffer_append(&copy, data, size);
    const char *text = buffer_text(&copy);
    bool found = perf_spec_parse(&spec, text, &error) && perf_lookup(&spec, PERF_SYSFS, &attributes, &error);
    if (perf_spec_length(text) > strlen(text) || (found ? !spec.interval : !*error.text))
        abort();
    buffer_free(&copy);
    return 0;
}
