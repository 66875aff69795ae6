/* The groups and their fields are those of the Arm Architecture Reference Manual, "A64 instruction set
 * encoding". */
#include "agent/arch/aarch64_decode.h"

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (bits(word, low, count) ^ sign) - sign;
}

/* Number 31 is the stack pointer to some operands, and zero to the others. */
static uint8_t register_at(uint32_t word, unsigned low, bool may_be_sp)
{
    uint8_t number = (uint8_t)bits(word, low, 5);
    return number == A64_SP && !may_be_sp ? A64_NONE : number;
}

static void set(struct a64_instruction *in, enum a64_operation operation, uint8_t base, int64_t immediate)
{
    in->operation = operation;
    in->base = base;
    in->immediate = immediate;
}

static void with_immediate(uint32_t word, struct a64_instruction *in)
{
    unsigned group = bits(word, 23, 3), opcode = bits(word, 29, 2);
    bool sets_flags = group == 2 ? opcode & 1 : opcode == 3;
    in->target = register_at(word, 0, (group == 2 || group == 4) && !sets_flags);
    if (group < 2) {
        int64_t distance = signed_bits(word, 5, 19) * 4 + opcode;
        set(in, word >> 31 ? A64_PAGE : A64_ADDRESS, A64_NONE,
            word >> 31 ? distance * A64_PAGE_SIZE : distance);
        in->size = 8;
    } else if (group == 2) {
        int64_t amount = (int64_t)bits(word, 10, 12) << bits(word, 22, 1) * 12;
        set(in, A64_ADD, register_at(word, 5, true), opcode & 2 ? -amount : amount);
    } else if ((word & 0xfffffc00) == 0x927cec00) {
        set(in, A64_ALIGN, register_at(word, 5, false), 0);
    } else if (group == 5) {
        uint64_t value = (uint64_t)bits(word, 5, 16) << bits(word, 21, 2) * 16;
        value = opcode ? value : ~value;
        set(in, opcode == 3 ? A64_INSERT : A64_CONSTANT, A64_NONE,
            in->size == 8 ? (int64_t)value : (uint32_t)value);
    } else if ((word & 0xfffffc00) == 0x93407c00) { /* sxtw */
        set(in, A64_ADD, register_at(word, 5, false), 0);
        in->size = 4;
    }
}

static void with_registers(uint32_t word, struct a64_instruction *in)
{
    bool is_extended_sum = (word & 0x1fe00000) == 0x0b200000,
         is_comparison = (word & 0x1fe00000) == 0x1a400000;
    in->target = is_comparison ? A64_NONE : register_at(word, 0, is_extended_sum && !bits(word, 29, 1));
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
        uint8_t source = register_at(word, 16, false);
        set(in, source == A64_NONE ? A64_CONSTANT : A64_ADD, source, 0);
    } else if (is_extended_sum && bits(word, 13, 2) == 3) {
        int64_t factor = 1 << bits(word, 10, 3);
        set(in, A64_ADD_REGISTER, register_at(word, 5, true), bits(word, 30, 1) ? -factor : factor);
        in->second = register_at(word, 16, false);
    }
}

static void control(uint32_t word, struct a64_instruction *in)
{
    enum {
        ALWAYS = 14
    };
    if ((word & 0x7c000000) == 0x14000000) {
        set(in, word >> 31 ? A64_CALL : A64_JUMP, A64_NONE, signed_bits(word, 0, 26) * A64_SIZE);
    } else if ((word & 0x7c000000) == 0x34000000) { /* on zero, or on a bit */
        set(in, A64_BRANCH, A64_NONE, signed_bits(word, 5, bits(word, 25, 1) ? 14 : 19) * A64_SIZE);
    } else if (word >> 24 == 0x54) {
        set(in, bits(word, 0, 4) >= ALWAYS ? A64_JUMP : A64_BRANCH, A64_NONE,
            signed_bits(word, 5, 19) * A64_SIZE);
    } else if (word >> 24 == 0xd4) {
        in->operation = word == 0xd4000001 ? A64_SYSTEM_CALL : A64_TRAP;
    } else if (word >> 25 == 0x6b) {
        unsigned kind = bits(word, 21, 3);
        bool authenticates_link = kind == 2 && bits(word, 11, 1);
        set(in, kind <= 2 ? A64_JUMP_REGISTER + kind : A64_TRAP,
            authenticates_link ? 30 : register_at(word, 5, false), 0);
    } else if (word >> 20 == 0xd53) { /* from a system register */
        in->target = register_at(word, 0, false);
    }
}

