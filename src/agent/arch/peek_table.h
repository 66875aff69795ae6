/* The table of the loads that may fault, which each peek adds itself to. */
#pragma once

#include <stdint.h>

/* Each field is relative to its own address. */
struct peek_entry {
    int32_t load, resume;
};

/* The linker makes these for a section whose name is an identifier. */
extern const struct peek_entry peeks_begin[] __asm__("__start_kiln_peeks")
    __attribute__((visibility("hidden")));
extern const struct peek_entry peeks_end[] __asm__("__stop_kiln_peeks") __attribute__((visibility("hidden")));

/* Where to go on after a fault at `pc`, or 0 if that is no peek. */
static inline uintptr_t peek_resume(uintptr_t pc)
{
    for (const struct peek_entry *entry = peeks_begin; entry < peeks_end; entry++)
        if (pc == (uintptr_t)&entry->load + (uintptr_t)(intptr_t)entry->load)
            return (uintptr_t)&entry->resume + (uintptr_t)(intptr_t)entry->resume;
    return 0;
}
