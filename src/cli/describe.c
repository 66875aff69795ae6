#include "cli/describe.h"

#include "base/util.h"
#include "cli/attach/census.h"
#include "cli/subcommands.h"
#include "commands/messages.h"

#include <string.h>

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

/* What the scripts ask for at each Tab: lines of a word, a tab and a hint. Any user can choose a JVM's name,
 * so one that a shell could take for more than a word is left out. */
static void list_targets(struct buffer *out, const struct subcommand *unused)
{
    (void)unused;
    struct census all;
    census_take(&all, 0);
    for (const struct census_entry *jvm = all.first;
         jvm < all.first + min_u64(all.count, COUNT_OF(all.first)); jvm++) {
        bool named = *jvm->program && *jvm->program != '-' && !jvm->program[strspn(jvm->program, PLAIN)];
        if (census_is_ours(jvm))
            buffer_printf(out, "%d\t%s\n", jvm->pid, named ? jvm->program : "JVM");
        if (census_is_ours(jvm) && named)
            buffer_printf(out, "%s\t%d\n", jvm->program, jvm->pid);
    }
}

static bool is_help(const char *word)
{
    return !strcmp(word, "--help") || !strcmp(word, "-h");
}

static int print_text(const char *text)
{
    struct buffer out = {0};
    buffer_append_text(&out, text);
    return message_print(&out);
}

int completion_main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*write)(struct buffer *out, const struct subcommand *subcommands);
    } writers[] = {
        {"bash", manual_bash}, {"zsh", manual_zsh}, {"fish", manual_fish}, {"targets", list_targets}};
    struct buffer out = {0};
    if (argc == 2 && is_help(argv[1]))
        return print_text(
            "Usage: kiln completion bash|zsh|fish\n\nPrints the script that completes kiln's words "
            "in that shell, as for\n\n  source <(kiln completion bash)\n");
    for (size_t i = 0; argc == 2 && i < COUNT_OF(writers); i++) {
        if (!strcmp(argv[1], writers[i].name)) {
            writers[i].write(&out, subcommands);
            return message_print(&out);
        }
    }
    return message_failf(EXIT_USAGE, "completion needs the name of one shell; give bash, zsh or fish");
}

int manual_main(int argc, char **argv)
{
    struct buffer out = {0};
    if (argc == 2 && is_help(argv[1]))
        return print_text("Usage: kiln manual\n\nPrints the man page, as for\n\n  kiln manual | man -l -\n");
    if (argc > 1)
        return message_failf(EXIT_USAGE,
                             "manual takes nothing after it; read it with kiln manual | man -l -");
    manual_roff(&out, subcommands);
    return message_print(&out);
}
