/* The option table and the state of a parse. Private to src/options. */
#pragma once

#include "options/options.h"

/* Where an option may stand. */
enum option_place {
    IN_AGENT = 1,
    IN_COMMAND = 2,
    IN_CONVERT = 4,
    IN_PROFILING = IN_AGENT | IN_COMMAND,
    IN_ALL = IN_PROFILING | IN_CONVERT,
};

/* What an option acts on: its heading in the help, and when it can take effect. */
enum option_group {
    GROUP_SAMPLING,
    GROUP_OUTPUT,
    GROUP_EVENT,
    GROUP_SHAPE,   /* every format but JFR */
    GROUP_PICTURE, /* flame graphs */
    GROUP_GENERAL,
    OPTION_GROUPS
};

struct parser;

struct option {
    const char *name; /* the long flag */
    const char *key;  /* the agent's key where it is not `name` */
    char flag, convert_flag;
    unsigned places;
    enum option_group group;
    const char *value;   /* its name in the help; NULL for a switch */
    bool value_optional; /* in the agent string */
    /* `value` lives as long as the options. NULL for an option that this version does not have. */
    bool (*set)(struct parser *parser, const char *value);
    size_t field; /* within struct options, for the setters that serve many rows */
    /* Appends the row's keys for a request that starts a session. */
    void (*send)(struct buffer *keys, const char *key, const struct sampling_options *sampling);
    const char *help;
};

extern const struct option option_table[];
extern const size_t option_count;

struct parser {
    struct options *options;
    struct error *error;
    enum option_place place;
    bool is_request;                   /* the command has warned already, and knows where the output goes */
    const struct option *option;       /* the one being set, */
    const char *spelling;              /* as the user wrote it */
    const char *given[OPTION_GROUPS];  /* the spelling of one option of each group, if any was given */
    const char *given_besides_event;   /* the same for GROUP_SAMPLING without -e */
    const char *given_besides_threads; /* and for GROUP_SHAPE and GROUP_PICTURE without -t */
    bool wall;
    uint64_t interval_ns, duration_ns; /* 0: not given */
};

static inline const char *option_key(const struct option *option)
{
    return option->key ? option->key : option->name;
}

/* A copy that lives as long as the options. Like the next two, it sets the error when memory runs out. */
char *parser_keep(struct parser *parser, const char *text, size_t length);
bool parser_append(struct parser *parser, struct text_list *list, const char *item);
__attribute__((format(printf, 2, 3))) bool parser_warn(struct parser *parser, const char *format, ...);
/* Fills in defaults, and warns of what cannot take effect. */
bool parser_finish(struct parser *parser);
