#include "cli/convert_operands.h"

#include "formats/format.h"
#include "formats/jfr/reader.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum content {
    CONTENT_NONE, /* no file, or a pipe or device */
    CONTENT_TEXT,
    CONTENT_RECORDING,
    CONTENT_UNKNOWN,
};

static enum content content_of(const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return CONTENT_NONE;
    char start[512];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return CONTENT_UNKNOWN;
    ssize_t size = read(fd, start, sizeof start);
    close(fd);
    if (size > 0 && jfr_recognise(start, (size_t)size))
        return CONTENT_RECORDING;
    return size < 0 || memchr(start, 0, (size_t)size) ? CONTENT_UNKNOWN : CONTENT_TEXT;
}

static bool is_output(const char *path, const char *format_names, bool *output, struct error *error)
{
    *output = true;
    if (!strcmp(path, "-"))
        return true;
    const struct format *named = format_of_path(path), *wanted = named;
    struct format_choice choice;
    if (format_names && !format_choose(&choice, format_names, NULL, error))
        return false;
    if (format_names)
        wanted = choice.parts[0].format;

    enum content content = content_of(path);
    if (content == CONTENT_NONE) {
        /* In `-o html a.jfr b.jfr`, a b.jfr that does not exist is a misspelled input. */
        *output = named != &jfr_format || wanted == &jfr_format;
        return true;
    }
    bool recording = content == CONTENT_RECORDING || named == &jfr_format;
    *output = !recording && content == CONTENT_TEXT && (!named || named == wanted);
    if (*output || (recording && format_names && wanted != &jfr_format))
        return true;
    if (recording)
        return error_set(error,
                         "%.200s exists, and could be an input or the output; to merge, add an output or "
                         "-o FORMAT, and to replace it, remove it first",
                         path);
    return error_set(error,
                     "%.200s is neither a JFR recording nor an earlier output of this kind; to replace it, "
                     "remove it first",
                     path);
}

bool convert_split_operands(struct options *options, size_t *input_count, struct error *error)
{
    const struct text_list *operands = &options->operands;
    if (!operands->count)
        return error_set(error, "name a recording to convert, as in: kiln convert profile.jfr profile.html");
    const char *last = operands->items[operands->count - 1];
    bool output = false;
    if (operands->count > 1 && !is_output(last, options->format, &output, error))
        return false;
    options->file = output ? last : NULL;
    *input_count = operands->count - output;
    return true;
}
