/* attach PID COMMAND [ARGUMENT...]: one request to a JVM's attach listener, by the kiln command's own client.
 */
#include "base/clock.h"
#include "base/io.h"
#include "cli/attach/listener.h"
#include "cli/attach/target.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
    REQUEST_WORDS = 4, /* the command and exactly three arguments */
    PATIENCE_SECONDS = 30
};

static bool send_request(int socket, char **words, int count, struct error *error)
{
    bool ok = !fcntl(socket, F_SETFL, 0) && write_all(socket, "1", 2);
    for (int i = 0; ok && i < REQUEST_WORDS; i++) {
        const char *word = i < count ? words[i] : "";
        ok = write_all(socket, word, strlen(word) + 1);
    }
    return ok || error_errno(error, "cannot send the request");
}

/* The answer begins with a status line. A load that failed may still say 0 there, and its own code after it.
 */
static bool read_answer(int socket, struct error *error)
{
    char answer[4096] = "";
    if (recv(socket, answer, sizeof answer - 1, MSG_WAITALL) < 0)
        return error_errno(error, "no answer");
    const char *code = strstr(answer, "return code: ");
    if (strncmp(answer, "0\n", 2) != 0 || (code && !strstr(code, ": 0")))
        return error_set(error, "the JVM answered %s", answer);
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc > 2 + REQUEST_WORDS) {
        fputs("usage: attach PID COMMAND [ARGUMENT...]\n", stderr);
        return 1;
    }
    struct process process;
    struct readiness readiness;
    struct error error;
    uint64_t deadline = monotonic_ns() + PATIENCE_SECONDS * NS_PER_S;
    int socket = -1;
    bool ok = target_find(&process, argv[1], &error) &&
              readiness_await(&process, deadline, &readiness, &error) &&
              (socket = listener_connect(&process, &readiness, deadline, &error)) >= 0 &&
              send_request(socket, argv + 2, argc - 2, &error) && read_answer(socket, &error);
    process_close(&process);
    if (!ok)
        fprintf(stderr, "attach: %s\n", error.text);
    return !ok;
}
