/* How long a session, its files and their chunks last. */
#include "options/table.h"

#include "base/clock.h"
#include "base/units.h"

#include <string.h>

enum {
    DAY_S = 24 * 60 * 60
};

/* hh:mm or hh:mm:ss. */
static bool parse_time_of_day(const char *text, uint32_t *second)
{
    static const uint32_t limits[] = {24, 60, 60};
    *second = 0;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        uint32_t part = 0;
        size_t digits = strspn(text, "0123456789");
        for (size_t at = 0; at < digits && at < 2; at++)
            part = part * 10 + (uint32_t)(text[at] - '0');
        if (digits > 2 || part >= limits[i] || (!digits && (i < 2 || text[-1] == ':')))
            return false;
        *second = *second * limits[i] + part;
        text += digits + (i < 2 && text[digits] == ':');
    }
    return !*text;
}

/* At least a second, so that a period which ends a moment early is not followed by an empty one. */
static uint64_t until_time_of_day(uint32_t second)
{
    uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    time_t now = (time_t)(now_ns / NS_PER_S), then = now;
    struct tm today = {0};
    localtime_r(&now, &today);
    for (int day = 0; day < 3 && then <= now + 1; day++)
        then = mktime(&(struct tm){.tm_year = today.tm_year,
                                   .tm_mon = today.tm_mon,
                                   .tm_mday = today.tm_mday + day,
                                   .tm_hour = (int)second / 3600,
                                   .tm_sec = (int)second % 3600,
                                   .tm_isdst = -1});
    return then > now ? (uint64_t)then * NS_PER_S - now_ns : DAY_S * NS_PER_S;
}

uint64_t period_end_ns(const struct period *period, uint64_t last_ns, uint64_t now_ns)
{
    if (period->daily)
        return now_ns + until_time_of_day(period->second_of_day);
    if (!period->length_ns)
        return UINT64_MAX;
    return now_ns + period->length_ns - (now_ns - min_u64(last_ns, now_ns)) % period->length_ns;
}

static bool parse_duration(struct parser *parser, const char *value, uint64_t *ns)
{
    return (units_parse_time(value, NS_PER_S, ns) && *ns) ||
           parser_refuse(parser, value, "seconds above 0, or a time such as 500ms or 5m");
}

static bool parse_period(struct parser *parser, const char *value, struct period *period)
{
    period->daily = strchr(value, ':');
    period->length_ns = period->daily ? DAY_S * NS_PER_S : 0;
    if (!period->daily)
        return parse_duration(parser, value, &period->length_ns);
    return parse_time_of_day(value, &period->second_of_day) ||
           parser_refuse(parser, value, "a time of day such as 03:30 or 23:59:30");
}

bool option_set_duration(struct parser *parser, const char *value)
{
    return parse_duration(parser, value, &parser->duration_ns);
}

bool option_set_timeout(struct parser *parser, const char *value)
{
    struct period period;
    if (!parse_period(parser, value, &period))
        return false;
    parser->options->sampling.timeout_ns = period_end_ns(&period, 0, 0);
    return true;
}

bool option_set_loop(struct parser *parser, const char *value)
{
    struct period *loop = &parser->options->sampling.loop;
    return parse_period(parser, value, loop) &&
           (loop->length_ns >= NS_PER_MS || parser_refuse(parser, value, "at least 1ms; 1m is a minute"));
}

bool option_set_chunk_time(struct parser *parser, const char *value)
{
    return parse_duration(parser, value, &parser->options->sampling.chunk_ns);
}

static bool parse_size(struct parser *parser, const char *value, uint64_t least, uint64_t *bytes)
{
    if (!units_parse_size(value, bytes))
        return parser_refuse(parser, value, "a size such as 100m");
    if (*bytes >= least)
        return true;
    *bytes = least;
    return parser_warn(parser, "%s %s is raised to the least size, %s", parser->spelling, value,
                       units_format_size(least).text);
}

bool option_set_chunk_size(struct parser *parser, const char *value)
{
    return parse_size(parser, value, OPTIONS_CHUNK_BYTES_MIN, &parser->options->sampling.chunk_bytes);
}

bool option_set_memory_limit(struct parser *parser, const char *value)
{
    return parse_size(parser, value, OPTIONS_MEMORY_MIN, &parser->options->sampling.memory_limit);
}

bool parser_finish_loop(struct parser *parser)
{
    struct options *options = parser->options;
    if (!options->sampling.loop.length_ns || parser->is_request || options_ship(options))
        return true;
    if (parser->place == IN_COMMAND && !options->action && !parser->duration_ns && !options->launch)
        options->action = ACTION_START;
    if (!parser_records(parser))
        return true;
    if (!options->file || !strcmp(options->file, "-"))
        return error_set(parser->error, "a loop writes a file for each period; give %sprofile-%%t.jfr",
                         parser->place == IN_COMMAND ? "-f " : "file=");
    return option_pattern_has(options->file, 't') || option_pattern_has(options->file, 'n') ||
           parser_warn(parser,
                       "each period of the loop replaces the one before; put %%t or %%n in the file's name");
}
