#include "commands/explain.h"

#include "base/io.h"
#include "base/utf8.h"
#include "commands/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_ANSWER_BYTES = 1 << 20
};

/* Gives an errno. The command is the user's own, and nothing of the profile becomes part of it. */
static int start(pid_t *child, const char *command, int input, int output)
{
    char *const arguments[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t ignored;
    sigemptyset(&ignored);
    sigaddset(&ignored, SIGPIPE);
    sigaddset(&ignored, SIGXFSZ);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &ignored);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    int failure = posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

static bool ask(struct buffer *answer, const char *command, const struct buffer *prompt, struct error *error)
{
    int input = memfd_create("prompt", MFD_CLOEXEC), ends[2] = {-1, -1}, status = 0;
    pid_t child = 0;
    bool ready = input >= 0 && pwrite_all(input, prompt->data, prompt->size, 0) && !pipe2(ends, O_CLOEXEC);
    int failure = ready ? start(&child, command, input, ends[1]) : errno;
    close(input);
    close(ends[1]);
    char piece[4096];
    for (ssize_t size;
         !failure && answer->size <= MOST_ANSWER_BYTES && (size = read(ends[0], piece, sizeof piece)) > 0;)
        buffer_append(answer, piece, (size_t)size);
    close(ends[0]);
    if (failure)
        return error_set(error, "cannot run the command of --explain: %s", strerror(failure));
    waitpid(child, &status, 0);
    if (answer->size > MOST_ANSWER_BYTES)
        return error_set(
            error,
            "the command of --explain answered with over 1 MiB; give one that reads a prompt and answers it");
    if (status || !answer->size)
        return error_set(
            error, "the command of --explain %s; try it by hand with kiln analyze -o prompt FILE | COMMAND",
            status ? "failed" : "gave no answer");
    return true;
}

bool explain(struct buffer *out, const char *command, const struct buffer *prompt, bool markdown,
             struct error *error)
{
    struct buffer answer = {0}, text = {0};
    bool answered = ask(&answer, command, prompt, error);
    if (answered) {
        utf8_append(&text, (const char *)answer.data, answer.size);
        message_clean((char *)text.data, text.size, "\n\t");
        buffer_append_text(out, markdown ? "\n## The model's answer\n\n" : "\n--- The model's answer ---\n");
        buffer_append_text(
            out, "What follows was written by the model of --explain, not by kiln, and may be wrong.\n\n");
    }
    for (const char *line = buffer_text(&text); *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        buffer_printf(out, "%s%.*s\n", markdown ? "    " : "> ", length, line);
        line += length;
    }
    answered =
        answered && (!(answer.failed || text.failed || out->failed) || error_set(error, "out of memory"));
    buffer_free(&answer);
    buffer_free(&text);
    return answered;
}
