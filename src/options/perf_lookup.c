#include "options/perf_lookup.h"

#include "base/io.h"
#include "base/util.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DEVICES "bus/event_source/devices"

enum {
    LINE_SIZE = 256
};

struct pmu {
    const char *sysfs, *name;
    struct perf_event_attr *attributes;
    struct error *error;
};

__attribute__((format(printf, 2, 3))) static bool read_line(char line[LINE_SIZE], const char *format, ...)
{
    char path[PATH_MAX];
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    bool found = read_file(path, &text, LINE_SIZE - 1);
    const char *all = buffer_text(&text);
    snprintf(line, LINE_SIZE, "%.*s", (int)strcspn(all, "\n"), all);
    buffer_free(&text);
    return found;
}

bool perf_has_pmu(const char *sysfs, const char *name)
{
    char line[LINE_SIZE];
    return read_line(line, "%s/" DEVICES "/%s/type", sysfs, name);
}

const char *perf_tracepoints(const char *sysfs)
{
    static const char *const places[] = {"kernel/tracing/events", "kernel/debug/tracing/events"};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        snprintf(path, sizeof path, "%s/%s", sysfs, places[i]);
        if (!access(path, X_OK))
            return places[i];
    }
    return NULL;
}

static bool find_tracepoint(const struct perf_spec *spec, const char *sysfs,
                            struct perf_event_attr *attributes, struct error *error)
{
    const char *place = perf_tracepoints(sysfs);
    char line[LINE_SIZE];
    uint64_t id;
    if (!place)
        return error_set(error,
                         "%s/kernel/tracing cannot be read; mount tracefs there for the JVM (with "
                         "--fdtransfer, for kiln), or give the tracepoint's number as trace:ID",
                         sysfs);
    if (!read_line(line, "%s/%s/%s/id", sysfs, place, spec->subject) ||
        !perf_spec_number(line, strlen(line), &id))
        return error_set(error, "no such tracepoint can be read; they are listed in %s/%s", sysfs, place);
    attributes->config = id;
    return true;
}

static __u64 *find_word(struct perf_event_attr *attributes, const char *name, size_t length)
{
    static const char *const names[] = {"config", "config1", "config2"};
    __u64 *words[] = {&attributes->config, &attributes->config1, &attributes->config2};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == length && !strncmp(name, names[i], length))
            return words[i];
    return NULL;
}

/* A format is as config:0-7,32-35: the bits that take the value, from its lowest up. Leaves in `value` what
 * did not fit. */
static bool scatter(struct perf_event_attr *attributes, const char *format, uint64_t *value)
{
    const char *at = format + strcspn(format, ":");
    __u64 *word = *at ? find_word(attributes, format, (size_t)(at - format)) : NULL;
    while (word && *at++) {
        size_t length = strcspn(at, ","), dash = strcspn(at, ",-"), second = dash < length ? dash + 1 : 0;
        uint64_t bit, last;
        if (!perf_spec_number(at, dash, &bit) || !perf_spec_number(at + second, length - second, &last) ||
            last > 63)
            return false;
        for (; bit <= last; bit++, *value >>= 1)
            *word = (*word & ~(1ULL << bit)) | (*value & 1) << bit;
        at += length;
    }
    return word;
}

static bool set_term(const struct pmu *pmu, const char *term, size_t length)
{
    int name = (int)strcspn(term, "=,");
    uint64_t value = 1;
    char format[LINE_SIZE];
    if (term[name] == '=' && !perf_spec_number(term + name + 1, length - (size_t)name - 1, &value))
        return error_set(pmu->error, "the term '%.*s' has no number; write it as %.*s=0x1f", (int)length,
                         term, name, term);
    __u64 *word = find_word(pmu->attributes, term, (size_t)name);
    if (word) {
        *word = value;
        return true;
    }
    if (!read_line(format, "%s/" DEVICES "/%s/format/%.*s", pmu->sysfs, pmu->name, name, term))
        return error_set(pmu->error, "the PMU has no term '%.*s'; see format and events in %s/" DEVICES "/%s",
                         name, term, pmu->sysfs, pmu->name);
    if (!scatter(pmu->attributes, format, &value))
        return error_set(pmu->error, "the term '%.*s' has the unknown format '%s'; leave it out", name, term,
                         format);
    return !value || error_set(pmu->error, "'%.*s' does not fit the bits %s; give a smaller value",
                               (int)length, term, format);
}

static bool each_term(const struct pmu *pmu, const char *terms,
                      bool (*take)(const struct pmu *, const char *, size_t))
{
    for (;; terms++) {
        size_t length = strcspn(terms, ",");
        if (!take(pmu, terms, length))
            return false;
        terms += length;
        if (!*terms)
            return true;
    }
}

/* A named event stands for terms. */
static bool set_event_or_term(const struct pmu *pmu, const char *term, size_t length)
{
    char terms[LINE_SIZE];
    if (read_line(terms, "%s/" DEVICES "/%s/events/%.*s", pmu->sysfs, pmu->name, (int)length, term))
        return each_term(pmu, terms, set_term);
    return set_term(pmu, term, length);
}

static bool find_type(const struct pmu *pmu)
{
    char line[LINE_SIZE];
    uint64_t type = 0;
    bool found = read_line(line, "%s/" DEVICES "/%s/type", pmu->sysfs, pmu->name) &&
                 perf_spec_number(line, strlen(line), &type);
    pmu->attributes->type = (uint32_t)type;
    return found;
}

bool perf_lookup(const struct perf_spec *spec, const char *sysfs, struct perf_event_attr *attributes,
                 struct error *error)
{
    struct pmu pmu = {sysfs, spec->subject, attributes, error};
    *attributes = (struct perf_event_attr){.type = spec->type, .config = spec->config};
    switch (spec->form) {
    case PERF_TRACEPOINT:
        return find_tracepoint(spec, sysfs, attributes, error);
    case PERF_KPROBE:
    case PERF_UPROBE:
        pmu.name = spec->form == PERF_KPROBE ? "kprobe" : "uprobe";
        if (!find_type(&pmu))
            return error_set(error, "this kernel has no %s events; it needs Linux 4.17 with CONFIG_%s_EVENTS",
                             pmu.name, spec->form == PERF_KPROBE ? "KPROBE" : "UPROBE");
        attributes->config1 = (uintptr_t)spec->subject;
        attributes->config2 = spec->offset;
        return !spec->at_return || each_term(&pmu, "retprobe", set_term);
    case PERF_PMU:
        if (!find_type(&pmu))
            return error_set(error, "this machine has no PMU '%s'; its own are in %s/" DEVICES, pmu.name,
                             sysfs);
        return each_term(&pmu, spec->terms, set_event_or_term);
    default:
        return true;
    }
}
