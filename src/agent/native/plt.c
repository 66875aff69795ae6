#include "agent/native/plt.h"

#include "agent/arch/aarch64_decode.h"
#include "base/util.h"

#include <string.h>

enum {
    BATCH = 256,
    MAX_RELOCATIONS = 1 << 16,
};

static const char *const stub_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

#if defined(__x86_64__)
enum {
    RELOCATION_INDIRECT = R_X86_64_IRELATIVE,
    STUB_BYTES = 16,
    SHORT_STUB_BYTES = 8,
};

/* The slot that a stub jumps through, or 0: [endbr64] [bnd] jmp *slot(%rip). */
static uint64_t decode_stub(const uint8_t code[STUB_BYTES], uint64_t address)
{
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;
    at += code[at] == 0xf2;
    if (code[at] != 0xff || code[at + 1] != 0x25)
        return 0;
    int32_t distance;
    memcpy(&distance, code + at + 2, sizeof distance);
    return address + at + 2 + sizeof distance + (uint64_t)(int64_t)distance;
}

static uint64_t stub_slot(const struct elf_file *file, const Elf64_Shdr *section, uint64_t address)
{
    /* Older linkers leave the entry size out, but align .plt.got by it. */
    uint64_t unit = section->sh_entsize ? section->sh_entsize : section->sh_addralign;
    size_t size = unit == SHORT_STUB_BYTES ? SHORT_STUB_BYTES : STUB_BYTES;
    uint64_t stub = (address - section->sh_addr) / size * size;
    uint8_t code[STUB_BYTES] = {0};
    if (elf_read(&file->bytes, section->sh_offset + stub, code, size))
        return decode_stub(code, section->sh_addr + stub);
    return 0;
}
#else
enum {
    RELOCATION_INDIRECT = R_AARCH64_IRELATIVE,
    MOST_STUB_WORDS = 6,
};

/* The slot that a stub jumps through, or 0: [bti c] adrp x16; ldr x17, [x16, slot]; add; [autia1716] br x17.
 * Linkers do not say which of those it has, so its start is sought. */
static uint64_t stub_slot(const struct elf_file *file, const Elf64_Shdr *section, uint64_t address)
{
    uint64_t offset = (address - section->sh_addr) / A64_SIZE * A64_SIZE;
    for (unsigned back = 0; back < MOST_STUB_WORDS && offset < section->sh_size; back++, offset -= A64_SIZE) {
        uint32_t code[3];
        if (!elf_read(&file->bytes, section->sh_offset + offset, code, sizeof code))
            return 0;
        size_t first = code[0] == A64_LANDING_PAD;
        struct a64_instruction page = a64_decode(code[first]), load = a64_decode(code[first + 1]);
        if (page.operation == A64_PAGE && load.operation == A64_LOAD)
            return a64_page(section->sh_addr + offset + first * A64_SIZE, &page) + (uint64_t)load.immediate;
    }
    return 0;
}
#endif

struct plt_range plt_range(const struct elf_file *file)
{
    struct plt_range range = {UINT64_MAX, 0};
    for (size_t i = 0; i < COUNT_OF(stub_sections); i++) {
        const Elf64_Shdr *section = elf_section_named(file, stub_sections[i]);
        if (section) {
            range.begin = min_u64(range.begin, section->sh_addr);
            range.end = max_u64(range.end, section->sh_addr + section->sh_size);
        }
    }
    return range;
}

static uint64_t find_slot(const struct elf_file *file, uint64_t address)
{
    for (size_t i = 0; i < COUNT_OF(stub_sections); i++) {
        const Elf64_Shdr *section = elf_section_named(file, stub_sections[i]);
        if (section && address - section->sh_addr < section->sh_size)
            return stub_slot(file, section, address);
    }
    return 0;
}

/* From the end: linkers put first the relative relocations, of which libjvm.so has 100,000. */
static bool find_relocation(const struct elf_file *file, const Elf64_Shdr *section, uint64_t slot,
                            Elf64_Rela *found)
{
    Elf64_Rela batch[BATCH];
    uint64_t total = section->sh_size / sizeof *batch;
    for (uint64_t left = total; left && total - left < MAX_RELOCATIONS;) {
        size_t count = min_u64(left, BATCH);
        left -= count;
        if (!elf_read(&file->bytes, section->sh_offset + left * sizeof *batch, batch, count * sizeof *batch))
            return false;
        for (size_t i = 0; i < count; i++) {
            if (batch[i].r_offset == slot) {
                *found = batch[i];
                return true;
            }
        }
    }
    return false;
}

static bool read_target(const struct elf_file *file, const Elf64_Shdr *section, const Elf64_Rela *relocation,
                        struct plt_target *target)
{
    if (ELF64_R_TYPE(relocation->r_info) == RELOCATION_INDIRECT) {
        target->name[0] = 0;
        target->resolver = (uint64_t)relocation->r_addend;
        return true;
    }
    const Elf64_Shdr *symbols = elf_section_at(file, section->sh_link);
    const Elf64_Shdr *strings = symbols ? elf_section_at(file, symbols->sh_link) : NULL;
    Elf64_Sym symbol;
    uint64_t index = ELF64_R_SYM(relocation->r_info);
    return strings && index < symbols->sh_size / sizeof symbol &&
           elf_read(&file->bytes, symbols->sh_offset + index * sizeof symbol, &symbol, sizeof symbol) &&
           elf_read_string(&file->bytes, strings, symbol.st_name, target->name, sizeof target->name);
}

bool plt_find(const struct elf_file *file, uint64_t address, struct plt_target *target)
{
    static const char *const relocation_sections[] = {".rela.plt", ".rela.dyn"};
    uint64_t slot = find_slot(file, address);
    for (size_t i = 0; slot && i < COUNT_OF(relocation_sections); i++) {
        const Elf64_Shdr *section = elf_section_named(file, relocation_sections[i]);
        Elf64_Rela relocation;
        if (section && find_relocation(file, section, slot, &relocation))
            return read_target(file, section, &relocation, target);
    }
    return false;
}
