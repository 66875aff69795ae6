/* How `kiln stop` learns whether the session's owner wrote its file. The owner listens on an abstract socket
 * named after the JVM, and reads nothing there. The stopper connects before it stops the session, and gets
 * one CONTROL_RESULT. Each side deals only with root, its own user and the JVM's. */
#pragma once

#include "cli/attach/process.h"
#include "options/control.h"

struct receipt {
    int listener; /* -1 where there is none */
    uid_t jvm_user;
    int stoppers[8];
    size_t count;
};

/* The owner's three steps: once the session has started, when it has ended, and when the file is written.
 * `jvm` is NULL for an output that nobody need wait for. */
void receipt_offer(struct receipt *receipt, const struct process *jvm);
void receipt_gather(struct receipt *receipt);
void receipt_send(struct receipt *receipt, enum exit_code code, const struct error *error);

/* The stopper's socket, or -1 where no owner is to be heard. */
int receipt_ask(const struct process *jvm);
