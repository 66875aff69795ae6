#include "agent/arch/references.h"

#include <string.h>

uintptr_t references_next(uintptr_t from, uintptr_t end, uintptr_t variable)
{
    enum {
        MODRM_MODE = 0xc7,
        RELATIVE = 0x05
    };
    int32_t displacement;
    for (uintptr_t at = from + 1; at + sizeof displacement <= end; at++) {
        memcpy(&displacement, (const void *)at, sizeof displacement);
        if (at + sizeof displacement + (uintptr_t)displacement == variable &&
            (*(const uint8_t *)(at - 1) & MODRM_MODE) == RELATIVE)
            return at;
    }
    return 0;
}
