#include "commands/convert_times.h"

#include "base/units.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* September 2001 as a date, and 31 years as a length. */
#define LEAST_ABSOLUTE_NS (1000000000 * NS_PER_S)

struct written_time {
    struct tm fields;
    uint64_t fraction_ns;
    bool has_date, has_zone;
    long zone_s; /* east of Greenwich */
};

/* Takes hh:mm[:ss[.fff]] and then perhaps Z or an offset. */
static bool parse_clock(struct written_time *time, const char *text)
{
    const char *rest = strptime(text, "%H:%M", &time->fields);
    if (rest && *rest == ':') {
        rest = strptime(rest, ":%S", &time->fields);
        if (rest && *rest == '.' && rest[1] >= '0' && rest[1] <= '9')
            for (uint64_t unit = NS_PER_S / 10; *++rest >= '0' && *rest <= '9'; unit /= 10)
                time->fraction_ns += unit * (uint64_t)(*rest - '0');
    }
    if (rest && *rest && time->has_date) {
        struct tm zone = {0};
        rest = strptime(rest, "%z", &zone);
        time->has_zone = true;
        time->zone_s = zone.tm_gmtoff;
    }
    return rest && !*rest;
}

static bool parse_written(struct written_time *time, const char *text)
{
    *time = (struct written_time){0};
    if (moment_needs_date(text))
        return parse_clock(time, text);
    const char *rest = strptime(text, "%Y-%m-%d", &time->fields);
    time->has_date = true;
    return rest && (!*rest || ((*rest == 'T' || *rest == ' ') && parse_clock(time, rest + 1)));
}

/* Gives -1 for a day that the month does not have. */
static time_t on_its_date(struct written_time time)
{
    int day = time.fields.tm_mday;
    time.fields.tm_isdst = -1;
    time_t seconds = time.has_zone ? timegm(&time.fields) - time.zone_s : mktime(&time.fields);
    return time.fields.tm_mday == day ? seconds : -1;
}

static time_t on_nearest_day(struct tm clock, time_t near)
{
    time_t best = -1;
    for (int days = -1; days <= 1; days++) {
        struct tm day;
        if (!localtime_r(&near, &day))
            return -1;
        clock.tm_year = day.tm_year;
        clock.tm_mon = day.tm_mon;
        clock.tm_mday = day.tm_mday + days;
        clock.tm_isdst = -1;
        day = clock;
        time_t seconds = mktime(&day);
        if (best < 0 || labs(seconds - near) < labs(best - near))
            best = seconds;
    }
    return best;
}

static bool parse_calendar(uint64_t *ns, const char *text, uint64_t near_ns)
{
    struct written_time time;
    if (!parse_written(&time, text))
        return false;
    time_t seconds =
        time.has_date ? on_its_date(time) : on_nearest_day(time.fields, (time_t)(near_ns / NS_PER_S));
    *ns = (uint64_t)seconds * NS_PER_S + time.fraction_ns;
    return seconds >= 0 && (uint64_t)seconds < UINT64_MAX / NS_PER_S;
}

bool moment_needs_date(const char *text)
{
    return text && text[strspn(text, "0123456789")] == ':';
}

bool moment_parse(struct moment *moment, const char *flag, const char *text, uint64_t near_ns,
                  struct error *error)
{
    *moment = (struct moment){0};
    if (!text)
        return true;
    bool negative = *text == '-';
    if (units_parse_time(text + negative, NS_PER_MS, &moment->ns))
        moment->anchor = negative                         ? MOMENT_BEFORE_END
                         : moment->ns < LEAST_ABSOLUTE_NS ? MOMENT_AFTER_START
                                                          : MOMENT_ABSOLUTE;
    else if (parse_calendar(&moment->ns, text, near_ns))
        moment->anchor = MOMENT_ABSOLUTE;
    else
        return error_set(error,
                         "%s cannot be '%.100s'; give a time after the start (500, 10s) or before the end "
                         "(-10s), ms since 1970, hh:mm:ss or yyyy-MM-ddThh:mm:ss",
                         flag, text);
    return true;
}
