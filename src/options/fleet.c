/* The options that name a store or a server, and what is sent there. */
#include "options/table.h"

#include "base/units.h"
#include "base/utf8.h"
#include "base/util.h"

#include <string.h>

enum {
    MOST_LABELS = 32, /* which leaves a sample as many of its own */
    LABEL_SIZE = 1024,
};

static bool is_plain_text(const char *text, size_t most)
{
    for (const char *at = text; *at; at++)
        if ((uint8_t)*at < ' ' || *at == 0x7f)
            return false;
    return strlen(text) <= most && utf8_is_clean(text, strlen(text));
}

bool option_set_name(struct parser *parser, const char *value)
{
    *(const char **)parser_field(parser) = value;
    return is_plain_text(value, OPTIONS_NAME_SIZE) ||
           parser_refuse(parser, value, "at most 80 bytes of UTF-8, with no control character");
}

bool option_add_fleet_label(struct parser *parser, const char *value)
{
    struct text_list *labels = &parser->options->fleet.labels;
    size_t key = strcspn(value, "=");
    if (!key || !value[key] || !value[key + 1] || !is_plain_text(value, LABEL_SIZE))
        return parser_refuse(parser, value, "KEY=VALUE in at most 1024 bytes of UTF-8, such as zone=west");
    if (!strncmp(value, "host=", key + 1))
        return error_set(parser->error, "the label host is that of --host; write --host %.100s",
                         value + key + 1);
    for (size_t i = 0; i < labels->count; i++)
        if (!strncmp(labels->items[i], value, key + 1))
            return error_set(parser->error, "the label %.*s is given twice; give one value",
                             (int)min_u64(key, 100), value);
    return labels->count < MOST_LABELS
               ? parser_append(parser, labels, value)
               : error_set(parser->error, "too many labels; give at most %d", MOST_LABELS);
}

/* A bare number could be taken for days, and delete all but the last seconds. */
static bool parse_with_unit(const char *text, uint64_t *ns)
{
    return text[strspn(text, "0123456789.")] && units_parse_time(text, 0, ns) && *ns >= NS_PER_S;
}

bool option_set_keep(struct parser *parser, const char *value)
{
    return parse_with_unit(value, &parser->options->fleet.keep_ns) ||
           parser_refuse(parser, value, "a time with its unit, such as 30d or 12h");
}

bool option_set_baseline(struct parser *parser, const char *value)
{
    return parse_with_unit(value + (*value == '-'), &parser->options->fleet.baseline_ns) ||
           parser_refuse(parser, value, "how much earlier it is, such as -1d or -2h");
}

bool option_set_spool_size(struct parser *parser, const char *value)
{
    uint64_t *bytes = &parser->options->fleet.spool_bytes;
    return (units_parse_size(value, bytes) && *bytes) || parser_refuse(parser, value, "a size such as 256m");
}

/* Here --label gives labels, where otherwise it asks for them. */
static bool take_labels(struct parser *parser)
{
    static const struct option label = {.name = "label"};
    struct text_list *given = &parser->options->reading.labels;
    parser->option = &label;
    parser->spelling = "--label";
    for (size_t i = 0; i < given->count; i++)
        if (!option_add_fleet_label(parser, given->items[i]))
            return false;
    given->count = 0;
    parser->given[GROUP_SHAPE] = parser->given_besides_label;
    return true;
}

bool parser_finish_fleet(struct parser *parser)
{
    struct options *options = parser->options;
    if (!options_ship(options))
        return !parser->given[GROUP_FLEET] ||
               error_set(parser->error, "%s is for recordings that are sent on; add --store or --push",
                         parser->given[GROUP_FLEET]);
    if (options->action)
        return error_set(parser->error,
                         "with --store and --push kiln stays to send the recordings; leave out %s",
                         options_action_name(options->action));
    if (parser->given[GROUP_OUTPUT])
        return error_set(parser->error, "with --store and --push there is no output; leave out %s",
                         parser->given[GROUP_OUTPUT]);
    if (options->fleet.push_as && !options->fleet.push)
        return error_set(parser->error, "--push-as is the format for --push; add that, or leave it out");
    if (!options->fleet.service)
        return error_set(parser->error, "the recordings need the name of their service; add --service NAME");
    options->format = "jfr";
    return take_labels(parser);
}
