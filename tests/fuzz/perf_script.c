#include "formats/perf/reader.h"
#include "reader_check.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_reader((struct input_format){.recognise = perf_script_recognise, .read = perf_script_read}, data,
                 size);
    return 0;
}
