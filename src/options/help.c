#include "options/table.h"

#include <stdio.h>

static const char *const headings[OPTION_GROUPS] = {
    [GROUP_SAMPLING] = "What to record",
    [GROUP_OUTPUT] = "Output",
    [GROUP_SHAPE] = "What to show",
    [GROUP_PICTURE] = "Flame graphs",
    [GROUP_EVENT] = "Which event",
    [GROUP_GENERAL] = "General",
    [GROUP_FLEET] = "Fleet",
};

static const char *const actions[ACTION_VERSION + 1] = {
    [ACTION_START] = "start profiling and return",
    [ACTION_RESUME] = "the same as start, keeping the last session's samples",
    [ACTION_STOP] = "stop and write the profile",
    [ACTION_DUMP] = "write the profile so far and go on",
    [ACTION_STATUS] = "say what is being recorded, for whom, where to and until when",
    [ACTION_METRICS] = "print the profiler's own counters",
    [ACTION_LIST] = "list the events that can be sampled",
};

const char *option_action_help(enum action action)
{
    return actions[action];
}

const char *option_heading(enum option_group group)
{
    return headings[group];
}

static void append_options(struct buffer *text, enum option_place place)
{
    enum option_group group = OPTION_GROUPS;
    for (const struct option *option = option_table; option < option_table + option_count; option++) {
        if (!(option->places & place) || !option->help)
            continue;
        if (option->group != group)
            buffer_printf(text, "\n%s:\n", headings[option->group]);
        group = option->group;
        char flag = option_flag(option, place);
        char usage[48];
        snprintf(usage, sizeof usage, "%c%c%c --%s %s", flag ? '-' : ' ', flag ? flag : ' ', flag ? ',' : ' ',
                 option->name, option->value ? option->value : "");
        buffer_printf(text, "  %-23s %s\n", usage, option->help);
    }
}

void options_help(struct buffer *text, enum option_place place)
{
    if (place == IN_COMMAND) {
        buffer_append_text(text, "\nActions (with none: start, wait for -d, stop):\n");
        for (enum action action = ACTION_START; actions[action]; action++)
            buffer_printf(text, "  %-23s %s\n", options_action_name(action), actions[action]);
    }
    append_options(text, place);
}
