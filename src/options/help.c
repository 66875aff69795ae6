#include "options/table.h"

#include <stdio.h>

static const char *const headings[OPTION_GROUPS] = {
    [GROUP_SAMPLING] = "What to record", [GROUP_OUTPUT] = "Output",     [GROUP_SHAPE] = "What to show",
    [GROUP_PICTURE] = "Flame graphs",    [GROUP_EVENT] = "Which event", [GROUP_GENERAL] = "General",
};

static void append_help(struct buffer *text, enum option_place place)
{
    enum option_group group = OPTION_GROUPS;
    for (const struct option *option = option_table; option < option_table + option_count; option++) {
        if (!(option->places & place) || !option->help)
            continue;
        if (option->group != group)
            buffer_printf(text, "\n%s:\n", headings[option->group]);
        group = option->group;
        int flag = place == IN_CONVERT ? option->convert_flag : option->flag;
        char usage[48];
        snprintf(usage, sizeof usage, "%c%c%c --%s %s", flag ? '-' : ' ', flag ? flag : ' ', flag ? ',' : ' ',
                 option->name, option->value ? option->value : "");
        buffer_printf(text, "  %-23s %s\n", usage, option->help);
    }
}

void options_help_command(struct buffer *text)
{
    append_help(text, IN_COMMAND);
}

void options_help_convert(struct buffer *text)
{
    append_help(text, IN_CONVERT);
}

void options_help_report(struct buffer *text)
{
    append_help(text, IN_REPORT);
}
