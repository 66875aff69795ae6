#include "agent/sources/lock/monitor.h"

#include "agent/sources/lock/java_locks.h"

#include <string.h>

enum {
    WORD = sizeof(uintptr_t),
    MOST_LOCK_STACK_BYTES = 64 * WORD
};

uintptr_t monitor_owner_field(const struct layout *layout, uintptr_t monitor)
{
    return monitor && layout->monitor.owner != ABSENT ? monitor + layout->monitor.owner : 0;
}

/* Later JDKs hold a handle in place of the object. The tables show that only by the lack of a free list. */
static uintptr_t object_of(const struct layout *layout, uintptr_t monitor)
{
    uintptr_t value = layout->monitor.object == ABSENT ? 0 : peek64(monitor + layout->monitor.object);
    return value && layout->monitor.free_list == ABSENT ? peek64(value) : value;
}

/* Generational ZGC keeps an address above its colour, whose one set bit of these four says how far. */
static uintptr_t without_colour(uintptr_t pointer)
{
    enum {
        REMAPPED_SHIFT = 12,
        REMAPPED_MASK = 15
    };
    return pointer >> (REMAPPED_SHIFT + __builtin_ffs((int)(pointer >> REMAPPED_SHIFT & REMAPPED_MASK)));
}

static bool has_on_stack(const struct layout *layout, uintptr_t java_thread, uintptr_t address)
{
    return layout->thread.stack_base != ABSENT && layout->thread.stack_size != ABSENT &&
           peek64(java_thread + layout->thread.stack_base) - address - 1 <
               peek64(java_thread + layout->thread.stack_size);
}

static bool has_on_lock_stack(const struct layout *layout, uintptr_t java_thread, uintptr_t object)
{
    if (layout->thread.lock_stack == ABSENT || layout->lock_stack.top == ABSENT ||
        layout->lock_stack.base == ABSENT || !object)
        return false;
    uintptr_t stack = java_thread + layout->thread.lock_stack, at = stack + layout->lock_stack.base;
    uintptr_t end = min_u64(java_thread + peek32(stack + layout->lock_stack.top), at + MOST_LOCK_STACK_BYTES);
    for (; at < end; at += WORD)
        if (peek64(at) == object || peek64(at) == without_colour(object))
            return true;
    return false;
}

/* The owner is a JavaThread, or an address on its stack; from JDK 24 on, a Java thread's id. */
static bool is_owner(const struct layout *layout, uintptr_t java_thread, uintptr_t monitor, uintptr_t owner)
{
    if (owner == MONITOR_ANONYMOUS_OWNER)
        return has_on_lock_stack(layout, java_thread, object_of(layout, monitor)) ||
               (layout->monitor.stack_locker != ABSENT &&
                has_on_stack(layout, java_thread, peek64(monitor + layout->monitor.stack_locker)));
    if (layout->thread.owner_id != ABSENT)
        return peek64(java_thread + layout->thread.owner_id) == owner;
    return owner == java_thread || has_on_stack(layout, java_thread, owner);
}

struct thread *monitor_owner(const struct layout *layout, struct threads *threads, uintptr_t monitor)
{
    uintptr_t field = monitor_owner_field(layout, monitor), owner = field ? peek64(field) : 0;
    for (uint32_t i = 0; owner && i < threads->slots_used; i++) {
        struct thread *thread = threads_at(threads, i);
        uintptr_t java_thread = thread ? thread->sampled.java_thread : 0;
        if (java_thread && is_owner(layout, java_thread, monitor, owner))
            return thread;
    }
    return NULL;
}

static uintptr_t class_of(const struct layout *layout, enum class_coding coding, uintptr_t object)
{
    enum {
        COMPACT_SHIFT = 42
    };
    if (coding == CODING_WIDE)
        return peek64(object + WORD);
    uintptr_t narrow = coding == CODING_COMPACT ? peek64(object) >> COMPACT_SHIFT : peek32(object + WORD);
    if (!narrow || layout->narrow_class.base == ABSENT || layout->narrow_class.shift == ABSENT)
        return 0;
    return peek64(layout->narrow_class.base) + (narrow << peek32(layout->narrow_class.shift) % 32);
}

size_t monitor_name_class(const struct layout *layout, uintptr_t class, char name[MONITOR_CLASS_SIZE])
{
    if (!class || layout->pool.holder_name == ABSENT || layout->symbol.length == ABSENT ||
        layout->symbol.text == ABSENT)
        return 0;
    uintptr_t symbol = peek64(class + layout->pool.holder_name);
    size_t length = peek16(symbol + layout->symbol.length);
    for (size_t i = 0; i < length; i++)
        if (i == MONITOR_CLASS_SIZE ||
            (uint8_t)(name[i] = (char)peek8(symbol + layout->symbol.text + i)) < ' ')
            return 0;
    return length;
}

enum class_coding monitor_learn_coding(const struct layout *layout, JNIEnv *env)
{
    static const char known[] = "java/lang/String";
    jstring string = (*env)->NewStringUTF(env, "");
    (*env)->ExceptionClear(env);
    char name[MONITOR_CLASS_SIZE];
    for (enum class_coding coding = CODING_NARROW; string && coding <= CODING_WIDE; coding++)
        if (monitor_name_class(layout, class_of(layout, coding, java_lock_address(string)), name) ==
                strlen(known) &&
            !memcmp(name, known, strlen(known)))
            return coding;
    return CODING_UNKNOWN;
}

size_t monitor_class(const struct layout *layout, enum class_coding coding, uintptr_t monitor,
                     char name[MONITOR_CLASS_SIZE])
{
    uintptr_t object = coding ? object_of(layout, monitor) : 0;
    if (!object)
        return 0;
    size_t length = monitor_name_class(layout, class_of(layout, coding, object), name);
    if (!length)
        length = monitor_name_class(layout, class_of(layout, coding, without_colour(object)), name);
    return object == object_of(layout, monitor) ? length : 0; /* or a collection has moved it */
}
