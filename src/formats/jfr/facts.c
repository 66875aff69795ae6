/* Who recorded a chunk and how, which decides what its samples mean. */
#include "formats/jfr/chunk.h"

#include <stdio.h>
#include <string.h>

/* What async-profiler means by an interval of 0. */
#define DEFAULT_CPU_INTERVAL (10 * NS_PER_MS)
#define DEFAULT_WALL_INTERVAL (50 * NS_PER_MS)

static const char *const cpu_time_events[] = {"", "cpu", "itimer", "ctimer", "cpu-clock", "task-clock"};

static const struct {
    const char *name;
    size_t offset;
    bool of_sampling; /* other events have a setting of this name too */
} known_settings[] = {
    {"event", offsetof(struct jfr_settings, event), false},
    {"engine", offsetof(struct jfr_settings, engine), false},
    {JFR_KILN_FORMAT_SETTING, offsetof(struct jfr_settings, format), false},
    {"interval", offsetof(struct jfr_settings, interval), true},
    {"wall", offsetof(struct jfr_settings, wall), true},
    {"enabled", offsetof(struct jfr_settings, enabled), true},
    {"period", offsetof(struct jfr_settings, period), true},
};

static const char *text_of(const struct jfr_chunk *chunk, uint32_t string)
{
    return profile_string(chunk->profile, string);
}

static uint32_t string_in(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots,
                          unsigned slot)
{
    return jfr_resolve_string(&chunk->constants, jfr_value(type, slots, slot));
}

static void take_recording(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    uint32_t name = string_in(chunk, type, slots, SLOT_TEXT);
    if (!strncmp(text_of(chunk, name), "async-profiler ", 15) && chunk->recorder == RECORDER_JDK)
        chunk->recorder = RECORDER_ASYNC_PROFILER;
    /* In the JDK's recordings it is the user's name for one. */
    if (chunk->recorder != RECORDER_JDK && !chunk->profile->facts.recorder)
        chunk->profile->facts.recorder = name;
}

static void take_setting(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    struct profile_setting setting;
    setting.name = string_in(chunk, type, slots, SLOT_SETTING);
    setting.value = string_in(chunk, type, slots, SLOT_VALUE);
    const struct jfr_type *owner = jfr_type_of(&chunk->constants.metadata, slots[SLOT_OWNER]);
    const char *name = text_of(chunk, setting.name);
    if (!chunk->settings_are_own)
        chunk->settings = (struct jfr_settings){0};
    chunk->settings_are_own = true;
    bool of_sampling = owner && owner->shape == SHAPE_EXECUTION_SAMPLE;
    for (size_t i = 0; i < COUNT_OF(known_settings); i++)
        if (!strcmp(name, known_settings[i].name) && (of_sampling || !known_settings[i].of_sampling))
            memcpy((char *)&chunk->settings + known_settings[i].offset, &setting.value, sizeof setting.value);

    /* Settings that every event has are kept under the JDK's name for them, as jdk.ThreadPark#enabled. */
    if (owner && (chunk->recorder == RECORDER_JDK || !strcmp(name, "enabled"))) {
        char full[256];
        snprintf(full, sizeof full, "%.160s#%.80s", owner->name, name);
        setting.name = profile_add_text(chunk->profile, full);
    }
    profile_add_setting(chunk->profile, setting);
}

/* The JVM's command is its main class or jar, then the program's arguments. */
static uint32_t first_word(struct profile *profile, uint32_t command)
{
    char word[512];
    const char *text = profile_string(profile, command);
    size_t size = 0;
    for (; size < sizeof word && text[size] && text[size] != ' '; size++)
        word[size] = text[size];
    return size ? profile_add_string(profile, word, size) : 0;
}

static void take_jvm(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    struct profile_facts *facts = &chunk->profile->facts;
    if (facts->jvm_name)
        return;
    facts->jvm_name = string_in(chunk, type, slots, SLOT_JVM_NAME);
    facts->jvm_version = string_in(chunk, type, slots, SLOT_JVM_VERSION);
    facts->main_class = string_in(chunk, type, slots, SLOT_COMMAND);
    if (chunk->recorder != RECORDER_KILN)
        facts->main_class = first_word(chunk->profile, facts->main_class);
    facts->pid = (int64_t)slots[SLOT_PID];
}

jfr_handler *const jfr_fact_handlers[SHAPE_COUNT] = {
    [SHAPE_RECORDING] = take_recording,
    [SHAPE_SETTING] = take_setting,
    [SHAPE_JVM] = take_jvm,
};

