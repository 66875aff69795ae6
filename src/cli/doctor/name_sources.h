/* Where an ELF file says that its functions' names are. The file is untrusted. */
#pragma once

#include <stdbool.h>

struct name_sources {
    bool symbol_table, mini_debug_info;
    char build_id[65];    /* in hexadecimal, or "" */
    char debug_link[256]; /* a file's name with no folder, or "" */
};

/* False if it is no 64-bit ELF file. */
bool name_sources_read(struct name_sources *sources, int fd);
