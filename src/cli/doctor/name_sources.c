#include "cli/doctor/name_sources.h"

#include "base/io.h"
#include "base/util.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

static bool read_at(int fd, void *into, size_t size, uint64_t offset)
{
    return offset <= INT64_MAX - size && pread_all(fd, into, size, (off_t)offset);
}

/* Leaves "" where there is none. */
static void read_text(int fd, const Elf64_Shdr *section, uint64_t at, char *into, size_t size)
{
    size_t length = at < section->sh_size ? min_u64(size - 1, section->sh_size - at) : 0;
    into[read_at(fd, into, length, section->sh_offset + at) ? length : 0] = 0;
}

static void read_build_id(int fd, const Elf64_Shdr *section, struct name_sources *sources)
{
    struct {
        Elf64_Nhdr header;
        char owner[4];
        uint8_t bytes[(sizeof sources->build_id - 1) / 2];
    } note = {0};
    if (!read_at(fd, &note, min_u64(sizeof note, section->sh_size), section->sh_offset) ||
        note.header.n_type != NT_GNU_BUILD_ID || note.header.n_descsz > sizeof note.bytes)
        return;
    for (size_t i = 0; i < note.header.n_descsz; i++)
        snprintf(sources->build_id + 2 * i, 3, "%02x", note.bytes[i]);
}

bool name_sources_read(struct name_sources *sources, int fd)
{
    Elf64_Ehdr header;
    Elf64_Shdr names, section;
    *sources = (struct name_sources){0};
    if (!read_at(fd, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shentsize != sizeof section ||
        !read_at(fd, &names, sizeof names, header.e_shoff + header.e_shstrndx * sizeof section))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        char name[24];
        if (!read_at(fd, &section, sizeof section, header.e_shoff + i * sizeof section))
            return false;
        read_text(fd, &names, section.sh_name, name, sizeof name);
        sources->symbol_table |= section.sh_type == SHT_SYMTAB;
        sources->mini_debug_info |= !strcmp(name, ".gnu_debugdata");
        if (!strcmp(name, ".note.gnu.build-id"))
            read_build_id(fd, &section, sources);
        if (!strcmp(name, ".gnu_debuglink"))
            read_text(fd, &section, 0, sources->debug_link, sizeof sources->debug_link);
    }
    if (strchr(sources->debug_link, '/'))
        *sources->debug_link = 0;
    return true;
}
