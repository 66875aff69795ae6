/* --begin, --end, --nostop and --ttsp. */
#include "options/table.h"

#include <string.h>

bool option_set_function(struct parser *parser, const char *value)
{
    if (strlen(value) >= OPTIONS_FUNCTION_SIZE)
        return parser_refuse(parser, value, "a name of under 256 bytes; end a longer one early with *");
    memcpy(parser_field(parser), value, strlen(value) + 1);
    return true;
}

bool parser_finish_windows(struct parser *parser)
{
    struct window_options *windows = &parser->options->sampling.windows;
    bool named = *windows->begin || *windows->end;
    if (windows->ttsp && named)
        return error_set(parser->error, "ttsp has its own begin and end; leave out ttsp, or those two");
    windows->nostop |=
        windows->ttsp && parser->options->sampling.all; /* it would leave next to nothing of the rest */
    if (windows->ttsp && !windows->ttsp_interval_ns)
        windows->ttsp_interval_ns = OPTIONS_TTSP_INTERVAL_NS;
    if (options_have_windows(&parser->options->sampling) && parser->options->sampling.lock.on)
        return parser_warn(parser, "waits for locks are recorded outside the windows too");
    return !windows->nostop || windows->ttsp || named ||
           parser_warn(parser, "nostop has no effect without begin, end or ttsp");
}
