/* Every reader of ELF files, over one in memory. The libraries in build/tests/native-fixtures are good seeds.
 */
#include "agent/native/mini_debug.h"
#include "agent/native/plt.h"

static void search(struct symbol_table *table)
{
    struct open_tables open = {0};
    char name[MAX_SYMBOL_NAME];
    for (size_t i = 0; i < table->index.count && i < 64; i++)
        symbol_table_find(table, &open, table->index.symbols[i].start + i % 2, 0, name);
    symbol_table_free(table, &open);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct library library = {.end = 1 << 24};
    struct elf_file file;
    if (!elf_open_memory(&file, data, size))
        return 0;
    elf_build_id(&file);
    struct symbol_table table = {0};
    if (symbol_table_read(&table, &file, NULL, SHT_SYMTAB, &library))
        search(&table);
    if (symbol_table_read(&table, &file, NULL, SHT_DYNSYM, &library))
        search(&table);
    if (mini_debug_read(&table, &file, &library))
        search(&table);
    struct plt_range range = plt_range(&file);
    struct plt_target target;
    for (uint64_t offset = 0; offset < 128; offset += 8)
        plt_find(&file, range.begin + offset, &target);
    elf_close(&file);
    return 0;
}
