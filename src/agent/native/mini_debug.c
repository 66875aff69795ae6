#include "agent/native/mini_debug.h"

#include "base/bulk.h"
#include "base/util.h"

#include <lzma.h>

enum {
    MAX_UNPACKED = 32 << 20,
    MAX_DECODER_MEMORY = 80 << 20, /* xz -9 asks for 65 MiB, and touches as much as it puts out */
    BLOCK = 8 << 10,
};

static void *allocate(void *context, size_t count, size_t size)
{
    (void)context;
    return __builtin_mul_overflow(count, size, &size) ? NULL : bulk_alloc(size);
}

static void release(void *context, void *block)
{
    (void)context;
    bulk_free(block);
}

/* Gives the size, or 0. */
static size_t unpack(const struct elf_file *file, const Elf64_Shdr *section, uint8_t *to)
{
    static const lzma_allocator allocator = {allocate, release, NULL};
    lzma_stream stream = {.allocator = &allocator, .avail_out = MAX_UNPACKED};
    stream.next_out = to;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);
    uint8_t block[BLOCK];
    while (status == LZMA_OK && stream.avail_out && stream.total_in < section->sh_size) {
        stream.next_in = block;
        stream.avail_in = min_u64(sizeof block, section->sh_size - stream.total_in);
        if (!elf_read(&file->bytes, section->sh_offset + stream.total_in, block, stream.avail_in))
            break;
        status = lzma_code(&stream, LZMA_RUN);
    }
    size_t size = status == LZMA_STREAM_END ? stream.total_out : 0;
    lzma_end(&stream);
    return size;
}

bool mini_debug_read(struct symbol_table *table, const struct elf_file *file, const struct library *library)
{
    const Elf64_Shdr *section = elf_section_named(file, ".gnu_debugdata");
    uint8_t *data = section ? bulk_alloc(MAX_UNPACKED) : NULL;
    struct elf_file inner;
    bool ok = data && elf_open_memory(&inner, data, unpack(file, section, data));
    if (ok) {
        ok = symbol_table_read(table, &inner, NULL, SHT_SYMTAB, library);
        elf_close(&inner);
    }
    bulk_free(data);
    return ok;
}
