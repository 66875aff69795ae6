#include "cli/convert.h"

#include "base/io.h"
#include "base/output_file.h"
#include "cli/convert_operands.h"
#include "cli/messages.h"
#include "cli/patterns.h"
#include "formats/format.h"
#include "formats/jfr/reader.h"
#include "formats/render.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define WARNING "kiln: warning: "

static bool print_help(struct error *error)
{
    struct buffer text = {0};
    buffer_append_text(
        &text, "Usage: kiln convert [OPTIONS] INPUT... [OUTPUT]\n"
               "\n"
               "Merges JFR recordings and writes them in the format of -o, or else of OUTPUT's\n"
               "extension, or else as text. Without OUTPUT the result goes to stdout. A PATTERN is a\n"
               "regular expression over a whole frame, or a glob if it is no valid expression.\n");
    options_help_convert(&text);
    bool written =
        write_all(STDOUT_FILENO, text.data, text.size) || error_errno(error, "cannot write the help");
    buffer_free(&text);
    return written;
}

/* Adds one input to the profile, and copies it to `copy` unless that is -1. */
static bool read_input(struct profile *profile, const char *path, int copy, struct error *error)
{
    bool is_stdin = !strcmp(path, "-");
    /* Without O_NONBLOCK, a named pipe would wait for its writer before it could be refused. */
    int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot read %.300s", path);
    struct source source;
    bool done = source_from_file(&source, fd, is_stdin ? "stdin" : path, error) &&
                jfr_read(profile, &source, error) &&
                (copy < 0 || copy_all(fd, copy, (off_t)source.size) ||
                 error_errno(error, "cannot write the recording"));
    close(fd);
    return done;
}

static bool write_output(const struct options *options, size_t input_count, bool is_jfr, int output,
                         struct buffer *caveats, struct error *error)
{
    struct profile profile;
    struct patterns patterns = {0};
    struct matcher matcher = patterns_matcher(&patterns);
    bool done = (profile_init(&profile, 0) || error_set(error, "out of memory")) &&
                patterns_compile(&patterns, &options->view, error);
    for (size_t i = 0; done && i < input_count; i++)
        done = read_input(&profile, options->operands.items[i], is_jfr ? output : -1, error);
    done = done && render_profile(&profile, output, options, &matcher, caveats, error) &&
           patterns_review(&patterns, caveats, error);
    patterns_free(&patterns);
    profile_free(&profile);
    return done;
}

static void warn_of_idle_options(const struct format *format, const struct view_options *view,
                                 struct buffer *caveats)
{
    bool shapes = view->event || view->states || view->include.count || view->exclude.count ||
                  view->threads || view->simple || view->norm || view->signatures || view->annotate ||
                  view->libraries || view->dot || view->lines || view->bci || view->total || view->reverse ||
                  view->min_width > 0;
    if (shapes && format == &jfr_format)
        buffer_append_text(caveats, "JFR output is a whole copy: nothing was filtered or renamed\n");
    if (view->title && !format->picture)
        buffer_printf(caveats, "--title has no effect on %s output\n", format->names[0]);
    if (view->inverted && !format->picture)
        buffer_printf(caveats, "--inverted has no effect on %s output\n", format->names[0]);
}

static bool convert(struct options *options, struct buffer *caveats, struct error *error)
{
    size_t input_count;
    struct format_choice choice;
    struct output_file output;
    if (!convert_split_operands(options, &input_count, error) ||
        !format_choose(&choice, options->format, options->file, error))
        return false;
    bool is_jfr = choice.parts[0].format == &jfr_format;
    warn_of_idle_options(choice.parts[0].format, &options->view, caveats);
    if (is_jfr && input_count > 1)
        return error_set(error,
                         "this version of kiln cannot merge recordings into JFR; choose another format");
    if (!output_file_open(&output, options->file, error))
        return false;
    bool done = write_output(options, input_count, is_jfr, output.fd, caveats, error) &&
                output_file_publish(&output, error);
    output_file_close(&output);
    return done;
}

static void print_warnings(const struct options *options, const char *caveats)
{
    for (size_t i = 0; i < options->warnings.count; i++)
        message_notice(WARNING, options->warnings.items[i]);
    message_notice(WARNING, caveats);
}

int convert_main(int argc, char **argv)
{
    struct options options;
    struct buffer caveats = {0};
    struct error error;
    bool done = options_parse_convert(&options, argc, argv, &error) &&
                (options.help ? print_help(&error) : convert(&options, &caveats, &error));
    if (done)
        print_warnings(&options, buffer_text(&caveats));
    buffer_free(&caveats);
    options_free(&options);
    return done ? 0 : message_fail(EXIT_USAGE, &error);
}
