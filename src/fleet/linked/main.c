/* kiln-fleet: kiln runs it for store, query and push, so that profiling needs none of its libraries. */
#include "commands/command.h"
#include "commands/messages.h"
#include "fleet/commands.h"

#include "base/bulk.h"
#include "base/util.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*main)(int argc, char **argv);
    } commands[] = {{"store", store_main}, {"query", query_main}, {"push", push_main}, {"ship", ship_main}};
    command_guard_streams();
    bulk_use_heap();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Our OpenSSL would look for its settings in a folder of the machine that made the package. */
    setenv("OPENSSL_CONF", "/dev/null", false);
    for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++)
        if (!strcmp(argv[1], commands[i].name))
            return commands[i].main(argc - 1, argv + 1);
    return message_failf(EXIT_USAGE, "this is kiln-fleet " KILN_VERSION
                                     "; run it as kiln store, kiln query or kiln push");
}
