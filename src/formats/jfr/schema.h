/* The types that kiln writes. A new event is a name here and a row in schema.c. */
#pragma once

#include "base/buffer.h"

enum jfr_type_id {
    TYPE_BOOLEAN = 4,
    TYPE_FLOAT = 6,
    TYPE_BYTE = 8,
    TYPE_INT = 10,
    TYPE_LONG,

    TYPE_STRING = 20,
    TYPE_CLASS,
    TYPE_THREAD,
    TYPE_CLASS_LOADER,
    TYPE_FRAME_TYPE,
    TYPE_THREAD_STATE,
    TYPE_STACK_TRACE,
    TYPE_STACK_FRAME,
    TYPE_METHOD,
    TYPE_PACKAGE,
    TYPE_SYMBOL,
    TYPE_VIRTUAL_SPACE,

    TYPE_FIRST_EVENT = 50,
    TYPE_EXECUTION_SAMPLE = TYPE_FIRST_EVENT,
    TYPE_WALL_CLOCK_SAMPLE,
    TYPE_ACTIVE_RECORDING,
    TYPE_ACTIVE_SETTING,
    TYPE_JVM_INFORMATION,
    TYPE_OS_INFORMATION,
    TYPE_CPU_INFORMATION,
    TYPE_SYSTEM_PROPERTY,
    TYPE_NATIVE_LIBRARY,
    TYPE_CPU_LOAD,
    TYPE_PROCESS_SAMPLE,
    TYPE_HEAP_SUMMARY,
    TYPE_GC_PAUSE,
    TYPE_GC_PAUSE_SUMMARY,
    TYPE_SAMPLE_SUMMARY,
    TYPE_COUNTER,
    TYPE_NOTICE,
    TYPE_VALUE_SUMMARY,

    TYPE_FIRST_ANNOTATION = 200,
    TYPE_LABEL = TYPE_FIRST_ANNOTATION,
    TYPE_CATEGORY,
    TYPE_CONTENT_TYPE,
    TYPE_TIMESTAMP,
    TYPE_TIMESPAN,
    TYPE_DATA_AMOUNT,
    TYPE_PERCENTAGE,
    TYPE_MEMORY_ADDRESS,
    TYPE_UNSIGNED,
};

/* Appends the metadata event. The JDK keeps the chunk before's types where `id` is the same as there. */
void jfr_put_metadata(struct buffer *out, uint64_t ticks, uint64_t id);
