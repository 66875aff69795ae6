#include "formats/nettrace/methods.h"

#include "base/utf8.h"
#include "formats/nettrace/stream.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NAME = 1 << 20,
    MOST_OVERLAPS = 32, /* dynamic methods are freed, and others take their place */
};

struct range {
    uint64_t start, size, loaded, module;
    uint32_t name, frame; /* the frame is made when it is first needed */
};

void nettrace_read_text(struct cursor *in, struct buffer *text)
{
    for (uint32_t unit = (uint32_t)nettrace_number(in, 2), next; unit; unit = next) {
        next = (uint32_t)nettrace_number(in, 2);
        if (utf16_is_pair(unit, next)) {
            unit = utf16_join(unit, next);
            next = (uint32_t)nettrace_number(in, 2);
        }
        utf8_append_character(text, unit);
        if (text->size > LONGEST_NAME)
            cursor_fail(in, "a name is longer than the limit of 1 MiB");
    }
}

/* As .NET's own tools spell it: Namespace.Class.Method(arguments), without the type of the result. */
static uint32_t read_name(struct nettrace_methods *methods, struct cursor *in)
{
    struct buffer *text = &methods->text;
    text->size = 0;
    nettrace_read_text(in, text);
    if (text->size)
        buffer_append_byte(text, '.');
    nettrace_read_text(in, text);
    size_t signature = text->size;
    nettrace_read_text(in, text);
    buffer_text(text);
    if (text->failed || in->cause)
        return 0;
    char *at = (char *)text->data + signature;
    size_t result = strcspn(at, "(");
    memmove(at, at + result, text->size - signature - result);
    return profile_add_string(methods->profile, (const char *)text->data, text->size - result);
}

void nettrace_add_method(struct nettrace_methods *methods, struct cursor *in, uint64_t loaded)
{
    struct range range = {.loaded = loaded};
    cursor_skip(in, 8); /* the method's id */
    range.module = nettrace_number(in, 8);
    range.start = nettrace_number(in, 8);
    range.size = nettrace_number(in, 4);
    cursor_skip(in, 8); /* its token and flags */
    range.name = read_name(methods, in);
    if (!in->cause)
        buffer_append(&methods->ranges, &range, sizeof range);
    methods->text.failed |= methods->ranges.failed;
}

void nettrace_add_module(struct nettrace_methods *methods, struct cursor *in, unsigned skipped)
{
    uint64_t id = nettrace_number(in, 8);
    cursor_skip(in, skipped);
    methods->text.size = 0;
    nettrace_read_text(in, &methods->text);
    const char *name = buffer_text(&methods->text);
    for (const char *at = name; *at; at++)
        if (*at == '/' || *at == '\\')
            name = at + 1;
    size_t size = strlen(name);
    if (size > 4 && (!strcmp(name + size - 4, ".dll") || !strcmp(name + size - 4, ".exe")))
        size -= 4;
    uint32_t string = profile_add_string(methods->profile, name, size);
    if (string && !in->cause)
        methods->text.failed |= !map_put(&methods->modules, id, string);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->loaded != b->loaded)
        return a->loaded < b->loaded ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

void nettrace_sort_methods(struct nettrace_methods *methods)
{
    if (methods->ranges.size)
        qsort(methods->ranges.data, methods->ranges.size / sizeof(struct range), sizeof(struct range),
              compare_ranges);
}

static uint32_t make_frame(struct nettrace_methods *methods, const struct range *range)
{
    struct profile *profile = methods->profile;
    uint32_t module = (uint32_t)map_get(&methods->modules, range->module);
    methods->text.size = 0;
    buffer_printf(&methods->text, "%s%s%s", profile_string(profile, module), module ? "!" : "",
                  profile_string(profile, range->name));
    struct profile_method method = {.name = profile_add_text(profile, buffer_text(&methods->text))};
    return profile_add_frame(
        profile, (struct profile_frame){.method = profile_add_method(profile, method), .type = FRAME_NATIVE});
}

/* The last to be loaded by then; one that is loaded later will do where there is no other. */
static bool fits_better(const struct range *range, const struct range *best, uint64_t ticks)
{
    if (!best || best->loaded > ticks)
        return !best || range->loaded < best->loaded;
    return range->loaded <= ticks && range->loaded > best->loaded;
}

uint32_t nettrace_find_frame(struct nettrace_methods *methods, uint64_t address, uint64_t ticks)
{
    struct range *ranges = (struct range *)methods->ranges.data, *best = NULL;
    size_t low = 0, high = methods->ranges.size / sizeof *ranges;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i && low - i < MOST_OVERLAPS; i--) {
        struct range *range = &ranges[i - 1];
        if (address - range->start < range->size && fits_better(range, best, ticks))
            best = range;
    }
    if (best && !best->frame)
        best->frame = make_frame(methods, best);
    return best ? best->frame : 0;
}

void nettrace_free_methods(struct nettrace_methods *methods)
{
    buffer_free(&methods->ranges);
    buffer_free(&methods->text);
    map_free(&methods->modules);
}
