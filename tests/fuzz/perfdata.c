/* A JVM's counters, which the command may read as root. */
#include "cli/attach/perfdata.h"
#include "cli/attach/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer counters = {.data = (uint8_t *)data, .size = size};
    int64_t number;
    perfdata_number(&counters, "n", &number);
    target_matches(perfdata_text(&counters, "t"), "a.jar");
    return 0;
}
