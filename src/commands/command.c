#include "commands/command.h"

#include "commands/messages.h"

#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static int print_help(enum option_place place, const char *usage)
{
    struct buffer help = {0};
    buffer_append_text(&help, usage);
    options_help(&help, place);
    return message_print(&help);
}

int command_main(int argc, char **argv, enum option_place place, const char *usage,
                 int (*run)(struct options *options, struct error *error))
{
    struct options options;
    struct error error;
    bool parsed = options_parse_words(&options, place, argc, argv, &error), helps = parsed && options.help;
    int code = helps ? print_help(place, usage) : parsed ? run(&options, &error) : EXIT_USAGE;
    if (code == EXIT_USAGE && !helps)
        message_fail(EXIT_USAGE, &error);
    for (size_t i = 0; code != EXIT_USAGE && i < options.warnings.count; i++)
        message_warn(options.warnings.items[i]);
    options_free(&options);
    return code;
}

void command_guard_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            (void)!open("/dev/null", O_RDONLY);
}

/* A conversion mostly waits for memory. So the tables go on one heap, which keeps its pages from chunk to
 * chunk and begins with large ones where the kernel has them. */
void command_prepare_heap(void)
{
    enum {
        ROOM = 31 << 20, /* the most that malloc takes from its heap at once */
        PAGE = 4096
    };
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, ROOM + PAGE);
    mallopt(M_TRIM_THRESHOLD, 4 * ROOM);
    char *room = malloc(ROOM);
    if (room)
        madvise(room + (-(uintptr_t)room & (PAGE - 1)), ROOM - PAGE, MADV_HUGEPAGE);
    free(room);
}
