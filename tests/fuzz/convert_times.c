/* Any text gives a moment or a one-line error. The first eight bytes say when the recording was made. */
#include "commands/convert_times.h"
#include "reader_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint64_t near_ns;
    if (size < sizeof near_ns)
        return 0;
    memcpy(&near_ns, data, sizeof near_ns);
    char *text = strndup((const char *)data + sizeof near_ns, size - sizeof near_ns);
    require(text);
    struct moment moment, other;
    struct error error;
    bool parsed = moment_parse(&moment, "--from", text, near_ns, &error);
    if (parsed)
        require(moment.anchor && (moment.anchor == MOMENT_BEFORE_END) == (*text == '-'));
    else
        require(strstr(error.text, "--from cannot be") && !strchr(error.text, '\n'));
    /* The command looks for the recording's date only where moment_needs_date asks for it. */
    if (!moment_needs_date(text))
        require(moment_parse(&other, "--from", text, 0, &error) == parsed &&
                (!parsed || (other.anchor == moment.anchor && other.ns == moment.ns)));
    free(text);
    return 0;
}
