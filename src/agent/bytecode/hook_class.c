/* The class that rewritten methods call. It has no state, and calls only native methods, which cannot be
 * rewritten: so it never recurses. In Java it would read:
 *
 *     public static native void count(int token);
 *     private static native void record(long start, long duration, int token);
 *     public static long enter() { return System.nanoTime(); }
 *     public static void exit(long start, long threshold, int token) {
 *         long duration = System.nanoTime() - start;
 *         if (duration >= threshold)
 *             record(start, duration, token);
 *     }
 */
#include "agent/bytecode/class_file.h"

#include <string.h>

enum {
    JAVA_8 = 52,
    ACC_SUPER = 0x20,
    ACC_SYNTHETIC = 0x1000,
    /* exit's locals, and the most that either method has of them or on its stack */
    START = 0,
    THRESHOLD = 2,
    TOKEN = 4,
    DURATION = 5,
    SLOTS = 7
};

void hook_put_member(struct class_file *file, struct buffer *out, uint16_t access, const char *name,
                     const char *descriptor, uint16_t attributes)
{
    put_u2(out, ACC_STATIC | access);
    put_u2(out, constant_add_text(file, name));
    put_u2(out, constant_add_text(file, descriptor));
    put_u2(out, attributes);
}

void hook_put_code(struct class_file *file, struct buffer *out, const uint8_t *code, uint8_t size, bool jumps)
{
    size_t place = attribute_begin(out, constant_add_text(file, "Code"));
    put_u2(out, SLOTS);
    put_u2(out, SLOTS);
    put_number(out, size, 4);
    buffer_append(out, code, size);
    put_u2(out, 0); /* handlers */
    put_u2(out, jumps);
    if (jumps) {
        size_t map = attribute_begin(out, constant_add_text(file, "StackMapTable"));
        put_u2(out, 1);
        buffer_append_byte(out, size - 1); /* the same frame as at the start */
        attribute_end(out, map);
    }
    attribute_end(out, place);
}

static void put_own_members(struct class_file *file, struct buffer *out, const char *name)
{
    uint8_t clock = (uint8_t)constant_add_method(file, "java/lang/System", "nanoTime", "()J");
    uint8_t record = (uint8_t)constant_add_method(file, name, HOOK_RECORD);
    /* clang-format off */
    const uint8_t enter[] = {OP_INVOKESTATIC, 0, clock, OP_LRETURN};
    const uint8_t leave[] = {
        OP_INVOKESTATIC, 0, clock, OP_LLOAD, START, OP_LSUB, OP_LSTORE, DURATION,
        OP_LLOAD, DURATION, OP_LLOAD, THRESHOLD, OP_LCMP, OP_IFLT, 0, 12,
        OP_LLOAD, START, OP_LLOAD, DURATION, OP_ILOAD, TOKEN, OP_INVOKESTATIC, 0, record,
        OP_RETURN};
    /* clang-format on */
    put_u2(out, 0); /* fields */
    put_u2(out, 4);
    hook_put_member(file, out, ACC_PUBLIC | ACC_NATIVE, HOOK_COUNT, 0);
    hook_put_member(file, out, ACC_PRIVATE | ACC_NATIVE, HOOK_RECORD, 0);
    hook_put_member(file, out, ACC_PUBLIC, HOOK_ENTER, 1);
    hook_put_code(file, out, enter, sizeof enter, false);
    hook_put_member(file, out, ACC_PUBLIC, HOOK_EXIT, 1);
    hook_put_code(file, out, leave, sizeof leave, true);
}

void hook_put_class(struct buffer *out, const char *name,
                    void (*put_members)(struct class_file *file, struct buffer *out, const char *name))
{
    static const char object[] = "java/lang/Object";
    struct class_file file = {.next_constant = 1};
    struct buffer rest = {0};
    put_u2(&rest, ACC_PUBLIC | ACC_FINAL | ACC_SUPER | ACC_SYNTHETIC);
    put_u2(&rest, constant_add_class(&file, name, strlen(name)));
    put_u2(&rest, constant_add_class(&file, object, sizeof object - 1));
    put_u2(&rest, 0); /* interfaces */
    put_members(&file, &rest, name);
    put_u2(&rest, 0); /* attributes */

    put_number(out, CLASS_MAGIC, 4);
    put_number(out, JAVA_8, 4);
    put_u2(out, file.next_constant);
    out->failed |= rest.failed || file.in.cause;
    if (!out->failed) {
        buffer_append(out, file.added.data, file.added.size);
        buffer_append(out, rest.data, rest.size);
    }
    buffer_free(&rest);
    class_close(&file);
}

void hook_class_write(struct buffer *out, const char *name)
{
    hook_put_class(out, name, put_own_members);
}
