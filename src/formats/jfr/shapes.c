#include "formats/jfr/shapes.h"

#include <string.h>

#define SAMPLE_FIELDS "startTime", "sampledThread", "stackTrace", "state"

/* Fields are in the order of their slots. */
static const struct {
    const char *type, *fields[JFR_SLOTS];
} shapes[SHAPE_COUNT] = {
    [SHAPE_STRING] = {"java.lang.String", {""}},
    [SHAPE_SYMBOL] = {"jdk.types.Symbol", {"string"}},
    [SHAPE_FRAME_TYPE] = {"jdk.types.FrameType", {"description"}},
    [SHAPE_STATE] = {"jdk.types.ThreadState", {"name"}},
    [SHAPE_THREAD] = {"java.lang.Thread", {"osName", "osThreadId", "javaName", "javaThreadId"}},
    [SHAPE_CLASS] = {"java.lang.Class", {"name"}},
    [SHAPE_METHOD] = {"jdk.types.Method", {"type", "name", "descriptor"}},
    [SHAPE_FRAME] = {"jdk.types.StackFrame", {"method", "type", "lineNumber", "bytecodeIndex"}},
    [SHAPE_STACK] = {"jdk.types.StackTrace", {"truncated", "frames"}},
    [SHAPE_RECORDING] = {"jdk.ActiveRecording", {"name"}},
    [SHAPE_SETTING] = {"jdk.ActiveSetting", {"id", "name", "value"}},
    [SHAPE_JVM] = {"jdk.JVMInformation", {"jvmName", "jvmVersion", "javaArguments", "pid"}},
    [SHAPE_EXECUTION_SAMPLE] = {"jdk.ExecutionSample", {SAMPLE_FIELDS}},
    [SHAPE_WALL_SAMPLE] = {"profiler.WallClockSample", {SAMPLE_FIELDS, "samples", "timeSpan"}},
    [SHAPE_SUMMARY] = {"kiln.SampleSummary",
                       {SAMPLE_FIELDS, "samples", "timeSpan", "observations", "eventType"}},
    [SHAPE_COUNTER] = {"kiln.Counter", {"name", "growth"}},
    [SHAPE_NOTICE] = {"kiln.Notice", {"text"}},
};

enum jfr_shape jfr_shape_of(const char *type)
{
    for (enum jfr_shape shape = SHAPE_NONE + 1; shape < SHAPE_COUNT; shape++)
        if (!strcmp(shapes[shape].type, type))
            return shape;
    return SHAPE_NONE;
}

unsigned jfr_slot_count(enum jfr_shape shape)
{
    unsigned count = 0;
    while (count < JFR_SLOTS && shapes[shape].fields[count])
        count++;
    return count;
}

unsigned jfr_slot_of(enum jfr_shape shape, const char *field)
{
    for (unsigned slot = 0, count = jfr_slot_count(shape); slot < count; slot++)
        if (!strcmp(shapes[shape].fields[slot], field))
            return slot;
    return SLOT_UNWANTED;
}
