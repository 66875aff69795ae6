/* The syntax of perf events, as -e takes them. What a name means on one machine is for the agent to find. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    PERF_NAME_SIZE = 256,
    PERF_HARDWARE_INTERVAL = 1000000
};

enum perf_form {
    PERF_NUMBERED,   /* `type` and `config` say it all */
    PERF_TRACEPOINT, /* `subject` is GROUP/NAME */
    PERF_KPROBE,     /* a kernel function */
    PERF_UPROBE,     /* a file */
    PERF_PMU,        /* the PMU's name, with `terms` */
    PERF_BREAKPOINT, /* a symbol, or "" with the address as `offset` */
};

struct perf_spec {
    enum perf_form form;
    uint32_t type;
    uint64_t config;
    char subject[PERF_NAME_SIZE], terms[PERF_NAME_SIZE];
    uint64_t offset, length; /* a length of 0 was not given */
    unsigned access;         /* of HW_BREAKPOINT_R, W and X; 0 was not given */
    bool at_return;
    bool is_bare;      /* a word that is no event's name, and so is taken for a function */
    uint64_t interval; /* the default */
};

struct perf_name {
    const char *name;
    uint32_t type;
    uint64_t config, interval;
};

/* Ends with a NULL name. */
extern const struct perf_name perf_names[];

bool perf_spec_parse(struct perf_spec *spec, const char *text, struct error *error);
/* How much of a list is its first event: a descriptor holds commas, and an offset a plus sign. */
size_t perf_spec_length(const char *list);
/* Decimal, or hexadecimal after 0x. */
bool perf_spec_number(const char *text, size_t length, uint64_t *number);
/* The event that `word` seems to be a slip for, or NULL. */
const char *perf_spec_suggest(const char *word);
