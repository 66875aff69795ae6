#include "formats/input.h"

#include "base/util.h"
#include "formats/jfr/legacy.h"
#include "formats/jfr/reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first that recognises an input reads it, so those with a magic number come before the loose ones. */
static const struct input_format formats[] = {
    {"JFR 0.9", jfr_legacy_recognise, jfr_legacy_read},
    {"JFR", jfr_recognise, jfr_read},
};

const struct input_format *input_format_of(const void *start, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].recognise(start, size))
            return &formats[i];
    return NULL;
}

static bool refuse_unknown(const struct input *input, struct error *error)
{
    if (!input->file.size)
        return error_set(error, "%.300s is empty; name a profile", input->file.name);
    struct buffer names = {0};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", formats[i].name);
    error_set(error, "%.300s: at byte 0: not a profile that kiln knows; it reads %s", input->file.name,
              buffer_text(&names));
    buffer_free(&names);
    return false;
}

static bool tell_format(struct input *input, struct error *error)
{
    char *start = malloc(INPUT_START_SIZE);
    if (!start)
        return error_set(error, "out of memory");
    ssize_t size = input->file.read(&input->file, start, INPUT_START_SIZE, 0);
    if (size < 0)
        error_errno(error, "cannot read %.300s", input->file.name);
    else if (!(input->format = input_format_of(start, (size_t)size)))
        refuse_unknown(input, error);
    free(start);
    return input->format;
}

/* Readers seek, so progress is the amount that they have read and not where they are. */
static ssize_t read_and_report(const struct source *source, void *into, size_t size, uint64_t offset)
{
    struct input *input = (struct input *)source->data;
    ssize_t count = input->file.read(&input->file, into, size, offset);
    uint64_t before = input->bytes_read;
    input->bytes_read += count > 0 ? (uint64_t)count : 0;
    if (before >> 20 != input->bytes_read >> 20)
        input->progress.report(input->progress.context, source->name, "reading",
                               min_u64(input->bytes_read, source->size), source->size);
    return count;
}

bool input_open(struct input *input, const char *path, const struct input_progress *progress,
                struct error *error)
{
    *input = (struct input){.file.fd = -1, .source.fd = -1};
    if (progress)
        input->progress = *progress;
    bool is_stdin = !strcmp(path, "-");
    input->file.fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (input->file.fd < 0)
        return error_errno(error, "cannot read %.300s", path);
    if (!source_from_file(&input->file, input->file.fd, is_stdin ? "stdin" : path, error))
        return false;
    input->source = input->file;
    if (input->progress.report) {
        input->source.read = read_and_report;
        input->source.data = input;
    }
    return tell_format(input, error);
}

bool input_read(struct input *input, struct profile *profile, struct error *error)
{
    if (!input->format->read(profile, &input->source, error))
        return false;
    if (*input->loss.text)
        profile_add_notice(profile, profile_add_text(profile, input->loss.text));
    return !profile_failed(profile) || error_set(error, "out of memory");
}

void input_close(struct input *input)
{
    if (input->file.fd >= 0)
        close(input->file.fd);
    input->file.fd = input->source.fd = -1;
}
