#include "commands/patterns.h"

#include "profile/names.h"

#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pattern {
    const char *text;
    pcre2_code *code; /* NULL for a glob */
    pcre2_match_data *match;
    bool whole, tried, matched, undecided;
};

static bool compile(struct pattern *pattern, const char *text, bool whole)
{
    int cause;
    PCRE2_SIZE offset;
    pattern->text = text;
    pattern->whole = whole;
    pattern->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED,
                                  (whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0) | PCRE2_UTF | PCRE2_DOTALL,
                                  &cause, &offset, NULL);
    if (!pattern->code)
        return cause != PCRE2_ERROR_HEAP_FAILED;
    /* Where executable memory is denied, it is interpreted. */
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    pattern->match = pcre2_match_data_create(1, NULL);
    return pattern->match;
}

bool patterns_compile(struct patterns *patterns, const struct view_options *options, struct error *error)
{
    const struct text_list *include = &options->include, *exclude = &options->exclude;
    *patterns = (struct patterns){calloc(include->count + exclude->count + 1, sizeof(struct pattern)), 0};
    bool compiled = patterns->items;
    for (size_t i = 0; compiled && i < include->count; i++)
        compiled = compile(&patterns->items[patterns->count++], include->items[i], true);
    for (size_t i = 0; compiled && i < exclude->count; i++)
        compiled = compile(&patterns->items[patterns->count++], exclude->items[i], true);
    if (compiled && options->highlight)
        compiled = compile(&patterns->items[patterns->count++], options->highlight, false);
    return compiled || error_set(error, "out of memory while reading the patterns");
}

static bool regex_matches(struct pattern *pattern, const char *name)
{
    if (pattern->undecided)
        return false;
    PCRE2_SPTR subject = (PCRE2_SPTR)name;
    size_t size = strlen(name);
    int result = pcre2_match(pattern->code, subject, size, 0, 0, pattern->match, NULL);
    if (result == PCRE2_ERROR_JIT_STACKLIMIT)
        result = pcre2_match(pattern->code, subject, size, 0, PCRE2_NO_JIT, pattern->match, NULL);
    pattern->undecided = result < 0 && result != PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

static bool matches(void *context, size_t index, const char *name)
{
    struct pattern *pattern = &((struct patterns *)context)->items[index];
    bool matched = pattern->code ? regex_matches(pattern, name) : glob_matches(pattern->text, name);
    pattern->tried = true;
    pattern->matched |= matched;
    return matched;
}

struct matcher patterns_matcher(struct patterns *patterns)
{
    return (struct matcher){matches, patterns};
}

bool patterns_review(const struct patterns *patterns, struct buffer *caveats, struct error *error)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const struct pattern *pattern = &patterns->items[i];
        if (pattern->undecided)
            return error_set(error, "'%.300s' takes too long to match; write it without nested repetition",
                             pattern->text);
        if (!pattern->tried || pattern->matched)
            continue;
        size_t start = caveats->size;
        buffer_printf(caveats, "'%s' matches no %sframe, as a %s", pattern->text,
                      pattern->whole || !pattern->code ? "whole " : "",
                      pattern->code ? "regular expression, in which .* is any text" : "glob");
        name_flatten(caveats, start);
        buffer_append_byte(caveats, '\n');
    }
    return true;
}

void patterns_free(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++) {
        pcre2_match_data_free(patterns->items[i].match);
        pcre2_code_free(patterns->items[i].code);
    }
    free(patterns->items);
    *patterns = (struct patterns){0};
}
