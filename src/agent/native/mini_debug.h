/* MiniDebugInfo: an xz-compressed ELF file in .gnu_debugdata, with the symbols that .dynsym lacks. */
#pragma once

#include "agent/native/symbol_table.h"

bool mini_debug_read(struct symbol_table *table, const struct elf_file *file, const struct library *library);
