#include "formats/format.h"

#include "base/ascii.h"
#include "base/clock.h"
#include "base/util.h"

#include <string.h>

#define CHOICES \
    "choose flamegraph, tree, heatmap, svg, collapsed, flat[=N], traces[=N], pprof, " \
    "pb.gz, otlp, speedscope or jfr"

enum {
    DEFAULT_LIMIT = 200
};

const struct format jfr_format = {.names = {"jfr"}, .extensions = {".jfr"}};

static const struct format *const formats[] = {
    &html_format, &tree_format, &heatmap_format, &svg_format,        &collapsed_format, &traces_format,
    &flat_format, &jfr_format,  &pprof_format,   &pprof_gzip_format, &otlp_format,      &speedscope_format,
};

const struct format *format_of_path(const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        for (size_t j = 0; j < COUNT_OF(formats[i]->extensions) && formats[i]->extensions[j]; j++) {
            const char *extension = formats[i]->extensions[j];
            size_t size = strlen(extension);
            if (size <= length && ascii_same_letters(path + length - size, extension, size))
                return formats[i];
        }
    }
    return NULL;
}

static const struct format *format_named(const char *name, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        for (size_t j = 0; j < COUNT_OF(formats[i]->names) && formats[i]->names[j]; j++)
            if (strlen(formats[i]->names[j]) == size && !memcmp(name, formats[i]->names[j], size))
                return formats[i];
    return NULL;
}

static bool add_part(struct format_choice *choice, const struct format *format, uint32_t limit,
                     struct error *error)
{
    for (size_t i = 0; i < choice->count; i++) {
        const struct format *other = choice->parts[i].format;
        if (other == format) {
            choice->parts[i].limit = limit;
            return true;
        }
        if (!format->section || !other->section)
            return error_set(error, "%s and %s cannot share one output; choose one of them", other->names[0],
                             format->names[0]);
    }
    choice->parts[choice->count++] = (struct format_part){format, limit};
    return true;
}

/* One of the comma-separated words of -o. */
static bool add_word(struct format_choice *choice, const char *word, size_t size, struct error *error)
{
    size_t name_size = strcspn(word, ",=");
    int shown = (int)min_u64(size, 100);
    const struct format *format = format_named(word, name_size);
    if (!format)
        return error_set(error, "'%.*s' is no output format; " CHOICES, shown, word);
    if (name_size == size)
        return add_part(choice, format, UINT32_MAX, error);

    const char *digits = word + name_size + 1;
    size_t digit_count = size - name_size - 1;
    if (!format->section || !digit_count || strspn(digits, "0123456789") != digit_count)
        return error_set(error, "'%.*s' is not understood: only flat and traces take a number, as in flat=20",
                         shown, word);
    uint64_t limit = 0;
    for (size_t i = 0; i < digit_count; i++)
        limit = min_u64(limit * 10 + (uint64_t)(digits[i] - '0'), UINT32_MAX);
    return add_part(choice, format, (uint32_t)limit, error);
}

bool format_choose(struct format_choice *choice, const char *names, const char *path, struct error *error)
{
    *choice = (struct format_choice){0};
    if (!names) {
        const struct format *format = path ? format_of_path(path) : NULL;
        return format ? add_part(choice, format, UINT32_MAX, error)
                      : add_part(choice, &traces_format, DEFAULT_LIMIT, error) &&
                            add_part(choice, &flat_format, DEFAULT_LIMIT, error);
    }
    while (names) {
        size_t size = strcspn(names, ",");
        if (!add_word(choice, names, size, error))
            return false;
        names = names[size] ? names + size + 1 : NULL;
    }
    /* The table comes last, where it stays in sight on a terminal. */
    if (choice->count == 2 && choice->parts[0].format == &flat_format)
        *choice = (struct format_choice){{choice->parts[1], choice->parts[0]}, 2};
    return true;
}

bool format_is_without_lines(const struct options *options)
{
    struct format_choice choice;
    struct error ignored;
    return format_choose(&choice, options->format, options->file, &ignored) && choice.count &&
           !choice.parts[0].format->has_lines && !options->view.lines && !options->view.bci;
}

uint64_t format_time_grain(const struct options *options)
{
    struct format_choice choice;
    struct error ignored;
    bool whole = format_choose(&choice, options->format, options->file, &ignored) && choice.count &&
                 choice.parts[0].format->whole;
    return whole ? 20 * NS_PER_MS : 0;
}

bool format_has_labels(const struct options *options)
{
    struct format_choice choice;
    struct error ignored;
    if (!format_choose(&choice, options->format, options->file, &ignored) || !choice.count)
        return false;
    const struct format *format = choice.parts[0].format;
    return format->tabular || format->whole;
}
