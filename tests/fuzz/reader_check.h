/* What the fuzz targets of readers ask: a profile whose ids and totals are sound, or an error with an offset.
 */
#pragma once

#include "base/utf8.h"
#include "formats/input.h"

#include <stdlib.h>
#include <string.h>

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

static inline void check_reader(struct input_format format, const uint8_t *data, size_t size)
{
    struct source source = source_from_memory(data, size, "input");
    struct profile profile;
    struct error error;
    require(profile_init(&profile, 0));
    format.recognise(data, size < INPUT_START_SIZE ? size : INPUT_START_SIZE);
    require(format.read(&profile, &source, &error) || strstr(error.text, "input: offset "));
    for (uint32_t i = 0; i < profile.samples.count; i++) {
        const struct profile_sample *sample = profile_sample(&profile, i);
        require(sample->stack < profile.stacks.count && sample->thread < profile.threads.count &&
                sample->weight.count && profile.facts.events[sample->event].recorded);
        struct profile_stack stack = profile_stack(&profile, sample->stack);
        for (uint32_t depth = 0; depth < stack.depth; depth++)
            require(stack.frames[depth] < profile.frames.count);
    }
    for (uint32_t id = 0; id < profile.strings.count; id++)
        require(utf8_is_clean(profile_string(&profile, id), profile_string_size(&profile, id)));
    profile_free(&profile);
}
