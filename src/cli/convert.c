#include "cli/convert.h"

#include "base/io.h"
#include "base/output_file.h"
#include "cli/convert_inputs.h"
#include "cli/convert_operands.h"
#include "cli/messages.h"
#include "cli/patterns.h"
#include "formats/format.h"
#include "formats/render.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define WARNING "kiln: warning: "

static bool print_help(struct error *error)
{
    struct buffer text = {0};
    buffer_append_text(&text,
                       "Usage: kiln convert [OPTIONS] INPUT... [OUTPUT]\n"
                       "       kiln convert [OPTIONS] --diff BASE NEW [OUTPUT]\n"
                       "\n"
                       "Merges profiles and writes them in the format of -o, or else of OUTPUT's extension,\n"
                       "or else as text. Without OUTPUT the result goes to stdout. A PATTERN is a regular\n"
                       "expression over a whole frame, or a glob if it is no valid expression.\n");
    options_help_convert(&text);
    bool written =
        write_all(STDOUT_FILENO, text.data, text.size) || error_errno(error, "cannot write the help");
    buffer_free(&text);
    return written;
}

static bool write_view(const struct options *options, const char *const *inputs, size_t count, int output,
                       struct buffer *caveats, struct error *error)
{
    struct profile baseline, profile;
    struct patterns patterns = {0};
    struct matcher matcher = patterns_matcher(&patterns);
    size_t base_count = options->diff;
    bool done = profile_init(&baseline, format_time_grain(options));
    done =
        ((profile_init(&profile, format_time_grain(options)) && done) || error_set(error, "out of memory")) &&
        patterns_compile(&patterns, &options->view, error) &&
        convert_read(&baseline, inputs, base_count, options, error) &&
        convert_read(&profile, inputs + base_count, count - base_count, options, error) &&
        render_diff(base_count ? &baseline : NULL, &profile, output, options, &matcher, caveats, error) &&
        patterns_review(&patterns, caveats, error);
    patterns_free(&patterns);
    profile_free(&profile);
    profile_free(&baseline);
    return done;
}

static void warn_of_idle_options(const struct format *format, const struct options *options,
                                 struct buffer *caveats)
{
    const struct view_options *view = &options->view;
    const struct reading_options *reading = &options->reading;
    bool shapes = view->event || view->states || view->include.count || view->exclude.count ||
                  view->threads || view->simple || view->norm || view->signatures || view->annotate ||
                  view->libraries || view->dot || view->lines || view->bci || view->total || view->reverse ||
                  view->min_width > 0 || view->classify || view->ages || view->skip || view->grain > 0 ||
                  reading->by_latency || reading->tag || reading->labels.count || view->groups.count;
    if (shapes && format == &jfr_format)
        buffer_append_text(caveats, "JFR output is only cut by time: nothing else was filtered or renamed\n");
    if (view->title && !format->picture)
        buffer_printf(caveats, "--title has no effect on %s output\n", format->names[0]);
    if (view->inverted && !format->picture)
        buffer_printf(caveats, "--inverted has no effect on %s output\n", format->names[0]);
    if (view->highlight && !format->picture)
        buffer_printf(caveats, "--highlight has no effect on %s output\n", format->names[0]);
    if ((view->min_width > 0 || view->grain > 0) && format->tabular)
        buffer_printf(caveats, "--minwidth and --grain have no effect on %s output\n", format->names[0]);
    if (reading->has_tail && !reading->leak)
        buffer_append_text(caveats, "--tail has no effect without --leak\n");
}

/* Writes the options' `file`. */
static bool convert(const struct options *options, const char *const *inputs, size_t count,
                    struct error *error)
{
    struct format_choice choice;
    struct output_file output;
    if (!format_choose(&choice, options->format, options->file, error))
        return false;
    const struct format *format = choice.parts[0].format;
    if (options->diff && !format->picture && format != &collapsed_format)
        return error_set(error, "%s output cannot show a diff; choose html, svg, tree or collapsed",
                         format->names[0]);
    if (!output_file_open(&output, options->file, error))
        return false;
    struct buffer caveats = {0};
    warn_of_idle_options(format, options, &caveats);
    bool done = (!render_is_binary(options) || !isatty(output.fd) ||
                 error_set(error, "%s is not for a terminal; name an output", format->names[0])) &&
                (format == &jfr_format ? convert_splice(output.fd, inputs, count, options, &caveats, error)
                                       : write_view(options, inputs, count, output.fd, &caveats, error)) &&
                output_file_publish(&output, error);
    output_file_close(&output);
    if (done)
        message_notice(WARNING, buffer_text(&caveats));
    buffer_free(&caveats);
    return done;
}

