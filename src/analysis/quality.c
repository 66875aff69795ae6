/* What is wrong with the recording, before anything is said of the program. */
#include "analysis/findings.h"
#include "base/util.h"
#include "profile/filter.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define DEBUG_FLAGS "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
#define LEAST_LOAD 0.05   /* of one processor, or of one thread */
#define WARMING_SHARE 0.2 /* of CPU time, in the compilers and the interpreter */

enum {
    FEW_OBSERVATIONS = 1000,
    ENOUGH_OBSERVATIONS = 3000, /* a share of 10% is then known to a point */
    USUAL_DURATION_S = 60,
};

/* A command that records again, with `flags`, for `seconds` or as long as is usual. */
static struct error again(const struct analysis *analysis, const char *flags, uint64_t seconds)
{
    struct error command;
    char pid[24] = "PID";
    if (analysis->profile->facts.pid > 0)
        snprintf(pid, sizeof pid, "%" PRId64, analysis->profile->facts.pid);
    seconds = max_u64(seconds, USUAL_DURATION_S);
    const char *recorder = analysis_recorder(analysis);
    if (analysis->code.is_jvm)
        error_set(&command, "kiln -d %" PRIu64 " %s -f profile.jfr %s", seconds, flags, pid);
    else if (strstr(recorder, "V8"))
        error_set(&command, "node --cpu-prof --cpu-prof-interval 500 SCRIPT");
    else if (strstr(recorder, "py-spy"))
        error_set(&command, "py-spy record -d %" PRIu64 " -f speedscope -o profile.json -p %s", seconds, pid);
    else if (strstr(recorder, "dotnet") || strstr(recorder, ".NET"))
        error_set(&command, "dotnet-trace collect -p %s --duration 00:%02" PRIu64 ":%02" PRIu64 ":00", pid,
                  min_u64(seconds / 3600, 23), seconds / 60 % 60);
    else
        error_set(&command, "perf record -g -F 499 -p %s -- sleep %" PRIu64, pid, seconds);
    return command;
}

__attribute__((format(printf, 4, 5))) static void warn(struct analysis *analysis, const char *id,
                                                       struct error command, const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct warning warning = {.id = id};
    buffer_printf(&warning.text, "%s: %s", text, command.text);
    buffer_text(&warning.text);
    buffer_append(&analysis->warnings, &warning, sizeof warning);
    analysis->failed |= warning.text.failed;
    if (analysis->warnings.failed)
        buffer_free(&warning.text);
}

static bool only_wall(const struct analysis *analysis)
{
    return analysis_lens(analysis, LENS_CPU)->event == EVENT_WALL;
}

static const char *same_events(const struct analysis *analysis)
{
    return only_wall(analysis) ? "-e cpu --wall 20ms" : "-e cpu";
}

static void check_mode(struct analysis *analysis)
{
    const struct lens *work = analysis_lens(analysis, LENS_WORK);
    double all = (double)(work->total.samples + work->idle.samples);
    if (analysis->main_lens == LENS_KINDS)
        warn(analysis, "no-samples", again(analysis, "-e cpu", 0),
             "The recording has no event with stacks, so it says nothing of the program. Record one");
    else if (analysis->lenses.mode_unknown)
        warn(analysis, "unknown-mode", again(analysis, "-e cpu", 0),
             "The input does not say what its samples count, nor for how long they were taken. Record a "
             "format that does");
    else if (only_wall(analysis) && all > 0)
        warn(analysis, "wall-clock", again(analysis, same_events(analysis), 0),
             "These are wall-clock samples, not CPU time: each thread counts whether it runs or not. %s are "
             "of threads that wait for "
             "work, which tells how many threads there are and not how busy the program is, so they are left "
             "out. Record CPU time as well",
             words_percent((double)work->idle.samples / all).text);
}

static void check_amount(struct analysis *analysis)
{
    if (analysis->main_lens == LENS_KINDS)
        return;
    const struct lens *lens = analysis_lens(analysis, analysis->main_lens),
                      *work = analysis_lens(analysis, LENS_WORK);
    double duration_ns = (double)analysis->profile->facts.duration_ns,
           busy_ns = work->total.value > lens->total.value ? work->total.value : lens->total.value;
    bool is_time = analysis->main_lens <= LENS_WORK && lens->unit == UNIT_NS && duration_ns >= 1e9;
    if (is_time && busy_ns < LEAST_LOAD * duration_ns)
        warn(analysis, "no-load", again(analysis, "-e cpu --wall 20ms", 0),
             "The program did next to nothing%s: %s in %s. If it is slow under load, or because it waits, "
             "the recording did not catch that. "
             "Record while it is slow",
             work->event == EVENT_KINDS ? " on the CPU" : "", lens_words(lens, busy_ns).text,
             words_time((uint64_t)duration_ns).text);
    uint64_t observations = lens->total.observations;
    if (observations >= FEW_OBSERVATIONS || analysis->main_lens == LENS_LOCK ||
        analysis->main_lens == LENS_TRACE)
        return;
    double seconds = duration_ns / 1e9 * ENOUGH_OBSERVATIONS / (double)max_u64(observations, 1);
    char flags[64];
    bool faster = seconds > 600 && analysis->main_lens <= LENS_WORK;
    snprintf(flags, sizeof flags, "%s%s", analysis->main_lens <= LENS_WORK ? same_events(analysis) : "--all",
             faster ? " -i 1ms" : "");
    struct error command = again(analysis, flags, (uint64_t)(seconds < 600 ? seconds : 600) / 10 * 10);
    if (!observations)
        warn(analysis, "few-samples", command,
             "There is no useful sample, so nothing can be ranked. Record for longer, under load");
    else
        warn(analysis, "few-samples", command,
             "Only %s samples are useful and independent, whatever the file's size. That is too few to rank "
             "by: a share of 10%% is "
             "uncertain by %s points, and where intervals overlap the order means nothing. Record for "
             "longer, under load",
             words_count(observations).text,
             words_decimal(196 * square_root(0.09 / (double)observations), 0).text);
}

