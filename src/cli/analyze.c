#include "cli/messages.h"
#include "cli/report_command.h"
#include "formats/render.h"

static const char usage[] =
    "Usage: kiln analyze [OPTIONS] INPUT...\n"
    "\n"
    "Says what is wrong with a recording, then with the program, and how sure that is. It reads\n"
    "whatever kiln convert does, and merges several inputs. Nothing leaves this machine.\n";

static bool write_page(const struct study *study, struct report_output *output, const struct options *options,
                       struct error *error)
{
    struct options page = *options;
    struct buffer caveats = {0};
    page.format = "html";
    bool done = render_profile(&study->profile, output->file.fd, &page, NULL, &caveats, error) &&
                output_file_publish(&output->file, error);
    buffer_free(&caveats);
    return done;
}

static bool write_report(const struct study *study, struct report_output *output,
                         const struct options *options, struct error *error)
{
    struct buffer report = {0}, prompt = {0};
    report_analysis(&report, &study->analysis, output->style);
    if (options->explain)
        report_as_prompt(&prompt, &study->analysis);
    return report_output_write(output, options, &report, &prompt, error);
}

static int run(const struct options *options, struct error *error)
{
    struct report_output output;
    struct study study;
    if (!options->operands.count)
        return error_set(error, "no input; give a profile, as in kiln analyze profile.jfr"), EXIT_USAGE;
    if (options->fail_on_regression)
        return error_set(error, "--fail-on-regression needs two profiles; use it with kiln diff"), EXIT_USAGE;
    if (!report_output_open(&output, options, error))
        return EXIT_USAGE;
    bool done = study_read(&study, options->operands.items, options->operands.count, options, error) &&
                (output.is_page ? write_page : write_report)(&study, &output, options, error);
    study_free(&study);
    output_file_close(&output.file);
    return done ? EXIT_OK : EXIT_USAGE;
}

int analyze_main(int argc, char **argv)
{
    return report_command_main(argc, argv, usage, run);
}
