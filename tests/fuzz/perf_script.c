/* Any bytes give a profile whose totals are sound, or an error that names an offset. */
#include "formats/perf/reader.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct source source = source_from_memory(data, size, "input");
    struct profile profile;
    struct error error;
    perf_script_recognise(data, size);
    if (!profile_init(&profile, 0))
        abort();
    if (perf_script_read(&profile, &source, &error)) {
        uint64_t count = 0;
        for (uint32_t i = 0; i < profile.samples.count; i++)
            count += profile_sample(&profile, i)->weight.count;
        for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
            count -= profile.facts.events[kind].total.count;
        if (count)
            abort();
    } else if (!strstr(error.text, "input: offset ")) {
        abort();
    }
    profile_free(&profile);
    return 0;
}
