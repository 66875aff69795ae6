#include "analysis/spelling.h"

#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

static void cut(char *from, size_t size)
{
    memmove(from, from + size, strlen(from + size) + 1);
}

/* perf's maps have Lorg/acme/Cart;.add, which collapsing turns into org/acme/Cart:.add. */
static bool respell_perf_java(char *text)
{
    static const char *const joints[] = {";::", ":::", ";.", ":."};
    for (size_t i = 0; i < sizeof joints / sizeof *joints; i++) {
        char *joint = strstr(text, joints[i]);
        if (!joint || strchr(text, ' '))
            continue;
        cut(joint, strlen(joints[i]) - 1);
        *joint = '.';
        cut(text, *text == 'L' && ((text[1] >= 'a' && strchr(text, '/')) || *joints[i] == ';'));
        for (char *slash = text; (slash = strchr(slash, '/'));)
            *slash = '.';
        return true;
    }
    return false;
}

/* py-spy's "work (app.py:8)" and Austin's "app.py:work:8". */
static int32_t take_line(char *text)
{
    char *colon = strrchr(text, ':');
    size_t digits = colon ? strspn(colon + 1, DIGITS) : 0;
    if (!digits || digits > 9 || colon == text || (colon[1 + digits] && strcmp(colon + 1 + digits, ")") != 0))
        return 0;
    int32_t line = (int32_t)strtol(colon + 1, NULL, 10);
    cut(colon, 1 + digits);
    return line;
}

struct spelling name_respell(struct buffer *name, bool is_text)
{
    struct spelling spelling = {0};
    buffer_text(name);
    if (name->failed || !name->size)
        return spelling;
    char *text = (char *)name->data, *at;
    /* Spring's proxy begins and ends the transaction of the method that it stands for. */
    if ((at = strstr(text, "$$SpringCGLIB.")) || (at = strstr(text, "$$EnhancerBySpringCGLIB.")))
        cut(at, strcspn(at, "."));
    if (is_text) {
        spelling.is_java = respell_perf_java(text);
        spelling.line = take_line(text);
    }
    /* .NET's Module!Class.Method(parameters). */
    char *parameters = strchr(text, '('), *module_end = strchr(text, '!');
    if (is_text && module_end && parameters > module_end + 1 &&
        !memchr(text, ':', (size_t)(parameters - text))) {
        *parameters = 0;
        cut(text, (size_t)(module_end + 1 - text));
    }
    name->size = strlen(text);
    return spelling;
}
