/* The class that Kotlin's probes call. In Java it would read:
 *
 *     static int mask;
 *     static byte[] marks;
 *     private static native void begin(Object frame, int hash, int mask);
 *     private static native void end(Object frame, int hash);
 *     public static void suspended(Object frame) {
 *         int now = mask;
 *         if ((ThreadLocalRandom.current().nextInt() & now) == 0)
 *             begin(frame, System.identityHashCode(frame), now);
 *     }
 *     public static void resumed(Object frame) {
 *         int hash = System.identityHashCode(frame);
 *         if (marks[hash & (marks.length - 1)] != 0)
 *             end(frame, hash);
 *     }
 */
#pragma once

#include "base/buffer.h"

#define COROUTINE_MASK "mask", "I"
#define COROUTINE_MARKS "marks", "[B"
#define COROUTINE_BEGIN "begin", "(Ljava/lang/Object;II)V"
#define COROUTINE_END "end", "(Ljava/lang/Object;I)V"
#define COROUTINE_SUSPENDED "suspended"
#define COROUTINE_RESUMED "resumed"

void coroutine_hook_write(struct buffer *out, const char *name);
