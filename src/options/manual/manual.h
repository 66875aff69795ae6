/* The man page and the shells' completion, written from the option table. */
#pragma once

#include "options/options.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_FILE,
    OPERAND_TARGET,
    OPERAND_SHELL,
};

struct subcommand {
    const char *name;
    int (*main)(int argc, char **argv);
    enum option_place place; /* 0: it has no options */
    enum operand_kind operand;
    const char *synopsis, *summary;
};

/* The last of `subcommands` has no name. */
void manual_roff(struct buffer *out, const struct subcommand *subcommands);
void manual_bash(struct buffer *out, const struct subcommand *subcommands);
void manual_zsh(struct buffer *out, const struct subcommand *subcommands);
void manual_fish(struct buffer *out, const struct subcommand *subcommands);
