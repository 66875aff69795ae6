/* Java methods to count (-e Class.method) and to time (--trace). */
#include "options/table.h"

#include "base/units.h"

#include <string.h>

#define METHOD_FORM "a method, as java.util.Properties.getProperty or my.Service.handle*"

bool option_is_method(const char *name, size_t length)
{
    const char *signature = memchr(name, '(', length);
    length = signature ? (size_t)(signature - name) : length;
    return memchr(name, '.', length) && !memchr(name, ':', length) && !memchr(name, '/', length);
}

/* Gives the offset. The text has room, as add_rule has checked. */
static uint16_t keep(struct method_rules *rules, const char *text, size_t length, const char *suffix)
{
    uint16_t at = rules->text_size;
    memcpy(rules->text + at, text, length);
    memcpy(rules->text + at + length, suffix, strlen(suffix) + 1);
    rules->text_size += length + strlen(suffix) + 1;
    return at;
}

static bool add_rule(struct parser *parser, const char *pattern, struct method_rule rule)
{
    struct method_rules *rules = &parser->options->sampling.methods;
    size_t length = strlen(pattern), names = strcspn(pattern, "(");
    const char *dot = memrchr(pattern, '.', names), *signature = pattern + names;
    if (!dot || dot == pattern || dot + 1 == signature || strpbrk(pattern, " ,:") ||
        (*signature && !strpbrk(signature, ")*")))
        return parser_refuse(parser, pattern, METHOD_FORM ", with any signature as (ILjava/lang/String;)V");
    if (rules->count == OPTIONS_MOST_METHODS || rules->text_size + 2 * length + 5 > sizeof rules->text)
        return error_set(parser->error,
                         "too many Java methods are named; give at most %d, and use * for more",
                         OPTIONS_MOST_METHODS);
    rule.pattern = keep(rules, pattern, length, "");
    rule.holder = keep(rules, pattern, (size_t)(dot - pattern), "");
    rule.name = keep(rules, dot + 1, (size_t)(signature - dot - 1), "");
    rule.signature = keep(rules, signature, length - names, pattern[length - 1] == ')' ? "*" : "");
    rules->all[rules->count++] = rule;
    rules->counts |= !rule.times;
    rules->times |= rule.times;
    return true;
}

bool option_add_method(struct parser *parser, const char *name, size_t length)
{
    const char *pattern = parser_keep(parser, name, length);
    return pattern && add_rule(parser, pattern, (struct method_rule){0});
}

bool option_set_trace(struct parser *parser, const char *value)
{
    struct method_rule rule = {.times = true};
    const char *colon = strrchr(value, ':');
    if (colon && !units_parse_time(colon + 1, 1, &rule.threshold_ns))
        return parser_refuse(parser, value, METHOD_FORM ", and after any colon a time such as 50ms");
    if (rule.threshold_ns > INT64_MAX)
        rule.threshold_ns = INT64_MAX;
    const char *pattern = parser_keep(parser, value, colon ? (size_t)(colon - value) : strlen(value));
    return pattern && add_rule(parser, pattern, rule);
}

bool option_set_call_interval(struct parser *parser, const char *value)
{
    uint64_t *interval = &parser->options->sampling.methods.interval;
    return (units_parse_size(value, interval) && *interval <= INT32_MAX) ||
           parser_refuse(parser, value, "a number of calls, such as 1000");
}