void jfr_facts_begin(struct jfr_chunk *chunk)
{
    const struct jfr_metadata *metadata = &chunk->constants.metadata;
    enum jfr_recorder recorder = jfr_metadata_has_prefix(metadata, "kiln.")       ? RECORDER_KILN
                                 : jfr_metadata_has_prefix(metadata, "profiler.") ? RECORDER_ASYNC_PROFILER
                                                                                  : RECORDER_JDK;
    if (recorder != chunk->recorder)
        chunk->settings = (struct jfr_settings){0};
    chunk->recorder = recorder;
    chunk->settings_are_own = false;
    memset(chunk->announced, 0, sizeof chunk->announced);
}

/* "20000000" or "20 ms"; 0 for anything else. */
static uint64_t parse_amount(const char *text)
{
    static const struct {
        const char *name;
        uint64_t factor;
    } units[] = {{"", 1},           {"ns", 1},       {"us", NS_PER_US},
                 {"ms", NS_PER_MS}, {"s", NS_PER_S}, {"m", 60 * NS_PER_S}};
    uint64_t amount = 0;
    for (int digits = 0; digits < 18 && *text >= '0' && *text <= '9'; digits++)
        amount = amount * 10 + (uint64_t)(*text++ - '0');
    text += *text == ' ';
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (!strcmp(text, units[i].name))
            return amount * units[i].factor;
    return 0;
}

static uint64_t amount_or_default(const struct jfr_chunk *chunk, uint32_t setting, uint64_t otherwise)
{
    uint64_t amount = parse_amount(text_of(chunk, setting));
    return !amount && chunk->recorder == RECORDER_ASYNC_PROFILER ? otherwise : amount;
}

static bool counts_cpu_time(const char *event)
{
    for (size_t i = 0; i < COUNT_OF(cpu_time_events); i++)
        if (!strcmp(event, cpu_time_events[i]))
            return true;
    return false;
}

static void interpret_settings(struct jfr_chunk *chunk)
{
    const struct jfr_settings *settings = &chunk->settings;
    const char *event = text_of(chunk, settings->event);
    struct profile_event *cpu = &chunk->how[EVENT_CPU], *wall = &chunk->how[EVENT_WALL];
    bool only_wall = !strcmp(event, "wall");
    chunk->execution_event = only_wall ? EVENT_WALL : EVENT_CPU;
    chunk->states_mean_wall = settings->wall;
    *cpu = (struct profile_event){0};
    *wall = (struct profile_event){0};
    chunk->how[chunk->execution_event].engine = settings->engine;

    uint32_t wall_setting = only_wall && !settings->wall ? settings->interval : settings->wall;
    wall->interval = amount_or_default(chunk, wall_setting, DEFAULT_WALL_INTERVAL);
    if (only_wall || counts_cpu_time(event)) {
        uint32_t cpu_setting = settings->period ? settings->period : settings->interval;
        cpu->interval = amount_or_default(chunk, cpu_setting, DEFAULT_CPU_INTERVAL);
    } else {
        cpu->unit = UNIT_CALLS;
        cpu->counter = settings->event;
        cpu->interval = amount_or_default(chunk, settings->interval, 0);
    }
}

bool jfr_announce(struct jfr_chunk *chunk, enum event_kind event)
{
    chunk->announced[event] = true;
    return profile_add_event(chunk->profile, event, &chunk->how[event]) ||
           cursor_fail(&chunk->in, "its samples count something other than those read before; convert the "
                                   "recordings one by one");
}

bool jfr_facts_end(struct jfr_chunk *chunk)
{
    const struct jfr_settings *settings = &chunk->settings;
    struct profile_facts *facts = &chunk->profile->facts;
    if (parse_amount(text_of(chunk, settings->format)) > parse_amount(JFR_KILN_FORMAT))
        return cursor_fail(&chunk->in,
                           "a later kiln wrote this, in a format that this one does not know; upgrade");
    if (!facts->recorder && chunk->recorder == RECORDER_JDK)
        facts->recorder = profile_add_text(chunk->profile, "JDK Flight Recorder");
    facts->has_counters |= chunk->recorder == RECORDER_KILN;
    interpret_settings(chunk);
    bool sampling = settings->event || !strcmp(text_of(chunk, settings->enabled), "true");
    return (!sampling || jfr_announce(chunk, chunk->execution_event)) &&
           (!settings->wall || jfr_announce(chunk, EVENT_WALL));
}
