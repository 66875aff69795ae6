#include "agent/bytecode/coroutine_hook.h"

#include "agent/bytecode/class_file.h"

#define RANDOM "java/util/concurrent/ThreadLocalRandom"

static void put_methods(struct class_file *file, struct buffer *out, const char *name)
{
    uint8_t mask = (uint8_t)constant_add_field(file, name, COROUTINE_MASK),
            marks = (uint8_t)constant_add_field(file, name, COROUTINE_MARKS),
            begin = (uint8_t)constant_add_method(file, name, COROUTINE_BEGIN),
            end = (uint8_t)constant_add_method(file, name, COROUTINE_END),
            current = (uint8_t)constant_add_method(file, RANDOM, "current", "()L" RANDOM ";"),
            next = (uint8_t)constant_add_method(file, RANDOM, "nextInt", "()I"),
            hash = (uint8_t)constant_add_method(file, "java/lang/System", "identityHashCode",
                                                "(Ljava/lang/Object;)I");
    /* clang-format off */
    const uint8_t suspended[] = {
        OP_GETSTATIC, 0, mask, OP_ISTORE, 1,
        OP_INVOKESTATIC, 0, current, OP_INVOKEVIRTUAL, 0, next, OP_ILOAD, 1, OP_IAND, OP_IFNE, 0, 13,
        OP_ALOAD_0, OP_ALOAD_0, OP_INVOKESTATIC, 0, hash, OP_ILOAD, 1, OP_INVOKESTATIC, 0, begin,
        OP_RETURN};
    const uint8_t resumed[] = {
        OP_ALOAD_0, OP_INVOKESTATIC, 0, hash, OP_ISTORE, 1,
        OP_GETSTATIC, 0, marks, OP_DUP, OP_ARRAYLENGTH, OP_ICONST_1, OP_ISUB, OP_ILOAD, 1, OP_IAND, OP_BALOAD,
        OP_IFEQ, 0, 9,
        OP_ALOAD_0, OP_ILOAD, 1, OP_INVOKESTATIC, 0, end,
        OP_RETURN};
    /* clang-format on */
    put_u2(out, 4);
    hook_put_member(file, out, ACC_PRIVATE | ACC_NATIVE, COROUTINE_BEGIN, 0);
    hook_put_member(file, out, ACC_PRIVATE | ACC_NATIVE, COROUTINE_END, 0);
    hook_put_member(file, out, ACC_PUBLIC, COROUTINE_SUSPENDED, HOOK_TAKES_OBJECT, 1);
    hook_put_code(file, out, suspended, sizeof suspended, true);
    hook_put_member(file, out, ACC_PUBLIC, COROUTINE_RESUMED, HOOK_TAKES_OBJECT, 1);
    hook_put_code(file, out, resumed, sizeof resumed, true);
}

static void put_members(struct class_file *file, struct buffer *out, const char *name)
{
    put_u2(out, 2);
    hook_put_member(file, out, ACC_PRIVATE, COROUTINE_MASK, 0);
    hook_put_member(file, out, ACC_PRIVATE, COROUTINE_MARKS, 0);
    put_methods(file, out, name);
}

void coroutine_hook_write(struct buffer *out, const char *name)
{
    hook_put_class(out, name, put_members);
}
