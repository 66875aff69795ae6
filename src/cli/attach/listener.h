/* HotSpot's attach listener: waking it, and its protocol. */
#pragma once

#include "cli/attach/readiness.h"

/* Gives a socket that the JVM itself is proved to hold the other end of, or -1. */
int listener_connect(struct process *process, const struct readiness *readiness, uint64_t deadline_ns,
                     struct error *error);
/* Asks the JVM to load a native agent. */
bool listener_send_load(int socket, const char *library, const char *arguments, struct error *error);
/* Reads the JVM's answer to a load that did not reach the agent, and makes it the error. */
void listener_explain_failure(int socket, int pid, const char *library, struct error *error);
