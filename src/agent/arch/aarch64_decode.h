/* What one aarch64 instruction does to the general registers and to the flow of control. It depends on
 * nothing, so it runs on any processor. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    A64_SIZE = 4,
    A64_PAGE_SIZE = 4096, /* to an instruction, whatever the kernel's is */
    A64_SP = 31,
    A64_NONE = 32, /* the zero register, a vector register, or no operand */
};

#define A64_NOP 0xd503201fU
#define A64_LANDING_PAD 0xd503245fU /* bti c */

enum a64_operation {
    A64_OTHER,        /* writes `target`, if there is one, with a value that is not modelled */
    A64_ADD,          /* target = base + immediate, as is a move between registers */
    A64_ADD_REGISTER, /* target = base + second * immediate */
    A64_ALIGN,        /* target = base & -16 */
    A64_CONSTANT,     /* target = immediate */
    A64_INSERT,       /* replaces 16 bits of target */
    A64_ADDRESS,      /* target = pc + immediate */
    A64_PAGE,         /* target = pc's 4 KiB page + immediate */
    A64_LITERAL,      /* target = what is at pc + immediate */
    A64_LOAD,         /* target, and then second, are at base + immediate; base then grows by `advance` */
    A64_STORE,
    A64_JUMP, /* these three to pc + immediate */
    A64_BRANCH,
    A64_CALL,
    A64_JUMP_REGISTER, /* these three to base */
    A64_CALL_REGISTER,
    A64_RETURN,
    A64_SYSTEM_CALL,
    A64_TRAP,
};

struct a64_instruction {
    uint8_t operation;
    uint8_t target, second, base;
    uint8_t size; /* of a general register's value that is moved, in bytes */
    int32_t advance;
    int64_t immediate;
};

struct a64_instruction a64_decode(uint32_t word);

/* What an A64_PAGE at `pc` gives. */
static inline uint64_t a64_page(uint64_t pc, const struct a64_instruction *in)
{
    return pc - pc % A64_PAGE_SIZE + (uint64_t)in->immediate;
}
