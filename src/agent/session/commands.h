/* Start, stop, dump and the other actions. A process has one session at a time, and keeps the last one's
 * recording. */
#pragma once

#include "agent/session/client.h"

/* From a Java thread. Carries out the client's action, answers it, and takes the client. */
enum exit_code commands_run(struct jvm *jvm, struct client *client);
/* The JVM is about to exit: ends the session, so that its owner gets the profile. */
void commands_shut_down(void);
