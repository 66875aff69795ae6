/* Any -o, states, pattern and names, through every writer. The input is a byte of switches and then lines. */
#include "formats/render.h"
#include "base/util.h"
#include "profile/profile.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static void add_stacks(struct profile *profile, char *lines)
{
    uint32_t frames[64], depth = 0;
    for (char *name; depth < COUNT_OF(frames) && (name = strsep(&lines, "\n"));) {
        uint32_t text = profile_add_text(profile, name), size = (uint32_t)strlen(name);
        uint32_t method =
            profile_add_method(profile, (struct profile_method){text, text, size % 2 ? text : 0, 0});
        frames[depth++] =
            profile_add_frame(profile, (struct profile_frame){method, 1, 1, size % FRAME_TYPES});
        uint32_t skipped = size % depth;
        struct profile_sample sample = {
            .stack = profile_add_stack(profile, frames + skipped, depth - skipped, size == 3),
            .top_class = size == 5 ? text : 0,
            .weight = {1, 1, size}};
        profile_add_sample(profile, &sample, 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static int null;
    if (!null)
        null = open("/dev/null", O_WRONLY);
    if (!size)
        return 0;
    char *copy = strndup((const char *)data + 1, size - 1), *lines = copy;
    const char *first = strsep(&lines, "\n");
    struct options options = {.view = {.title = first,
                                       .exclude = {&first, 1},
                                       .simple = data[0] & 1,
                                       .norm = data[0] & 2,
                                       .signatures = data[0] & 4,
                                       .libraries = data[0] & 8,
                                       .reverse = data[0] & 16,
                                       .min_width = data[0] & 32,
                                       .states = data[0] & 64 ? first : NULL}};
    struct profile profile;
    if (profile_init(&profile, 0)) {
        add_stacks(&profile, lines);
        const char *formats[] = {first, "collapsed", "traces,flat", "html", "svg"};
        for (size_t i = 0; i < COUNT_OF(formats); i++) {
            struct buffer caveats = {0};
            struct error error;
            options.format = formats[i];
            if (!render_profile(&profile, null, &options, NULL, &caveats, &error) && i &&
                !options.view.states)
                abort();
            buffer_free(&caveats);
        }
    }
    profile_free(&profile);
    free(copy);
    return 0;
}
