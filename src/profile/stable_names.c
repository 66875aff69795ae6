#include "profile/stable_names.h"

#include "base/util.h"

#include <string.h>

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define STEM(text) text, sizeof(text) - 1

/* After `stem` come `lead` and a run of `serial`, both of which are dropped. */
static const struct generated {
    const char *stem;
    size_t stem_size;
    const char *lead, *serial;
} generated[] = {
    {STEM("$$Lambda"), "$", DIGITS},
    {STEM("GeneratedMethodAccessor"), "", DIGITS},
    {STEM("GeneratedConstructorAccessor"), "", DIGITS},
    {STEM("GeneratedSerializationConstructorAccessor"), "", DIGITS},
    {STEM("$Proxy"), "", DIGITS},
    {STEM("jdk/proxy"), "", DIGITS},
    {STEM("jdk.proxy"), "", DIGITS},
    {STEM("CGLIB"), "$$", HEX},
    {STEM("ByGuice"), "$$", HEX},
    {STEM("$ByteBuddy"), "$", ALPHANUMERIC},
    {STEM("$HibernateProxy"), "$", ALPHANUMERIC},
    {STEM("$MockitoMock"), "$", ALPHANUMERIC},
    {STEM("$auxiliary"), "$", ALPHANUMERIC},
    {STEM("_$$_jvst"), "", HEX "_"},
};

/* How much of `rest` differs from run to run, given the `size` bytes of `kept` before it. */
static size_t unstable_size(const char *kept, size_t size, const char *rest)
{
    /* A hidden class: Name.0x7f.., Name/0x7f.., Name+0x7f../123 or, in JDK 8, Name/123. */
    if (size && strchr("./+", *rest) && !strncmp(rest + 1, "0x", 2) && strspn(rest + 3, HEX) >= 8)
        return 3 + strspn(rest + 3, HEX);
    if ((*rest == '/' || *rest == '.') && memchr(kept, '$', size)) {
        size_t digits = strspn(rest + 1, DIGITS);
        if (digits && rest[1 + digits] == '.')
            return 1 + digits;
    }
    if (size && *kept == '[' && !strncmp(rest, " tid=", 5) &&
        !strcmp(rest + 5 + strspn(rest + 5, DIGITS), "]"))
        return strlen(rest) - 1;
    for (const struct generated *rule = generated; size && rule < generated + COUNT_OF(generated); rule++) {
        size_t stem = rule->stem_size;
        if (stem > size || kept[size - 1] != rule->stem[stem - 1] ||
            memcmp(kept + size - stem, rule->stem, stem) != 0)
            continue;
        size_t lead = strlen(rule->lead),
               serial = strncmp(rest, rule->lead, lead) ? 0 : strspn(rest + lead, rule->serial);
        if (serial && strchr("./+$_", rest[lead + serial]))
            return lead + serial;
    }
    return 0;
}

void name_stabilise(struct buffer *name)
{
    buffer_text(name);
    if (name->failed || !name->size)
        return;
    char *text = (char *)name->data;
    size_t to = 0;
    for (const char *rest = text; *rest;) {
        size_t dropped = unstable_size(text, to, rest);
        if (dropped)
            rest += dropped;
        else
            text[to++] = *rest++;
    }
    name->size = to;
}
