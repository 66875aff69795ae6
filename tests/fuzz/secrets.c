/* Other processes' command lines and other recorders' arguments. */
#include "base/secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer out = {0};
    secrets_mask_text(&out, (const char *)data, size);
    secrets_mask_arguments(&out, (const char *)data, size);
    buffer_free(&out);
    return 0;
}
