#include "cli/doctor/checkup.h"

#include "base/io.h"
#include "base/util.h"
#include "commands/messages.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void set_line(struct error *line, const char *format, va_list arguments)
{
    vsnprintf(line->text, sizeof line->text, format, arguments);
    message_clean(line->text, strlen(line->text), "");
}

void checkup_note(struct checkup *checkup, const char *name, enum health health, const char *format, ...)
{
    if (checkup->count == COUNT_OF(checkup->checks))
        abort();
    struct check *check = &checkup->checks[checkup->count++];
    *check = (struct check){.name = name, .health = health};
    va_list arguments;
    va_start(arguments, format);
    set_line(&check->found, format, arguments);
    va_end(arguments);
}

void checkup_fix(struct checkup *checkup, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_line(&checkup->checks[checkup->count - 1].fix, format, arguments);
    va_end(arguments);
}

uint64_t checkup_capabilities(const struct process *process)
{
    /* Only the first namespace maps every user. A kernel without namespaces has no such file. */
    struct buffer map = {0};
    bool is_first = !process_read(process, "uid_map", &map) || strstr(buffer_text(&map), " 4294967295\n");
    buffer_free(&map);
    return is_first ? process->capabilities : 0;
}

long checkup_setting(const char *name, long otherwise)
{
    char path[64];
    struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    long value = read_file(path, &text, 64) && text.size ? strtol(buffer_text(&text), NULL, 10) : otherwise;
    buffer_free(&text);
    return value;
}