/* `mode` is 1 where the base moves after the access, and 3 where it moves before. */
static void access_at(uint32_t word, bool loads, int64_t offset, unsigned mode, struct a64_instruction *in)
{
    set(in, loads ? A64_LOAD : A64_STORE, register_at(word, 5, true), mode == 1 ? 0 : offset);
    in->advance = mode & 1 ? (int32_t)offset : 0;
    in->target = bits(word, 26, 1) ? A64_NONE : register_at(word, 0, false);
}

static void single_access(uint32_t word, struct a64_instruction *in)
{
    bool is_vector = bits(word, 26, 1);
    unsigned opcode = bits(word, 22, 2), scale = is_vector && opcode & 2 ? 4 : word >> 30;
    bool loads = is_vector ? opcode & 1 : opcode;
    if (bits(word, 24, 1)) {
        access_at(word, loads, (int64_t)bits(word, 10, 12) << scale, 0, in);
    } else if (!bits(word, 21, 1)) {
        access_at(word, loads, signed_bits(word, 12, 9), bits(word, 10, 2), in);
    } else { /* indexed by a register, or atomic */
        access_at(word, loads || bits(word, 10, 2) != 2, 0, 0, in);
        in->base = A64_NONE;
    }
    in->size = (uint8_t)(1 << scale);
    if (scale == 3 && opcode == 2 && (bits(word, 24, 1) || !bits(word, 21, 1) || bits(word, 10, 2) == 2))
        in->target = A64_NONE; /* a prefetch */
}

/* Of a move of several vectors, only what it does to its base. */
static void vectors_access(uint32_t word, struct a64_instruction *in)
{
    static const uint8_t vectors[16] = {[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2};
    in->target = register_at(word, 5, true);
    in->second = register_at(word, 16, false);
    in->size = 8;
    if (in->second != A64_NONE)
        set(in, A64_ADD_REGISTER, in->target, 1);
    else if (!bits(word, 24, 1))
        set(in, A64_ADD, in->target, vectors[bits(word, 12, 4)] << (3 + bits(word, 30, 1)));
}

static void memory(uint32_t word, struct a64_instruction *in)
{
    bool is_vector = bits(word, 26, 1), loads = bits(word, 22, 1);
    if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        in->size = (uint8_t)(4 << (is_vector ? word >> 30 : word >> 31));
        access_at(word, loads, signed_bits(word, 15, 7) * in->size, bits(word, 23, 2), in);
        in->second = is_vector ? A64_NONE : register_at(word, 10, false);
    } else if ((word & 0x3a000000) == 0x38000000) {
        single_access(word, in);
    } else if ((word & 0x3b000000) == 0x18000000) {
        set(in, A64_LITERAL, A64_NONE, signed_bits(word, 5, 19) * A64_SIZE);
        in->target = is_vector || word >> 30 == 3 ? A64_NONE : register_at(word, 0, false);
        in->size = word >> 30 == 1 ? 8 : 4;
    } else if ((word & 0xbe800000) == 0x0c800000) {
        vectors_access(word, in);
    } else if (!is_vector && loads) { /* ordered or exclusive */
        in->target = register_at(word, 0, false);
    }
}

struct a64_instruction a64_decode(uint32_t word)
{
    struct a64_instruction in = {A64_OTHER, A64_NONE, A64_NONE, A64_NONE, word >> 31 ? 8 : 4, 0, 0};
    unsigned group = bits(word, 25, 4);
    if (word >> 16 == 0)
        in.operation = A64_TRAP;
    else if ((group & 14) == 8)
        with_immediate(word, &in);
    else if ((group & 14) == 10)
        control(word, &in);
    else if ((group & 5) == 4)
        memory(word, &in);
    else if ((group & 7) == 5)
        with_registers(word, &in);
    else if ((word & 0xffa0f800) == 0x04205000) /* adds a multiple of the vector length */
        in.target = register_at(word, 0, true);
    return in;
}