static bool run_convert(struct options *options, struct error *error)
{
    size_t count;
    if (!convert_split_operands(options, &count, error))
        return false;
    if (options->diff && !options->format && !(options->file && format_of_path(options->file)))
        options->format = "collapsed";
    return convert(options, options->operands.items, count, error);
}

/* jfrconv marks the frames of collapsed stacks, except in a diff, and says what it writes. */
static bool convert_as_jfrconv(struct options options, const char *const *inputs, size_t count,
                               struct error *error)
{
    struct format_choice choice;
    if (!format_choose(&choice, options.format, options.file, error))
        return false;
    options.view.annotate |= choice.parts[0].format == &collapsed_format && !options.diff;
    if (!convert(&options, inputs, count, error))
        return false;
    if (options.file && strcmp(options.file, "-") != 0 && strncmp(options.file, "/dev/", 5) != 0)
        printf("Converting %s -> %s\n", basename(inputs[count - 1]), basename(options.file));
    return true;
}

/* The output is named after the last of its inputs. */
static bool convert_into_folder(struct options options, const char *const *inputs, size_t count,
                                const char *folder, struct error *error)
{
    struct format_choice choice;
    options.format = options.format ? options.format : "html";
    if (!format_choose(&choice, options.format, NULL, error))
        return false;
    const struct format *format = choice.parts[0].format;
    const char *name = basename(inputs[count - 1]), *dot = strrchr(name, '.');
    const char *extension = format->extensions[0] ? format->extensions[0]
                            : format->picture     ? ".html"
                                                  : ".txt";
    struct buffer path = {0};
    buffer_printf(&path, "%s/%.*s%s%s", folder,
                  (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name)), name,
                  options.diff ? ".diff" : "", extension);
    options.file = buffer_text(&path);
    bool done = (!path.failed || error_set(error, "out of memory")) &&
                convert_check_output(&options, options.operands.items, options.operands.count, error) &&
                convert_as_jfrconv(options, inputs, count, error);
    buffer_free(&path);
    return done;
}

static bool run_jfrconv(struct options *options, struct error *error)
{
    const char *const *inputs = options->operands.items;
    size_t count = options->operands.count;
    struct stat status;
    bool has_folder = count > 1 && !stat(inputs[count - 1], &status) && S_ISDIR(status.st_mode);
    const char *folder = has_folder ? inputs[--options->operands.count] : ".";
    count = options->operands.count;
    if (!has_folder || options->diff) {
        if (!convert_split_operands(options, &count, error))
            return false;
        if (options->file)
            return convert_as_jfrconv(*options, inputs, count, error);
    }
    size_t step = options->diff ? 2 : 1;
    bool done = true;
    for (size_t i = 0; done && i < count; i += step)
        done = convert_into_folder(*options, inputs + i, step, folder, error);
    return done;
}

/* A conversion mostly waits for memory. So the tables go on one heap, which keeps its pages from chunk to
 * chunk and begins with large ones where the kernel has them. */
static void prepare_heap(void)
{
    enum {
        ROOM = 31 << 20, /* the most that malloc takes from its heap at once */
        PAGE = 4096
    };
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, ROOM + PAGE);
    mallopt(M_TRIM_THRESHOLD, 4 * ROOM);
    char *room = malloc(ROOM);
    if (room)
        madvise(room + (-(uintptr_t)room & (PAGE - 1)), ROOM - PAGE, MADV_HUGEPAGE);
    free(room);
}

static int parse_and_run(int argc, char **argv, bool (*run)(struct options *, struct error *))
{
    prepare_heap();
    struct options options;
    struct error error;
    bool done = options_parse_convert(&options, argc, argv, &error) &&
                (options.help ? print_help(&error) : run(&options, &error));
    for (size_t i = 0; done && i < options.warnings.count; i++)
        message_notice(WARNING, options.warnings.items[i]);
    options_free(&options);
    return done ? 0 : message_fail(EXIT_USAGE, &error);
}

int convert_main(int argc, char **argv)
{
    return parse_and_run(argc, argv, run_convert);
}

int jfrconv_main(int argc, char **argv)
{
    return parse_and_run(argc, argv, run_jfrconv);
}
