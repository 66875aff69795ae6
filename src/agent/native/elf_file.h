/* Checked reads of an ELF file, which is untrusted and may shrink at any time: it is never mapped. */
#pragma once

#include "agent/native/image.h"

#include <elf.h>

/* Bytes of a file, or with a negative `fd` of memory that may vanish. */
struct elf_bytes {
    int fd;
    uintptr_t address;
    uint64_t size;
};

struct elf_file {
    struct elf_bytes bytes;
    uint64_t stamp; /* file_stamp, or 0 in memory */
    Elf64_Ehdr header;
    Elf64_Shdr *sections;
    size_t section_count;
    char *section_names;
    size_t section_names_size;
};

bool elf_read(const struct elf_bytes *bytes, uint64_t offset, void *to, size_t size);
/* Reads the string at `index` of a string table, cut to fit `size`. False if it is empty or unreadable. */
bool elf_read_string(const struct elf_bytes *bytes, const Elf64_Shdr *strings, uint64_t index, char *to,
                     size_t size);

/* Opens a regular file, without waiting on any other kind, and tells its stamp. -1 on failure. */
int elf_open_descriptor(const char *path, uint64_t *stamp, uint64_t *size);
/* These leave nothing to close when they fail. */
bool elf_open(struct elf_file *file, const char *path);
bool elf_open_memory(struct elf_file *file, const void *data, size_t size);
void elf_close(struct elf_file *file);

/* These give only a section that lies within the file, or NULL. */
const Elf64_Shdr *elf_section_at(const struct elf_file *file, uint64_t index);
const Elf64_Shdr *elf_section_of_type(const struct elf_file *file, uint32_t type);
const Elf64_Shdr *elf_section_named(const struct elf_file *file, const char *name);

struct build_id elf_build_id(const struct elf_file *file);
