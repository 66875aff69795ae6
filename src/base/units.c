#include "base/units.h"

#include "base/util.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct unit_name {
    const char *name;
    uint64_t size;
};

static const struct unit_name time_units[] = {
    {"d", 86400 * NS_PER_S},
    {"h", 3600 * NS_PER_S},
    {"m", 60 * NS_PER_S},
    {"s", NS_PER_S},
    {"ms", NS_PER_MS},
    {"us", NS_PER_US},
    {"ns", 1},
    {0},
};
static const struct unit_name size_units[] = {
    {"g", 1 << 30},  {"m", 1 << 20},  {"k", 1 << 10}, {"", 1}, {"gb", 1 << 30},
    {"mb", 1 << 20}, {"kb", 1 << 10}, {"b", 1},       {0},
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

static bool parse_amount(const char *text, const struct unit_name *units, uint64_t bare_unit,
                         uint64_t *amount)
{
    struct decimal number;
    const char *rest = scan_decimal(text, &number);
    if (!rest)
        return false;
    uint64_t unit = *rest ? 0 : bare_unit;
    for (; units->name; units++)
        if (is_unit(rest, units->name))
            unit = units->size;
    /* The limit leaves room to add a time to a clock. */
    unsigned __int128 value = (unsigned __int128)number.digits * unit / number.scale;
    if (!unit || value > INT64_MAX / 2)
        return false;
    *amount = (uint64_t)value;
    return true;
}

bool units_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns)
{
    return parse_amount(text, time_units, bare_unit_ns, ns);
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    return parse_amount(text, size_units, 1, bytes);
}

static struct units_text format_amount(uint64_t amount, const struct unit_name *unit, struct units_text zero)
{
    struct units_text result = zero;
    while (amount % unit->size)
        unit++;
    if (amount)
        snprintf(result.text, sizeof result.text, "%" PRIu64 "%s", amount / unit->size, unit->name);
    return result;
}

struct units_text units_format_time(uint64_t ns)
{
    return format_amount(ns, time_units, (struct units_text){"0s"});
}

struct units_text units_format_size(uint64_t bytes)
{
    return format_amount(bytes, size_units, (struct units_text){"0"});
}
