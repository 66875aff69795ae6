/* What the options mean together: defaults, and warnings for those that cannot take effect. */
#include "options/table.h"

#include "base/util.h"

#include <string.h>

static bool records(const struct parser *parser)
{
    enum action action = parser->options->action;
    return action == ACTION_START || action == ACTION_RESUME || (!action && parser->place == IN_COMMAND);
}

static bool reports(const struct options *options)
{
    return options->action == ACTION_STOP || options->action == ACTION_DUMP;
}

/* `spelling` is NULL where no such option was given. */
static bool warn_unused(struct parser *parser, const char *spelling, const char *why)
{
    return !spelling || parser_warn(parser, "%s has no effect %s", spelling, why);
}

static bool finish_events(struct parser *parser)
{
    struct options *options = parser->options;
    struct sampling_options *sampling = &options->sampling;
    if (reports(options) && !sampling->cpu != !parser->wall)
        options->view.event = parser->wall ? "wall" : "cpu";
    if (!sampling->cpu && !parser->wall)
        sampling->cpu = CPU_BEST;
    uint64_t *main_interval = sampling->cpu ? &sampling->cpu_interval_ns : &sampling->wall_interval_ns;
    bool twice = *main_interval && parser->interval_ns && *main_interval != parser->interval_ns;
    if (!*main_interval)
        *main_interval = parser->interval_ns;
    if (sampling->cpu && !sampling->cpu_interval_ns)
        sampling->cpu_interval_ns = OPTIONS_CPU_INTERVAL_NS;
    if (parser->wall && !sampling->wall_interval_ns)
        sampling->wall_interval_ns = OPTIONS_WALL_INTERVAL_NS;

    bool flags = parser->place == IN_COMMAND;
    if (twice && !warn_unused(parser, flags ? "-i" : "interval",
                              "here: the wall clock has its own interval, and cpu is not among the events"))
        return false;
    if (!sampling->all_user || sampling->cpu == CPU_BEST || sampling->cpu == CPU_PERF)
        return true;
    sampling->all_user = false;
    return warn_unused(parser, flags ? "--all-user" : "alluser", "without the event cpu or cpu-clock");
}

static bool finish_deadline(struct parser *parser)
{
    struct options *options = parser->options;
    uint64_t *timeout = &options->sampling.timeout_ns;
    if (parser->place != IN_COMMAND || !records(parser))
        return true;
    if (options->action)
        return warn_unused(parser, parser->duration_ns ? "-d" : NULL, "with an action; use --timeout");
    if (*timeout && parser->duration_ns && *timeout != parser->duration_ns)
        return error_set(parser->error, "-d and --timeout both say how long to profile; give one");
    *timeout = max_u64(*timeout, parser->duration_ns);
    if (!*timeout && !options->launch)
        *timeout = OPTIONS_DURATION_S * NS_PER_S;
    return true;
}

/* The format's name, or else the file's extension. */
static const char *format_word(const struct options *options)
{
    const char *dot = options->file ? strrchr(options->file, '.') : NULL;
    return options->format ? options->format : dot ? dot + 1 : "";
}

static bool warn_unused_groups(struct parser *parser)
{
    const struct options *options = parser->options;
    const char *const *given = parser->given;
    const char *view = given[GROUP_SHAPE] ? given[GROUP_SHAPE] : given[GROUP_PICTURE];
    if (!records(parser) && !reports(options)) {
        const char *why = options->action ? "with this action" : "without an action; add start";
        return warn_unused(parser, given[GROUP_SAMPLING], why) &&
               warn_unused(parser, given[GROUP_OUTPUT], why) && warn_unused(parser, view, why);
    }
    if (reports(options) && !warn_unused(parser, parser->given_besides_event, "here; give it to start"))
        return false;
    if (records(parser) && options->action && !options->file)
        return warn_unused(
            parser, parser->given_besides_threads ? parser->given_besides_threads : given[GROUP_OUTPUT],
            "without a file; give it to stop or dump");
    /* What one rendered format makes no use of is for render_recording to say. */
    return strcmp(format_word(options), "jfr") != 0 ||
           warn_unused(parser, view, "on a JFR recording, which keeps everything; give it to kiln convert");
}

bool parser_finish(struct parser *parser)
{
    parser->options->sampling.threads = parser->options->view.threads;
    return finish_events(parser) && finish_deadline(parser) &&
           (parser->is_request || warn_unused_groups(parser));
}
