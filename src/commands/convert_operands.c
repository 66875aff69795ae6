#include "commands/convert_operands.h"

#include "formats/format.h"
#include "formats/input.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* What is at a path. */
struct content {
    bool exists; /* as a regular file */
    bool is_text;
    const struct input_format *profile; /* NULL for anything else */
};

static struct content content_of(const char *path)
{
    struct stat status;
    if (!strcmp(path, "-") || stat(path, &status) || !S_ISREG(status.st_mode))
        return (struct content){0};
    struct content content = {.exists = true};
    struct input input;
    struct error ignored;
    if (input_open(&input, path, NULL, &ignored))
        content.profile = input.format;
    input_close(&input);

    char start[512];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return content;
    ssize_t size = read(fd, start, sizeof start);
    close(fd);
    content.is_text = size >= 0 && !memchr(start, 0, (size_t)size);
    return content;
}

/* Whether what `format` writes is read as `profile`. JFR never counts: a recording cannot be made again. */
static bool reads_back_as(const struct format *format, const struct input_format *profile)
{
    if (format->picture)
        return strcasestr(profile->name, "flame");
    return format != &jfr_format &&
           strcasestr(profile->name, strcmp(format->names[0], "pb.gz") ? format->names[0] : "pprof");
}

static bool is_earlier_output(const char *path, struct content content, const struct format *wanted)
{
    const struct format *named = format_of_path(path);
    bool fits_name = named && (named == wanted || (named == &html_format && wanted->picture));
    if (wanted == &jfr_format || (named && !fits_name))
        return false;
    return content.profile
               ? reads_back_as(wanted, content.profile)
               : content.is_text || (fits_name && !wanted->picture && wanted != &collapsed_format);
}

static bool refuse_to_replace(const char *path, struct content content, struct error *error)
{
    if (content.profile || format_of_path(path) == &jfr_format)
        return error_set(error,
                         "%.200s exists, and could be an input or the output; to merge, add an output or "
                         "-o FORMAT, and to replace it, remove it first",
                         path);
    return error_set(
        error,
        "%.200s is neither a profile nor an earlier output of this kind; to replace it, remove it first",
        path);
}

static bool choose_format(const struct options *options, const char *path, const struct format **format,
                          struct error *error)
{
    struct format_choice choice;
    bool chosen = format_choose(&choice, options->format, path, error);
    *format = choice.parts[0].format;
    if (options->diff && !options->format && !format_of_path(path))
        *format = &collapsed_format;
    return chosen;
}

bool convert_check_output(const struct options *options, const char *const *inputs, size_t count,
                          struct error *error)
{
    struct stat output, input;
    const struct format *wanted;
    struct content content = content_of(options->file);
    if (!content.exists || stat(options->file, &output))
        return true;
    for (size_t i = 0; i < count; i++)
        if (!stat(inputs[i], &input) && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_set(error, "%.200s is an input too; name another output", options->file);
    return choose_format(options, options->file, &wanted, error) &&
           (is_earlier_output(options->file, content, wanted) ||
            refuse_to_replace(options->file, content, error));
}

/* About the last of several operands. */
static bool is_output(const struct options *options, bool *output, struct error *error)
{
    const struct text_list *operands = &options->operands;
    const char *path = operands->items[operands->count - 1];
    const struct format *wanted, *named = format_of_path(path);
    if (!choose_format(options, path, &wanted, error))
        return false;
    struct content content = content_of(path);
    if (!content.exists) {
        /* In `-o html a.jfr b.jfr`, a b.jfr that does not exist is a misspelled input. */
        *output = named != &jfr_format || wanted == &jfr_format;
        return true;
    }
    *output = is_earlier_output(path, content, wanted);
    if (!*output) {
        bool is_input = (content.profile || named == &jfr_format) && options->format && wanted != &jfr_format;
        return is_input || refuse_to_replace(path, content, error);
    }
    /* In `a.collapsed b.collapsed` the second is as likely an input as the first. */
    for (size_t i = 0; content.profile && i + 1 < operands->count; i++)
        if (content_of(operands->items[i]).profile == content.profile)
            return error_set(error,
                             "%.200s exists, and could be an input or the output; to merge, add an output, "
                             "or - for stdout, and to replace it, remove it first",
                             path);
    return true;
}

bool convert_split_operands(struct options *options, size_t *input_count, struct error *error)
{
    const struct text_list *operands = &options->operands;
    if (!operands->count)
        return error_set(error, "name a recording to convert, as in: kiln convert profile.jfr profile.html");
    bool output = options->diff && operands->count == 3;
    if (options->diff && !output && operands->count != 2)
        return error_set(error,
                         "--diff takes two inputs, as in: kiln convert --diff base.jfr new.jfr diff.html");
    if (!options->diff && operands->count > 1 && !is_output(options, &output, error))
        return false;
    *input_count = operands->count - output;
    options->file = output ? operands->items[*input_count] : NULL;
    return !output || convert_check_output(options, operands->items, *input_count, error);
}
