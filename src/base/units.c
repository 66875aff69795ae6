#include "base/units.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    uint64_t ns;
} time_units[] = {
    {"d", 86400 * NS_PER_S},
    {"h", 3600 * NS_PER_S},
    {"m", 60 * NS_PER_S},
    {"s", NS_PER_S},
    {"ms", NS_PER_MS},
    {"us", NS_PER_US},
    {"ns", 1},
};

/* The number `digits / scale`. */
struct decimal {
    uint64_t digits, scale;
};

/* Returns what follows the number, or NULL. */
static const char *scan_decimal(const char *at, struct decimal *number)
{
    bool point = false, any = false;
    *number = (struct decimal){0, 1};
    for (;; at++) {
        if (*at == '.' && !point) {
            point = true;
            continue;
        }
        if (*at < '0' || *at > '9')
            return any ? at : NULL;
        any = true;
        if (__builtin_mul_overflow(number->digits, 10, &number->digits) ||
            __builtin_add_overflow(number->digits, *at - '0', &number->digits) ||
            (point && __builtin_mul_overflow(number->scale, 10, &number->scale)))
            return NULL;
    }
}

bool units_parse_count(const char *text, uint64_t *count)
{
    struct decimal number;
    const char *rest = scan_decimal(text, &number);
    if (!rest || *rest || strchr(text, '.'))
        return false;
    *count = number.digits;
    return true;
}

bool units_parse_decimal(const char *text, double *value)
{
    struct decimal number;
    const char *rest = scan_decimal(text, &number);
    if (!rest || *rest)
        return false;
    *value = (double)number.digits / (double)number.scale;
    return true;
}

/* strcasecmp would depend on the locale. */
static bool is_unit(const char *text, const char *name)
{
    for (; *name; text++, name++)
        if ((*text | 0x20) != *name)
            return false;
    return !*text;
}

bool units_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
    struct decimal number;
    const char *rest = scan_decimal(text, &number);
    if (!rest)
        return false;
    uint64_t unit = *rest ? 0 : bare_unit_ns;
    for (size_t i = 0; i < COUNT_OF(time_units); i++)
        if (is_unit(rest, time_units[i].name))
            unit = time_units[i].ns;
    /* The limit leaves room to add a time to a clock. */
    unsigned __int128 value = (unsigned __int128)number.digits * unit / number.scale;
    if (!unit || value > INT64_MAX / 2)
        return false;
    *ns = (uint64_t)value;
    return true;
}

struct time_text units_format_time(uint64_t ns)
{
    struct time_text result = {"0s"};
    size_t i = 0;
    while (ns % time_units[i].ns)
        i++;
    if (ns)
        snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", ns / time_units[i].ns, time_units[i].name);
    return result;
}