static bool has_thread(const struct profile *profile, const char *glob)
{
    for (uint32_t i = 1; i < profile->threads.count; i++)
        if (glob_matches(glob, profile_string(profile, (uint32_t)profile_thread(profile, i)->name)))
            return true;
    return false;
}

static void check_jvm(struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    const char *arguments = profile_string(profile, profile->facts.jvm_arguments);
    if (analysis->code.clues & CLUE_DEBUGGER || has_thread(profile, "JDWP *") ||
        globs_match(GLOBS("*-agentlib:jdwp*", "*-Xrunjdwp*", "*debugger-agent.jar*", "*libjdwp*"), arguments))
        warn(analysis, "debugger", again(analysis, same_events(analysis), 0),
             "A debugger's agent was attached, which slows the program and changes what is compiled: this is "
             "not the application as it "
             "ships. Start it without -agentlib:jdwp and the IDE's agent, then record");
    if (!profile->facts.has_counters && profile->facts.jvm_arguments &&
        !strstr(arguments, "+DebugNonSafepoints") && !strstr(arguments, "-agentpath") &&
        analysis_lens(analysis, LENS_CPU)->total.samples)
        warn(analysis, "debug-info", again(analysis, same_events(analysis), 0),
             "The JVM ran without debug information between safepoints, so an inlined method's time may go "
             "to its neighbour. Start it with " DEBUG_FLAGS ", then record");
    if (!profile->facts.has_pauses[PAUSE_GC] && !analysis->lenses.mode_unknown)
        warn(analysis, "gc-not-recorded", again(analysis, "-e cpu,alloc", 0),
             "Garbage collections were not recorded, which does not mean that there were none. Record them");
}

static void check_warm_up(struct analysis *analysis)
{
    const struct lens *cpu = analysis_lens(analysis, LENS_CPU);
    struct sum compiling = {0}, interpreting = {0};
    for (uint32_t i = 0; i < cpu->rows.count; i++) {
        const struct row *row = lens_row(cpu, i);
        struct profile_stack stack = profile_stack(analysis->profile, row->stack);
        if (analysis->lenses.stack_clues[row->stack].all & CLUE_JIT)
            sum_add(&compiling, &row->sum);
        else if (stack.depth && profile_frame(analysis->profile, stack.frames[0])->type == FRAME_INTERPRETED)
            sum_add(&interpreting, &row->sum);
    }
    struct sum both = compiling;
    sum_add(&both, &interpreting);
    if (sum_share(&both, &cpu->total).low >= WARMING_SHARE)
        warn(analysis, "warm-up", again(analysis, same_events(analysis), 0),
             "The JVM was still warming up: %s of %s went to its compilers and %s to interpreted code. Let "
             "it run under load for a few "
             "minutes, then record",
             words_percent(compiling.value / cpu->total.value).text, cpu->measure,
             words_percent(interpreting.value / cpu->total.value).text);
}

/* The caveats that every output has, each with the flags that help. */
static void add_caveats(struct analysis *analysis)
{
    static const struct {
        const char *words, *id, *flags;
    } cures[] = {
        {"depth limit", "cut-stacks", "-e cpu -j 8192"},
        {"walked to their root", "broken-stacks", "-e cpu --cstack vmx"},
        {"were lost", "lost-samples", "-e cpu -i 20ms"},
        {"could not keep up", "lost-samples", "-e cpu -i 20ms"},
        {"DebugNonSafepoints", "debug-info", "-e cpu"},
        {"ctimer", "fallback-engine", "-e cpu-clock --fdtransfer"},
        {"CPU timer", "fallback-engine", "-e cpu-clock"},
        {"AsyncGetCallTrace", "fallback-engine", "-e cpu"},
        {"", "caveat", "-e cpu"},
    };
    struct buffer lines = {0};
    profile_caveats(analysis->profile, &lines);
    for (char *line = (char *)buffer_text(&lines), *end; (end = strchr(line, '\n')); line = end + 1) {
        size_t i = 0;
        *end = 0;
        while (!strstr(line, cures[i].words))
            i++;
        /* What touches under a thousandth of the samples changes no finding. */
        if (!strstr(line, "(under 0.1%)") || strstr(line, "were lost"))
            warn(analysis, cures[i].id, again(analysis, cures[i].flags, 0), "%.1500s. To record again", line);
    }
    analysis->failed |= lines.failed;
    buffer_free(&lines);
}

void quality_judge(struct analysis *analysis)
{
    check_mode(analysis);
    check_amount(analysis);
    if (analysis->code.is_jvm) {
        check_jvm(analysis);
        check_warm_up(analysis);
    }
    add_caveats(analysis);
}
